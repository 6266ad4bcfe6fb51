//! When a cron fires next. The agent says so only for the first firing.

use std::time::Duration;

use croner::Cron;
use croner::parser::CronParser;
use jiff::civil::date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use trueidle_lifecycle::{CronDialect, Event, Schedule, TaskEvent, Time};

use super::sessions::Sessions;

const MINUTES_AROUND_A_CHANGE: i64 = 120;
const MOST_SKIPPED_TIMES: usize = 200;

pub(super) fn set_next_firings(sessions: &mut Sessions, now: Time) {
    sessions.review_tasks(now, |_, session, task| {
        let schedule = task
            .facts
            .schedule
            .as_ref()
            .filter(|schedule| schedule.next_at.is_none())?;
        let dialect = session.profile().cron_dialect;
        let due = next_firing(
            schedule,
            dialect,
            task.started_at(),
            now,
            &TimeZone::system(),
        )?;
        Some(Event::Task(TaskEvent::ScheduleDue {
            task: task.facts.id.clone(),
            due,
        }))
    });
}

/// The agent delays each cron by a jitter of its own, which the first firing gives away.
fn next_firing(
    schedule: &Schedule,
    dialect: CronDialect,
    created_at: Time,
    now: Time,
    zone: &TimeZone,
) -> Option<Time> {
    let cron = parse(schedule.cron.as_ref()?, dialect)?;
    let after = |time: Time| {
        let local = Timestamp::from_second(time.as_millis() / 60_000 * 60)
            .ok()?
            .to_zoned_datetime(zone.clone());
        let next = next_occurrence(&cron, dialect, &local)?;
        Some(Time::from_millis(next.timestamp().as_millisecond()))
    };
    let first = after(created_at)?;
    if !schedule.recurring {
        return Some(first);
    }
    let jitter = schedule
        .first_at
        .map_or(Duration::ZERO, |jittered| jittered.since(first));
    Some(after(now - jitter)? + jitter)
}

/// Writes the expression in `croner`'s own dialect.
fn parse(expression: &str, dialect: CronDialect) -> Option<Cron> {
    let [minute, hour, day, month, weekday] = expression.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let must_fit_both = match dialect {
        CronDialect::ByLeadingStar => day.starts_with('*') || weekday.starts_with('*'),
        CronDialect::ByDaysCovered => fits_every_day(day, "*") || fits_every_day("*", weekday),
    };
    let parser = CronParser::builder()
        .sloppy_ranges(true)
        .dom_and_dow(must_fit_both)
        .build();
    parser
        .parse(&format!("{minute} {hour} {day} {month} {weekday}"))
        .ok()
}

fn fits_every_day(day: &str, weekday: &str) -> bool {
    let Ok(cron) = format!("0 0 {day} * {weekday}").parse::<Cron>() else {
        return false;
    };
    let mut january =
        (1..=31).filter_map(|day| date(2001, 1, day).to_zoned_datetime(TimeZone::UTC).ok());
    january.all(|midnight| cron.is_time_matching(&midnight).unwrap_or(false))
}

/// `croner` has rules of its own for a change to or from summer time. The agents go by the clock on
/// the wall.
fn next_occurrence(
    cron: &Cron,
    dialect: CronDialect,
    after: &ZonedDateTime,
) -> Option<ZonedDateTime> {
    let fires_at = |time: &ZonedDateTime| {
        let is_repeated = || {
            time.datetime()
                .to_zoned_datetime(time.time_zone().clone())
                .is_ok_and(|first| first < *time)
        };
        cron.is_time_matching(time).unwrap_or(false)
            && (dialect == CronDialect::ByLeadingStar || !is_repeated())
    };
    let soon = (1..=MINUTES_AROUND_A_CHANGE)
        .filter_map(|minutes| after.checked_add(minutes.minutes()).ok());
    let found = |from: &ZonedDateTime| cron.find_next_occurrence(from, false).ok();
    let later = std::iter::successors(found(after), found).take(MOST_SKIPPED_TIMES);
    soon.chain(later).find(fires_at)
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_cron_keeps_its_jitter_and_runs_on_local_time() {
        let time = |text: &str| format!("2026-03-{text}Z").parse::<Time>().unwrap();
        let first_at = Some(time("02T01:04:00"));
        let schedule = Schedule {
            cron: Some("0 3 * * *".into()),
            recurring: true,
            first_at,
            ..Schedule::default()
        };
        let next = |now| {
            next_firing(
                &schedule,
                CronDialect::ByDaysCovered,
                time("01T12:00:00"),
                time(now),
                &TimeZone::fixed(jiff::tz::offset(2)),
            )
        };
        assert_eq!(next("02T01:04:00.2"), Some(time("03T01:04:00")));
        assert_eq!(next("03T01:02:00"), Some(time("03T01:04:00")));
    }

    #[test]
    fn each_agent_reads_days_and_summer_time_in_its_own_way() {
        use CronDialect::{ByDaysCovered, ByLeadingStar};

        let time = |text: &str| format!("2026-{text}:00Z").parse::<Time>().unwrap();
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        // The 1st of February is a Sunday. The times are in UTC.
        for (cron, dialect, now, next) in [
            ("5/15 * * * *", ByLeadingStar, "02-01T00:06", "02-01T00:20"),
            ("0 9 */2 * 1", ByLeadingStar, "02-01T12:00", "02-09T08:00"),
            ("0 9 */2 * 1", ByDaysCovered, "02-01T12:00", "02-02T08:00"),
            ("0 9 1-31 * 1", ByDaysCovered, "02-02T12:00", "02-09T08:00"),
            ("0 9 1-31 * 1", ByLeadingStar, "02-02T12:00", "02-03T08:00"),
            ("0 9 15 * 0-6", ByDaysCovered, "02-01T12:00", "02-15T08:00"),
            ("0 9 */1 * 1", ByDaysCovered, "02-02T12:00", "02-09T08:00"),
            ("30 2 * * *", ByDaysCovered, "03-28T12:00", "03-30T00:30"),
            ("30 2 * * *", ByLeadingStar, "10-25T00:31", "10-25T01:30"),
            ("*/30 * * * *", ByDaysCovered, "10-25T00:31", "10-25T02:00"),
        ] {
            let schedule = Schedule {
                cron: Some(cron.into()),
                recurring: true,
                ..Schedule::default()
            };
            let found = next_firing(&schedule, dialect, time("01-01T00:00"), time(now), &zone);
            assert_eq!(found, Some(time(next)), "{cron} {dialect:?}");
        }
    }
}
