//! When a five-field cron expression is next due, in local time.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

/// `None` if the expression is not understood, or names no day that exists.
pub fn next(expression: &str, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let fields: Vec<_> = expression.split_whitespace().collect();
    let [minute, hour, day, month, weekday] = fields[..] else { return None };
    let minutes = values(minute, 0..=59)?;
    let hours = values(hour, 0..=23)?;
    let days = values(day, 1..=31)?;
    let months = values(month, 1..=12)?;
    let weekdays: Vec<_> = values(weekday, 0..=7)?.iter().map(|day| day % 7).collect();

    // If both kinds of day are restricted, either one will do.
    let either = !day.starts_with('*') && !weekday.starts_with('*');
    let is_due = |date: &Date| {
        let by_date = days.contains(&date.day());
        let by_weekday = weekdays.contains(&date.weekday().to_sunday_zero_offset());
        months.contains(&date.month())
            && if either { by_date || by_weekday } else { by_date && by_weekday }
    };
    let first = zone.to_datetime(after).date();
    first.series(1.day()).take(8 * 366).filter(is_due).find_map(|date| {
        let times =
            hours.iter().flat_map(|&hour| minutes.iter().map(move |&minute| (hour, minute)));
        times
            .filter_map(|(hour, minute)| zone.to_timestamp(date.at(hour, minute, 0, 0)).ok())
            .find(|&due| due > after)
    })
}

/// The sorted values of a field such as `*/15` or `1-5,9`.
fn values(field: &str, all: RangeInclusive<i8>) -> Option<Vec<i8>> {
    let number = |text: &str| text.parse().ok().filter(|number| all.contains(number));
    let mut found = Vec::new();
    for part in field.split(',') {
        let (span, step) = part.split_once('/').unwrap_or((part, "1"));
        let span = match span.split_once('-') {
            _ if span == "*" => all.clone(),
            Some((first, last)) => number(first)?..=number(last)?,
            None if span == part => number(span)?..=number(span)?,
            None => number(span)?..=*all.end(),
        };
        found.extend(span.step_by(step.parse().ok().filter(|&step| step > 0)?));
    }
    found.sort_unstable();
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(expression: &str) -> Option<String> {
        let friday = "2026-12-25T05:24:10Z".parse().unwrap();
        next(expression, friday, &TimeZone::UTC).map(|due| due.strftime("%F %R").to_string())
    }

    #[test]
    fn the_next_time_is_found() {
        assert_eq!(due("* * * * *").unwrap(), "2026-12-25 05:25");
        assert_eq!(due("7 3 * * *").unwrap(), "2026-12-26 03:07");
        assert_eq!(due("*/20 9-17 * * 1-4").unwrap(), "2026-12-28 09:00");
        assert_eq!(due("0 0 1 * 7").unwrap(), "2026-12-27 00:00");
        assert_eq!(due("30,10 0 29 2 *").unwrap(), "2028-02-29 00:10");
    }

    #[test]
    fn nonsense_has_no_next_time() {
        for expression in ["", "@daily", "60 * * * *", "*/0 * * * *", "0 0 31 2 *"] {
            assert_eq!(due(expression), None, "{expression}");
        }
    }
}
