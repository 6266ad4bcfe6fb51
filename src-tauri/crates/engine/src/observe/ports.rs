//! Finds the ports on which tasks listen, and which tasks are quiet once a turn has ended. Both can
//! make a task look endless.

use std::collections::BTreeMap;
use std::thread::Builder;
use std::time::Duration;

use trueidle_agents::processes::{Listing, all_leaders, leader_of};
use trueidle_lifecycle::{Event, Process, Session, Task, TaskEvent, Time};
use trueidle_system::Listeners;

use super::quiet::{QuietTasks, Sample};
use super::relatives::Relatives;
use super::sessions::Sessions;

/// Seconds after the turn's end. One comes just before a reply is taken to wait for the person.
const LOOKS: [u64; 5] = [2, 10, 30, 119, 240];
const LATER_LOOK_INTERVAL: Duration = Duration::from_secs(300);
/// Most servers listen soon after their start, so a task is looked at often for this long.
const YOUNG_FOR: Duration = Duration::from_secs(30);
const YOUNG_LOOK_INTERVAL: Duration = Duration::from_secs(1);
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
    listeners: Listeners,
    quiet_tasks: QuietTasks,
}

impl Ports {
    pub fn next_look(&self, sessions: &Sessions) -> Option<Time> {
        let is_young = |task: &Task| {
            let ages = task.started_at() - YOUNG_FOR..task.started_at() + YOUNG_FOR;
            leader_of(task).is_some() && ages.contains(&self.looked_at)
        };
        let due = |session: &Session| {
            if session.tasks().any(is_young) {
                return Some(self.looked_at + YOUNG_LOOK_INTERVAL);
            }
            let ended_at = session.left_work_running_at()?;
            session.tasks().find_map(leader_of)?;
            Some(next_look(ended_at, self.looked_at))
        };
        sessions.state.lifecycle.sessions().filter_map(due).min()
    }

    /// Listing the processes is most of the cost. So if one session is due all are looked at, and
    /// so they are in a round that has listed them anyway.
    pub fn look_if_due(&mut self, sessions: &mut Sessions, listing: &Listing, now: Time) {
        self.looked_at = self.looked_at.min(now);
        let is_cheap = listing.is_taken() && self.looked_at + YOUNG_LOOK_INTERVAL <= now;
        if is_cheap || self.next_look(sessions).is_some_and(|due| due <= now) {
            self.look(sessions, listing, false, now);
        }
    }

    pub fn look(
        &mut self,
        sessions: &mut Sessions,
        listing: &Listing,
        is_a_single_look: bool,
        now: Time,
    ) {
        self.looked_at = now;
        let leaders: Vec<_> = all_leaders(&sessions.state.lifecycle).collect();
        if leaders.is_empty() {
            return;
        }
        let listed = listing
            .entries(&*sessions.table)
            .inspect_err(|error| tracing::warn!("Cannot list processes: {error}"));
        let Ok(entries) = listed else { return };
        let relatives = Relatives::of(entries);
        self.listeners.begin_a_look();
        // A single look is waited for.
        let found = if is_a_single_look && leaders.len() > FEW {
            ports_on_two_threads(&leaders, &relatives)
        } else {
            ports_of(&leaders, &relatives, &mut self.listeners)
        };
        sessions.review_tasks(now, |_, _, task| {
            let ports = found.get(&leader_of(task)?)?;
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

fn ports_of(
    leaders: &[Process],
    relatives: &Relatives,
    listeners: &mut Listeners,
) -> BTreeMap<Process, Vec<u16>> {
    let with_ports = |leader: &Process| {
        let ports = listeners.ports_of(&relatives.under(*leader));
        (*leader, Vec::from_iter(ports))
    };
    leaders.iter().map(with_ports).collect()
}

fn ports_on_two_threads(leaders: &[Process], relatives: &Relatives) -> BTreeMap<Process, Vec<u16>> {
    let look_at = |leaders| ports_of(leaders, relatives, &mut Listeners::default());
    let (own, others) = leaders.split_at(leaders.len() / 2);
    std::thread::scope(|scope| {
        let helper = Builder::new().spawn_scoped(scope, || look_at(others));
        let mut found = look_at(own);
        let found_by_the_helper = helper.ok().and_then(|thread| thread.join().ok());
        found.extend(found_by_the_helper.unwrap_or_else(|| look_at(others)));
        found
    })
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
