//! Crons and wake-ups, which the sources name in different ways.

use std::time::Duration;

use super::{Group, Roster};
use crate::{Ending, Firing, ScheduleOwner, Task, TaskFacts, TaskId, Time};

/// A wake-up's time is rounded up to a whole minute, and a cron's is jittered.
const FIRES_EARLY_BY: Duration = Duration::from_secs(90);

impl Roster {
    /// A wake-up is listed under an id of its own, and is the same row as the one that its call
    /// made.
    pub fn replace_schedules(&mut self, list: Vec<TaskFacts>, at: Time) {
        self.change(
            Group::LiveSchedule,
            |task| task.started_at() <= at,
            |task| {
                let listed = list.iter().find(|listed| {
                    listed.id == task.facts.id || (listed.is_wakeup() && task.facts.is_wakeup())
                });
                let Some(schedule) = &mut task.facts.schedule else {
                    return;
                };
                match listed.and_then(|listed| listed.schedule.as_ref()) {
                    Some(listed) if schedule.wakeup => {
                        schedule.next_at = listed.next_at.or(schedule.next_at)
                    }
                    Some(listed) => schedule.next_at = schedule.next_at.max(listed.next_at),
                    None if schedule.owner.is_durable()
                        || schedule.owner == ScheduleOwner::TrueIdle => {}
                    // A list may not say which entry is a wake-up, so only an empty one rules it
                    // out.
                    None if schedule.wakeup && !list.is_empty() => {}
                    None => task.notice = Some((at, Ending::Completed)),
                }
            },
        );
        for facts in list.into_iter().filter(|facts| !facts.is_wakeup()) {
            let is_the_same_wakeup = |task: &Task| {
                task.facts.is_wakeup()
                    && task
                        .facts
                        .schedule
                        .as_ref()
                        .map(|schedule| &schedule.prompt)
                        == facts.schedule.as_ref().map(|schedule| &schedule.prompt)
            };
            if !self.of(Group::LiveSchedule).any(is_the_same_wakeup) {
                self.start(facts, at);
            }
        }
    }

    /// A cron that was taken off this session's list can come back to it, when the session that had
    /// it ends.
    pub fn list_durable(&mut self, facts: TaskFacts, at: Time) {
        let id = facts.id.clone();
        let owner = facts
            .schedule_owner()
            .filter(|owner| owner.is_durable())
            .unwrap_or(ScheduleOwner::Project);
        self.start(facts, at);
        let mut task = self.entry(&id, at);
        if let Some(schedule) = &mut task.facts.schedule {
            schedule.owner = owner;
        }
        if task.notice.is_none_or(|(_, how)| how == Ending::Stopped) {
            task.notice = None;
            task.gone_at = None;
        }
    }

    /// A wake-up that is carried into a new conversation loses its id. The row that its call made
    /// is the one to keep.
    pub(super) fn restates_wakeup(&mut self, facts: &TaskFacts, at: Time) -> bool {
        let is_the_same = |task: &&Task| {
            let is_one_carried = task.facts.launch.is_some() != facts.launch.is_some();
            // Times are whole minutes, so one that was cancelled may have had the same.
            let is_alike = task.facts.next_at() == facts.next_at()
                && prompt_of(&task.facts) == prompt_of(facts);
            task.facts.is_wakeup() && is_one_carried && is_alike
        };
        let Some(known) = self
            .of(Group::LiveSchedule)
            .find(is_the_same)
            .map(|task| task.facts.id.clone())
        else {
            return false;
        };
        if facts.launch.is_some() {
            self.forget(&known);
            self.describe(facts.clone(), at).running_since = Some(at);
        }
        true
    }

    pub fn cancel_wakeups(&mut self, at: Time) {
        self.wakeups_cancelled_at = self.wakeups_cancelled_at.max(at);
        self.drop_where(Group::LiveSchedule, at, |task| {
            task.facts.is_wakeup() && task.started_at() <= at
        });
    }

    /// Finds the schedule that fired from whatever the source said about it, and returns its id.
    pub fn fire(
        &mut self,
        id: Option<&TaskId>,
        prompt: Option<&str>,
        wakeup: Option<bool>,
        at: Time,
    ) -> Option<TaskId> {
        let fired = self
            .of(Group::LiveSchedule)
            .filter(|task| task.started_at() <= at)
            .filter(|task| {
                let Some(schedule) = &task.facts.schedule else {
                    return false;
                };
                match (wakeup, id, prompt) {
                    (Some(true), ..) => schedule.wakeup,
                    (_, Some(id), _) => task.facts.id == *id,
                    (Some(false), ..) if schedule.wakeup => false,
                    (.., Some(prompt)) => schedule.prompt.as_deref() == Some(prompt),
                    _ => schedule
                        .next_at
                        .is_none_or(|due| due <= at + FIRES_EARLY_BY),
                }
            })
            .min_by_key(|task| task.facts.next_at().unwrap_or(at))?
            .facts
            .id
            .clone();
        let mut task = self.entry(&fired, at);
        task.last_firing = Some(Firing { at, reply: None });
        let schedule = task.facts.schedule.as_mut()?;
        schedule.next_at = None;
        if !schedule.recurring {
            task.notice = Some((at, Ending::Completed));
        }
        Some(fired)
    }
}

fn prompt_of(facts: &TaskFacts) -> Option<&str> {
    facts.schedule.as_ref()?.prompt.as_deref()
}
