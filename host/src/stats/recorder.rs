//! Keeps the statistics current, from the views that the daemon gets.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, thread};

use hibernate_core::store::FORMAT;
use hibernate_process::file;
use hibernate_protocol::control::Sample;
use hibernate_protocol::panes_view::{Pane, PanesView, State};
use hibernate_protocol::{Moment, PaneId, Refusal, units};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Stats, Tally, first_of};
use crate::paths::Paths;

const KEPT_DAYS: u8 = 31;
/// The seconds between two samples, and those that the samples cover.
const GRAIN: i64 = 120;
const DAY: i64 = 24 * 3600;
/// A daemon that is killed loses at most this much.
const SAVE_EVERY: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Recorder {
    /// `None` if a file is there that must be left alone.
    file: Option<PathBuf>,
    stats: Stats,
    saved_at: Moment,
    last: Option<Glance>,
}

/// One view, as far as the time until the next is charged to it.
struct Glance {
    at: Moment,
    freed: u64,
    reasons: Vec<&'static str>,
    panes: HashMap<PaneId, Progress>,
}

#[derive(Clone, Copy)]
enum Progress {
    /// Awake, or on its way from there.
    Running,
    NotRunning,
    /// The agent has been waking in front of the person since then.
    Awaited(Moment),
}

impl Recorder {
    pub fn open(paths: &Paths) -> Self {
        let file = super::file(paths);
        let mut stats = match Stats::parse(&file) {
            Ok(stats) => stats,
            Err(error) if error.is::<serde_json::Error>() => {
                let _ = fs::rename(&file, file.with_extension("damaged"));
                Stats::default()
            }
            Err(_) => return Self::default(),
        };
        // Nothing is known of the time for which no daemon ran.
        stats.samples.extend(stats.samples.back().map(|&(at, ..)| (at + GRAIN, 0, 0)));
        Self { file: Some(file), stats: Stats { format: FORMAT, ..stats }, ..Self::default() }
    }

    /// `kept` is why rules keep each pane awake.
    pub fn record(
        &mut self,
        view: &PanesView,
        kept: &BTreeMap<PaneId, Vec<Refusal>>,
        now: Moment,
        clock: Timestamp,
    ) {
        let memory = |is_freed: bool| -> u64 {
            let is_asleep = |pane: &Pane| matches!(pane.state, State::Asleep | State::Failed);
            view.panes.iter().filter(|pane| is_asleep(pane) == is_freed).map(|it| it.memory).sum()
        };
        let in_use = memory(false);
        let freed = memory(true);
        self.sample(clock.as_second(), in_use, freed);

        let today: Date = TimeZone::system().to_datetime(clock).date();
        self.stats.days.retain(|day, _| *day >= first_of(KEPT_DAYS, today));
        let tally = self.stats.days.entry(today).or_default();
        tally.peak_freed_bytes = tally.peak_freed_bytes.max(freed);
        tally.peak_in_use_bytes = tally.peak_in_use_bytes.max(in_use);
        let last = self.last.take().inspect(|last| last.charge(tally, now));
        let follow = |pane: &Pane| {
            let before = last.as_ref().and_then(|last| last.panes.get(&pane.id).copied());
            (pane.id.clone(), advance(before, pane.state, view.on_screen(pane), tally, now))
        };
        let panes = view.panes.iter().map(follow).collect();
        let awake = view.panes.iter().filter(|pane| pane.state == State::Awake);
        let reasons = awake.map(|pane| reason(pane, view, kept)).collect();
        self.last = Some(Glance { at: now, freed, reasons, panes });
    }

    pub fn samples(&self, clock: Timestamp) -> Vec<Sample> {
        let sample = |&(at, in_use_bytes, freed_bytes): &(i64, u64, u64)| {
            let ago_ms = (clock.as_second() - at).max(0).unsigned_abs() * 1000;
            Sample { ago_ms, in_use_bytes, freed_bytes }
        };
        self.stats.samples.iter().map(sample).collect()
    }

    /// Saves on another thread, since a slow disk must not hold up a wake.
    pub fn save_aside(&mut self, then: impl FnOnce(io::Result<()>) + Send + 'static) {
        self.saved_at = Moment::now();
        let file = self.file.clone();
        let stats = self.stats.clone();
        let _ = thread::Builder::new().spawn(move || then(write(file, &stats)));
    }

    pub fn save_if_due(&mut self, now: Moment) {
        if now.since(self.saved_at) >= SAVE_EVERY {
            self.save_aside(drop);
        }
    }

    pub fn save(&self) -> io::Result<()> {
        write(self.file.clone(), &self.stats)
    }

    fn sample(&mut self, second: i64, in_use: u64, freed: u64) {
        let samples = &mut self.stats.samples;
        samples.retain(|&(at, ..)| (second - DAY..=second).contains(&at));
        let recent = samples.pop_back_if(|(at, ..)| second - *at < GRAIN);
        samples.push_back((recent.map_or(second, |(at, ..)| at), in_use, freed));
    }
}

/// A folder that `uninstall` has deleted is not made again.
fn write(file: Option<PathBuf>, stats: &Stats) -> io::Result<()> {
    let file = file.filter(|file| file.with_file_name("").exists());
    file.map_or(Ok(()), |file| file::replace(&file, serde_json::to_vec(stats)?))
}

impl Glance {
    fn charge(&self, tally: &mut Tally, now: Moment) {
        let time = now.since(self.at);
        tally.gigabyte_hours_saved += self.freed as f64 / 1e9 * time.as_secs_f64() / 3600.0;
        for &reason in &self.reasons {
            *tally.awake_ms.entry(reason.to_owned()).or_default() += units::millis(time);
        }
    }
}

/// Counts a sleep or a wait that has just ended.
fn advance(
    before: Option<Progress>,
    state: State,
    is_in_view: bool,
    tally: &mut Tally,
    now: Moment,
) -> Progress {
    let before = before.unwrap_or(Progress::NotRunning);
    match (before, state) {
        (Progress::Running, State::Asleep) => tally.sleeps += 1,
        (Progress::Awaited(since), State::Awake) => {
            let wait = units::millis(now.since(since));
            tally.waits += 1;
            tally.wait_total_ms += wait;
            tally.wait_longest_ms = tally.wait_longest_ms.max(wait);
        }
        _ => {}
    }
    match (before, state) {
        (_, State::Awake) => Progress::Running,
        (_, State::Stopping) | (Progress::Awaited(_), State::Waking) => before,
        (_, State::Waking) if is_in_view => Progress::Awaited(now),
        _ => Progress::NotRunning,
    }
}

fn reason(pane: &Pane, view: &PanesView, kept: &BTreeMap<PaneId, Vec<Refusal>>) -> &'static str {
    let by_rules = kept.get(&pane.id).into_iter().flatten();
    let on_screen = view.on_screen(pane).then_some(&Refusal::OnScreen);
    pane.refusals.iter().chain(by_rules).chain(on_screen).next().map_or("not-due", Refusal::code)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 1_800_000_000;
    const HOUR: u64 = 3600;

    /// Shows the recorder one agent of 2 GB: at each second, its state and whether it is in view.
    fn play(recorder: &mut Recorder, steps: &[(u64, State, bool)]) -> Date {
        let clock = |second: u64| Timestamp::from_second(NOON + second.cast_signed()).unwrap();
        for &(second, state, is_in_view) in steps {
            let panes = vec![Pane { state, memory: 2_000_000_000, ..Pane::default() }];
            let view = PanesView {
                panes,
                view: is_in_view.then(Default::default),
                ..PanesView::default()
            };
            recorder.record(&view, &BTreeMap::new(), Moment(second * 1000), clock(second));
        }
        TimeZone::system().to_datetime(clock(steps.last().unwrap().0)).date()
    }

    #[test]
    fn a_sleep_saves_and_only_a_wake_in_view_is_a_wait() {
        use State::{Asleep, Awake, Stopping, Waking};
        let mut recorder = Recorder::default();
        let unseen = [(0, Awake, false), (60, Stopping, false), (61, Asleep, false)];
        let seen =
            [(61 + HOUR, Waking, true), (64 + HOUR, Awake, true), (70 + HOUR, Asleep, false)];
        // A restart of herdr is no sleep.
        let later =
            [Waking, Awake, Waking, Stopping, Asleep].map(|state| (70 + HOUR, state, false));
        let today = play(&mut recorder, &[&unseen[..], &seen, &later].concat());
        let tally = recorder.stats.over(7, today);
        assert_eq!((tally.sleeps, tally.waits, tally.wait_longest_ms), (2, 1, 3000));
        assert_eq!((tally.gigabyte_hours_saved, tally.peak_freed_bytes), (2.0, 2_000_000_000));
        assert_eq!((tally.awake_ms["not-due"], tally.awake_ms["on-screen"]), (60_000, 6000));
    }

    #[test]
    fn a_month_of_days_and_a_day_of_samples_are_kept() {
        let mut recorder = Recorder::default();
        let steps: Vec<_> = (0..=40 * 24).map(|hour| (hour * HOUR, State::Asleep, false)).collect();
        let today = play(&mut recorder, &steps);
        assert_eq!((recorder.stats.days.len(), recorder.stats.samples.len()), (31, 25));
        let saved = |days| recorder.stats.over(days, today).gigabyte_hours_saved;
        assert!((saved(7) - saved(1) - 6.0 * 48.0).abs() <= 2.0);
    }

    #[test]
    fn a_newer_file_is_left_alone_and_a_damaged_one_is_set_aside() {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths::in_home(home.path());
        let file = super::super::file(&paths);
        for (text, kept_as) in [("{\"format\":2}", "json"), ("{\"form", "damaged")] {
            file::replace(&file, text).unwrap();
            Recorder::open(&paths).save().unwrap();
            assert_eq!(fs::read_to_string(file.with_extension(kept_as)).unwrap(), text);
        }
        assert!(Stats::read(&paths).is_ok());
    }
}
