//! Keeps every agent awake in working hours, and leaves the rest of the week to the policy.

use hibernate_sdk::{Instant, Pane, Rule, SettingsError, Span, Verdict, export, host, settings};

#[settings]
struct WorkingHours {
    /// The hour at which work begins.
    #[setting(default = 9)]
    from: u8,
    /// The hour at which it ends. For a night shift, this is earlier than `from`.
    #[setting(default = 18)]
    until: u8,
    /// The days of work, from 1 for Monday to 7 for Sunday.
    #[setting(default = [1, 2, 3, 4, 5])]
    days: Vec<u8>,
}

impl Rule for WorkingHours {
    fn judge(&mut self, _: &Pane) -> Verdict {
        let now = host::local_time();
        host::call_at(Instant::now() + Span::minutes(60 - u64::from(now.minute)).0);
        let yesterday = (now.weekday + 5) % 7 + 1;
        // The hours past midnight belong to the day on which the shift began.
        let until = if self.until < self.from { self.until + 24 } else { self.until };
        let at_work = [(now.weekday, now.hour), (yesterday, now.hour + 24)]
            .iter()
            .any(|(day, hour)| self.days.contains(day) && (self.from..until).contains(hour));
        Verdict::keep_awake_if(at_work, format!("working hours last until {}:00", self.until))
    }

    fn validate(&self) -> Result<(), SettingsError> {
        match self {
            Self { from: 24.., .. } => Err(SettingsError::new("from", "write an hour up to 23")),
            Self { until: 25.., .. } => Err(SettingsError::new("until", "write an hour up to 24")),
            Self { days, .. } if days.iter().any(|day| !(1..=7).contains(day)) => {
                Err(SettingsError::new("days", "write 1 for Monday to 7 for Sunday"))
            }
            _ => Ok(()),
        }
    }
}

export!(rule WorkingHours);

#[cfg(test)]
mod tests {
    use hibernate_sdk::{DateTime, fake};

    use super::*;

    fn is_kept(settings: &str, (weekday, hour): (u8, u8)) -> bool {
        let time = DateTime { weekday, hour, ..host::local_time() };
        fake::world(|world| world.local_time = Some(time));
        let mut rule: WorkingHours = fake::configure(settings).unwrap();
        rule.judge(&fake::add(fake::Agent::default())) != Verdict::NoOpinion
    }

    #[test]
    fn evenings_and_weekends_are_left_to_the_policy() {
        let times = [(1, 8), (1, 9), (5, 17), (5, 18), (6, 12)];
        assert_eq!(times.map(|time| is_kept("", time)), [false, true, true, false, false]);
    }

    #[test]
    fn a_night_shift_runs_into_the_next_day() {
        let kept = [(5, 23), (6, 5), (6, 23), (1, 5)].map(|t| is_kept("from = 22\nuntil = 6", t));
        assert_eq!(kept, [true, true, false, false]);
    }
}
