//! The sleeper's display: its pages, its banner, and the signs that herdr reads.

use std::mem;
use std::time::Duration;

use hibernate_protocol::Moment;
use hibernate_terminal::modes::set_title;
use hibernate_terminal::{Output, Pen};

use super::state::State;
use super::{Page, Sleeper, SleeperIo};

/// The title of a sleeper whose agent had none. herdr 0.9 takes a Codex with none for unknown.
const PLAIN_TITLE: &str = "hibernated";

/// Our marks on the terminal, besides a page.
#[derive(Default)]
pub struct Marks {
    /// The pane looks to herdr as if the agent were at work.
    pub shows_work: bool,
    /// herdr has been told so too, in the name of the agent's integration.
    has_reported_work: bool,
    /// A prompt was kept, so its turn never came. The sign of work stays until the next key, as a
    /// script that waits must not take it for done. This is the title to put back then.
    pub lost_turn: Option<String>,
    /// The things that the wake does not bring back, until the banner has named them.
    pub losses: Vec<String>,
    pub banner: Option<String>,
    /// When to draw the banner again, as the agent's last output may have covered it.
    pub redraw_at: Option<Moment>,
    /// The person has been told that held input waits for a dialog.
    pub has_notified: bool,
}

impl<Io: SleeperIo> Sleeper<Io> {
    pub fn draw(&mut self) {
        let (Some(record), queue) = (&self.record, &self.queue) else { return };
        let sign = self.marks.shows_work.then(|| self.io.work_sign(record).line).flatten();
        let sign = sign.as_deref();
        match &self.state {
            State::Asleep(asleep) => {
                self.io.draw(Page::Asleep { record, notice: &asleep.notice, queue, sign })
            }
            State::Starting { gate, .. } if takes_overlay(&gate.output) => {
                let background = gate.output.background();
                self.io.draw(Page::Overlay { record, queue, background, sign });
            }
            _ => {}
        }
    }

    pub(super) fn erase_overlay(&mut self) {
        if let State::Starting { gate, .. } = &self.state
            && takes_overlay(&gate.output)
        {
            self.io.draw(Page::NoOverlay { background: gate.output.background() });
        }
    }

    /// Shows work for as long as a turn is owed, so that a script that waits for it goes on waiting.
    pub(super) fn update_work_sign(&mut self, now: Moment) {
        let is_owed = match &self.state {
            State::Asleep(asleep) => asleep.shows_work(&self.queue, now),
            State::Exiting { .. } => self.queue.owes_turn(now),
            State::Starting { gate, .. } => gate.owes_turn(&self.queue, now),
            State::Relaying { .. } => self.marks.lost_turn.is_some(),
            State::Ended(_) => false,
        };
        if is_owed != self.marks.shows_work && self.state.output().is_none_or(Output::can_interject)
        {
            self.marks.shows_work = is_owed;
            self.write_title();
            self.draw();
        }
        self.update_report();
    }

    /// Takes away the sign of work for a turn that never came.
    pub(super) fn dismiss_lost_turn(&mut self) {
        if let Some(title) = self.marks.lost_turn.take() {
            self.marks.shows_work = false;
            self.io.write_terminal(title.as_bytes());
        }
    }

    /// A report lasts until the agent's next, so it is made only for a prompt that will be a turn.
    pub(super) fn update_report(&mut self) {
        let Some(record) = &self.record else { return };
        let marks = &mut self.marks;
        let has_prompt = self.queue.input.waiting.prompts.iter().any(|it| !it.starts_with('/'));
        if marks.shows_work && has_prompt && !marks.has_reported_work {
            marks.has_reported_work = true;
            self.io.report_work(record, true);
        } else if !marks.shows_work && mem::take(&mut marks.has_reported_work) {
            let has_turn = matches!(&self.state, State::Starting { gate, .. } if gate.delivery.has_submitted());
            if !has_turn {
                self.io.report_work(record, false);
            }
        }
    }

    /// Sets the title that the agent has or had, behind the sign of work if that shows.
    pub(super) fn write_title(&mut self) {
        let title = self.title();
        self.io.write_terminal(title.as_bytes());
    }

    pub(super) fn title(&mut self) -> String {
        let Some(record) = &self.record else { return String::new() };
        let saved = record.sleep.as_ref().and_then(|sleep| sleep.title.as_deref());
        let title = self.state.output().and_then(Output::title).or(saved).unwrap_or(PLAIN_TITLE);
        match self.marks.shows_work.then(|| self.io.work_sign(record).title).flatten() {
            Some(sign) => {
                let words = title.trim_start_matches(|letter: char| !letter.is_alphanumeric());
                set_title(&format!("{sign} {words}"))
            }
            None => set_title(title),
        }
    }

    /// Says what is held, while a dialog or an unknown screen is in its way.
    pub(super) fn update_banner(&mut self, now: Moment) {
        let (State::Starting { gate, .. }, Some(record)) = (&self.state, &self.record) else {
            return;
        };
        if !gate.output.has_drawn() || !gate.output.can_interject() {
            return;
        }
        let held = self.queue.snapshot().held().join(" ⏎ ");
        let is_waiting = gate.is_obstructed(now) && !held.is_empty();
        if is_waiting && !self.marks.has_notified {
            self.marks.has_notified = true;
            self.io.notify(&format!("{record} needs an answer in its pane. Its input waits"));
        }
        let sign = self.marks.shows_work.then(|| self.io.work_sign(record).line).flatten();
        let parts = sign.into_iter().chain(is_waiting.then(|| format!("Held for later: {held}")));
        let banner = parts.reduce(|sign, held| format!("{sign} · {held}"));
        self.set_banner(banner, gate.output.background());
    }

    /// Keeps up the banner over a running agent. It is drawn only once the agent's output has paused.
    pub(super) fn keep_banner(&mut self, has_output: bool, now: Moment) {
        const PAUSE: Duration = Duration::from_millis(200);
        if has_output {
            self.marks.redraw_at = self.marks.banner.is_some().then(|| now + PAUSE);
        } else if self.marks.redraw_at.take_if(|at| *at <= now).is_some() {
            self.set_banner(self.marks.banner.clone(), Pen::default());
        }
    }

    pub(super) fn set_banner(&mut self, banner: Option<String>, background: Pen) {
        if let Some(record) = &self.record
            && (banner.is_some() || self.marks.banner.is_some())
        {
            self.io.draw(Page::Banner { record, text: banner.as_deref(), background });
            self.marks.banner = banner;
        }
    }
}

/// Whether the agent's screen is still blank, and can be drawn on.
fn takes_overlay(output: &Output) -> bool {
    !output.has_drawn() && output.can_interject()
}
