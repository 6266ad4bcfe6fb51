//! Tells which tasks have gone for minutes without using CPU or printing, as a file watcher does.

use std::collections::BTreeMap;
use std::time::Duration;

use trueidle_lifecycle::{Process, Time};

/// It fits between the second look after a turn and the one just before its reply needs the person.
const QUIET_AFTER: Duration = Duration::from_secs(100);
/// An idle runtime still runs its timers and collects its garbage.
const IDLE_CPU: Duration = Duration::from_millis(50);
/// A first look has only the average since the task began. Below one part in this many, it is idle.
const IDLE_SHARE: u32 = 100;

/// What one look shows of a task.
pub(super) struct Sample {
    /// Of all its processes.
    pub cpu: Duration,
    pub started_at: Time,
    pub printed_at: Option<Time>,
}

/// For each leader: its task's CPU time, and since when that has stood.
#[derive(Default)]
pub(super) struct QuietTasks(BTreeMap<Process, (Duration, Time)>);

impl QuietTasks {
    pub fn is_quiet(&mut self, leader: Process, sample: &Sample, now: Time) -> bool {
        let has_mostly_idled = sample.cpu * IDLE_SHARE < now.since(sample.started_at);
        let first_guess = if has_mostly_idled {
            sample.started_at
        } else {
            now
        };
        let (cpu, since) = self.0.entry(leader).or_insert((sample.cpu, first_guess));
        if cpu.abs_diff(sample.cpu) > IDLE_CPU {
            (*cpu, *since) = (sample.cpu, now);
        }
        // A time well ahead of now is from before the clock was set back.
        *since = now.min(*since);
        let printed_at = sample.printed_at.filter(|at| *at < now + QUIET_AFTER);
        now.since(printed_at.unwrap_or_default().max(*since)) >= QUIET_AFTER
    }

    pub fn keep_only(&mut self, leaders: &[Process]) {
        self.0.retain(|leader, _| leaders.contains(leader));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look is a second, the milliseconds of CPU by then, and the second of the last output.
    fn verdicts(looks: &[(i64, u64, i64)]) -> Vec<bool> {
        let mut tasks = QuietTasks::default();
        let second = |second: i64| Time::from_millis(second * 1000);
        let judge = |&(now, cpu, printed_at)| {
            let sample = Sample {
                cpu: Duration::from_millis(cpu),
                started_at: second(0),
                printed_at: Some(second(printed_at)),
            };
            tasks.is_quiet(Process { pid: 7, start: 1 }, &sample, second(now))
        };
        looks.iter().map(judge).collect()
    }

    #[test]
    fn a_task_is_quiet_once_it_has_neither_computed_nor_printed_for_a_while() {
        assert_eq!(
            verdicts(&[(2, 900, 1), (10, 3000, 9), (119, 3010, 9), (240, 4000, 9)]),
            [false, false, true, false]
        );
        assert_eq!(verdicts(&[(2, 0, 1), (119, 0, 60)]), [false, false]);
    }

    #[test]
    fn a_step_of_the_clock_back_only_restarts_the_wait() {
        assert_eq!(
            verdicts(&[
                (4000, 90_000, 3999),
                (400, 90_000, 3999),
                (510, 90_000, 3999)
            ]),
            [false, false, true]
        );
    }

    #[test]
    fn a_first_look_goes_by_the_average() {
        assert_eq!(verdicts(&[(600, 3000, 9)]), [true]);
        assert_eq!(verdicts(&[(600, 300_000, 9)]), [false]);
    }
}
