//! When a cron fires next. The agent says so only for the first firing.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use trueidle_lifecycle::{Event, Schedule, TaskEvent, Time};

use super::sessions::Sessions;

pub(super) fn set_next_firings(sessions: &mut Sessions, now: Time) {
    sessions.review_tasks(now, |_, _, task| {
        let schedule = task
            .facts
            .schedule
            .as_ref()
            .filter(|schedule| schedule.next_at.is_none())?;
        let due = next_firing(schedule, task.started_at(), now, &TimeZone::system())?;
        Some(Event::Task(TaskEvent::ScheduleDue {
            task: task.facts.id.clone(),
            due,
        }))
    });
}

/// The agent delays each cron by a jitter of its own, which the first firing gives away.
fn next_firing(schedule: &Schedule, created_at: Time, now: Time, zone: &TimeZone) -> Option<Time> {
    let cron: Cron = schedule.cron.as_ref()?.parse().ok()?;
    let after = |time: Time| {
        let local = Timestamp::from_second(time.as_millis() / 1000)
            .ok()?
            .to_zoned_datetime(zone.clone());
        Some(Time::from_millis(
            cron.find_next_occurrence(&local, false)
                .ok()?
                .timestamp()
                .as_millisecond(),
        ))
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
                time("01T12:00:00"),
                time(now),
                &TimeZone::fixed(jiff::tz::offset(2)),
            )
        };
        assert_eq!(next("02T01:04:00.2"), Some(time("03T01:04:00")));
        assert_eq!(next("03T01:02:00"), Some(time("03T01:04:00")));
    }
}
