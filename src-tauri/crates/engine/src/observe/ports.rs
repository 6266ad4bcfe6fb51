//! Finds the ports on which a session's tasks listen once its turn has ended, and which tasks are
//! quiet. Both can make a task look endless.

use std::collections::BTreeMap;
use std::thread::Builder;
use std::time::Duration;

use trueidle_agents::processes::{Listing, all_leaders, leader_of};
use trueidle_lifecycle::{Event, Process, Session, TaskEvent, Time};
use trueidle_system::Listeners;

use super::quiet::{QuietTasks, Sample};
use super::relatives::Relatives;
use super::sessions::Sessions;

/// Seconds after the turn's end. One comes just before a reply is taken to wait for the person.
const LOOKS: [u64; 5] = [2, 10, 30, 119, 240];
const LATER_LOOK_INTERVAL: Duration = Duration::from_secs(300);
const FEW: usize = 8;

/// A look that comes a little early counts, or sessions that stopped together would each cause
/// their own.
fn next_look(turn_ended_at: Time, looked_at: Time) -> Time {
    let waits = LOOKS.into_iter().map(Duration::from_secs);
    let mut owed = waits.filter(|wait| turn_ended_at + (*wait - *wait / 20) > looked_at);
    owed.next()
        .map_or(looked_at + LATER_LOOK_INTERVAL, |wait| turn_ended_at + wait)
}

#[derive(Default)]
pub(super) struct Ports {
    looked_at: Time,
    quiet_tasks: QuietTasks,
}

impl Ports {
    pub fn next_look(&self, sessions: &Sessions) -> Option<Time> {
        let due = |session: &Session| {
            let ended_at = session.left_work_running_at()?;
            session.tasks().find_map(leader_of)?;
            Some(next_look(ended_at, self.looked_at))
        };
        sessions.state.lifecycle.sessions().filter_map(due).min()
    }

    /// If one session is due, all are looked at, since listing the processes is most of the cost.
    pub fn look(
        &mut self,
        sessions: &mut Sessions,
        listing: &Listing,
        is_a_single_look: bool,
        now: Time,
    ) {
        self.looked_at = self.looked_at.min(now);
        if self.next_look(sessions).is_none_or(|due| due > now) {
            return;
        }
        self.looked_at = now;
        let listed = listing
            .entries(&*sessions.table)
            .inspect_err(|error| tracing::warn!("Cannot list processes: {error}"));
        let Ok(entries) = listed else { return };
        let relatives = Relatives::of(entries);
        let left_running = sessions
            .state
            .lifecycle
            .sessions()
            .filter(|session| session.left_work_running_at().is_some());
        let leaders: Vec<_> = left_running
            .flat_map(Session::tasks)
            .filter_map(leader_of)
            .collect();
        let ports_of = |leaders: &[Process]| {
            let mut listeners = Listeners::default();
            let ports =
                |leader: &Process| Vec::from_iter(listeners.ports_of(&relatives.under(*leader)));
            leaders
                .iter()
                .copied()
                .zip(leaders.iter().map(ports))
                .collect::<BTreeMap<_, _>>()
        };
        // A single look is waited for, so it shares the work with a second thread.
        let (own, others) = leaders.split_at(
            leaders.len()
                / if is_a_single_look && leaders.len() > FEW {
                    2
                } else {
                    1
                },
        );
        let found = std::thread::scope(|scope| {
            let helper = (!others.is_empty())
                .then(|| Builder::new().spawn_scoped(scope, || ports_of(others)).ok());
            let mut found = ports_of(own);
            found.extend(
                helper
                    .flatten()
                    .and_then(|thread| thread.join().ok())
                    .unwrap_or_else(|| ports_of(others)),
            );
            found
        });
        sessions.review_tasks(now, |_, session, task| {
            let ports = found.get(&session.left_work_running_at().and(leader_of(task))?)?;
            (*ports != task.ports).then(|| {
                Event::Task(TaskEvent::PortsFound {
                    task: task.facts.id.clone(),
                    ports: ports.clone(),
                })
            })
        });
        self.find_quiet_tasks(sessions, &relatives, now);
    }

    fn find_quiet_tasks(&mut self, sessions: &mut Sessions, relatives: &Relatives, now: Time) {
        let mut verdicts = BTreeMap::new();
        for session in sessions.state.lifecycle.sessions() {
            if session.left_work_running_at().is_none() {
                continue;
            }
            for task in session.tasks().filter(|task| !task.is_ignored()) {
                let Some(leader) = leader_of(task) else {
                    continue;
                };
                let sample = Sample {
                    cpu: relatives.usage_under(leader).cpu,
                    started_at: task.started_at(),
                    printed_at: sessions
                        .output_of(session, task)
                        .and_then(|file| file.written_at()),
                };
                verdicts.insert(leader, self.quiet_tasks.is_quiet(leader, &sample, now));
            }
        }
        self.quiet_tasks
            .keep_only(&Vec::from_iter(all_leaders(&sessions.state.lifecycle)));
        sessions.review_tasks(now, |_, _, task| {
            let is_quiet = *verdicts.get(&leader_of(task)?)?;
            (is_quiet != task.is_quiet).then(|| {
                Event::Task(TaskEvent::QuietChanged {
                    task: task.facts.id.clone(),
                    is_quiet,
                })
            })
        });
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    /// The milliseconds of each look in the first ten minutes.
    fn looks(turns_ended_at: &[i64]) -> Vec<i64> {
        let after = |last: &Time| {
            turns_ended_at
                .iter()
                .map(|at| next_look(Time::from_millis(*at), *last))
                .min()
        };
        let all = std::iter::successors(Some(Time::default()), after)
            .skip(1)
            .map(Time::as_millis);
        all.take_while(|at| *at < 600_000).collect()
    }

    #[test]
    fn sessions_that_stopped_together_share_their_looks() {
        assert_eq!(
            looks(&[0]),
            [2000, 10_000, 30_000, 119_000, 240_000, 540_000]
        );
        assert_eq!(looks(&Vec::from_iter(0..100)), looks(&[0]));
        assert!(looks(&[0, 20_000]).contains(&139_000));
    }
}
