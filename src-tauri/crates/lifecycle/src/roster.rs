//! A session's tasks. Ended ones are remembered for a while, since a task's end can arrive
//! before its start, and either can arrive twice.

use std::time::Duration;

use crate::{Ending, Leader, Probe, Process, Source, Task, TaskFacts, TaskId, TaskKind, Time};

const REMEMBERED_TASKS: usize = 512;
/// A Stop that reports nothing for this long has lost whoever was carrying it out.
const STOP_LAPSES: Duration = Duration::from_secs(15);
/// A wake-up's time is rounded up to a whole minute, and a cron's is jittered.
const FIRES_EARLY_BY: Duration = Duration::from_secs(90);

#[derive(Debug, Default)]
pub(crate) struct Roster {
    tasks: Vec<Task>,
    /// A late start reads the newest record first, so a wake-up can be heard of after its cancellation.
    wakeups_cancelled_at: Time,
}

impl Roster {
    /// Live and remembered tasks, in the order in which they were first heard of.
    pub fn all(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter()
    }

    pub fn live(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.is_live())
    }

    pub fn holding(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.holds())
    }

    pub fn get(&self, id: &TaskId) -> Option<&Task> {
        self.tasks.iter().rfind(|task| task.facts.id == *id)
    }

    pub fn entry(&mut self, id: &TaskId, at: Time) -> &mut Task {
        let index = self.tasks.iter().rposition(|task| task.facts.id == *id).unwrap_or_else(|| {
            self.forget_oldest();
            self.tasks.push(Task::new(TaskFacts::new(id.clone(), TaskKind::Other), at));
            self.tasks.len() - 1
        });
        &mut self.tasks[index]
    }

    fn forget_oldest(&mut self) {
        if self.tasks.len() >= 2 * REMEMBERED_TASKS {
            let mut excess = self.tasks.iter().filter(|task| !task.is_live()).count();
            self.tasks.retain(|task| {
                let forget = excess > REMEMBERED_TASKS && !task.is_live();
                excess -= usize::from(forget);
                !forget
            });
        }
    }

    fn describe(&mut self, facts: TaskFacts, at: Time) -> &mut Task {
        let task = self.entry(&facts.id, at);
        task.learn(facts);
        task
    }

    pub fn start(&mut self, facts: TaskFacts, at: Time) {
        let is_new = self.get(&facts.id).is_none_or(|task| task.running_since.is_none());
        let is_new_wakeup = is_new && facts.schedule.as_ref().is_some_and(|schedule| schedule.wakeup);
        if is_new_wakeup {
            self.cancel_wakeups(at);
        }
        let cancelled_at = self.wakeups_cancelled_at;
        let task = self.describe(facts, at);
        task.running_since.get_or_insert(at);
        if is_new_wakeup && at < cancelled_at {
            task.gone_at = Some(cancelled_at);
        }
    }

    pub fn add_leftover(&mut self, facts: TaskFacts, process: Process, at: Time) {
        let task = self.describe(facts, at);
        (task.running_since, task.leader, task.leftover) =
            (Some(Time::default()), Leader::Found(process), true);
    }

    pub fn resume(&mut self, id: &TaskId, at: Time) {
        let Some(task) = self.tasks.iter_mut().rfind(|task| task.facts.id == *id) else { return };
        if task.running_since.is_some() && task.ended_at().is_none_or(|ended| ended < at) {
            task.running_since = task.running_since.max(Some(at));
            (task.notice, task.gone_at) = (None, None);
        }
    }

    /// Marks the finished subagents through which the news of a stopped task will pass.
    pub fn rouse_owners(&mut self, stopped: &TaskId, at: Time) {
        let mut next = self.get(stopped).and_then(|task| task.facts.parent.clone());
        while let Some(id) = next {
            let owner = self.entry(&id, at);
            // The second test ends a loop of parents.
            if owner.is_live() || owner.roused_at == Some(at) {
                return;
            }
            owner.roused_at = Some(at);
            next = owner.facts.parent.clone();
        }
    }

    /// The word of a stream outranks a leader that is still on its way out.
    pub fn end(&mut self, id: &TaskId, how: Ending, at: Time, source: Source) {
        let task = self.entry(id, at);
        let ends_an_earlier_run =
            task.facts.kind.is_agent() && task.running_since.is_some_and(|since| at < since);
        if ends_an_earlier_run {
            return;
        }
        // Only a subagent can end twice. Its later end is the one that a late restart is measured against.
        if task.notice.is_none_or(|(known, _)| known < at && !task.facts.kind.has_process()) {
            task.notice = Some((at, how));
        }
        if source == Source::Stream && matches!(task.leader, Leader::Found(_)) {
            task.leader = Leader::Gone;
        }
    }

    /// A list says nothing of what began or ended after it was taken. Only a stream's outranks a live leader.
    pub fn replace(&mut self, list: Vec<TaskFacts>, at: Time, source: Source) {
        let is_covered = |task: &Task| {
            task.is_live() && !task.is_schedule() && !task.leftover && task.running_since <= Some(at)
        };
        for task in self.tasks.iter_mut().filter(|task| is_covered(task)) {
            let has_leader = matches!(task.leader, Leader::Found(_));
            if (source == Source::Stream || !has_leader)
                && list.iter().all(|listed| listed.id != task.facts.id)
            {
                task.gone_at.get_or_insert(at);
                if has_leader {
                    task.leader = Leader::Gone;
                }
            }
        }
        for facts in list {
            let task = self.describe(facts, at);
            let may_run_again =
                !task.facts.kind.has_process() || (task.notice.is_none() && task.leader != Leader::Gone);
            if !task.is_live() && may_run_again && task.ended_at() <= Some(at) {
                (task.running_since, task.notice, task.gone_at) = (Some(at), None, None);
                task.stop.end();
            }
        }
    }

    /// A wake-up is listed under an id of its own, and is the same row as the one that its call made.
    pub fn replace_schedules(&mut self, list: Vec<TaskFacts>, at: Time) {
        let is_wakeup = |facts: &TaskFacts| facts.schedule.as_ref().is_some_and(|schedule| schedule.wakeup);
        for task in self.tasks.iter_mut().filter(|task| task.is_live() && task.started_at() <= at) {
            let listed = list
                .iter()
                .find(|listed| listed.id == task.facts.id || (is_wakeup(listed) && is_wakeup(&task.facts)));
            let Some(schedule) = &mut task.facts.schedule else { continue };
            match listed.and_then(|listed| listed.schedule.as_ref()) {
                Some(listed) if schedule.wakeup => schedule.next_at = listed.next_at.or(schedule.next_at),
                Some(listed) => schedule.next_at = schedule.next_at.max(listed.next_at),
                // Old versions do not say which is a wake-up, so only an empty list rules one out.
                None if schedule.durable || (schedule.wakeup && !list.is_empty()) => {}
                None => task.notice = Some((at, Ending::Completed)),
            }
        }
        for facts in list.into_iter().filter(|facts| !is_wakeup(facts)) {
            let is_the_same_wakeup = |task: &Task| {
                is_wakeup(&task.facts)
                    && task.facts.schedule.as_ref().map(|it| &it.prompt)
                        == facts.schedule.as_ref().map(|it| &it.prompt)
            };
            if !self.live().any(is_the_same_wakeup) {
                self.start(facts, at);
            }
        }
    }

    pub fn probed(&mut self, id: &TaskId, found: Probe, at: Time) {
        let task = self.entry(id, at);
        task.leader = match found {
            Probe::Found(process) => Leader::Found(process),
            Probe::Unclear(reason) => Leader::Unclear(reason),
            Probe::Absent => {
                task.gone_at.get_or_insert(at);
                Leader::Gone
            }
        };
    }

    pub fn finish_stop(&mut self, id: &TaskId, survivors: Vec<Process>, error: Option<String>, at: Time) {
        if error.is_none() {
            self.probed(id, Probe::Absent, at);
        }
        let task = self.entry(id, at);
        task.stop.end();
        (task.survivors, task.stop_error) = (survivors, error);
    }

    pub fn process_exited(&mut self, process: Process, at: Time) {
        for task in &mut self.tasks {
            task.survivors.retain(|survivor| *survivor != process);
            if task.leader == Leader::Found(process) {
                task.leader = Leader::Gone;
                task.gone_at.get_or_insert(at);
            }
        }
    }

    /// Ends the live tasks that `pick` chooses, with no word from the agent.
    pub fn drop_where(&mut self, at: Time, pick: impl Fn(&Task) -> bool) {
        for task in self.tasks.iter_mut().filter(|task| task.is_live() && pick(task)) {
            task.gone_at.get_or_insert(at);
        }
    }

    pub fn cancel_wakeups(&mut self, at: Time) {
        self.wakeups_cancelled_at = self.wakeups_cancelled_at.max(at);
        self.drop_where(at, |task| {
            task.facts.schedule.as_ref().is_some_and(|schedule| schedule.wakeup) && task.started_at() <= at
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
        let task = self
            .tasks
            .iter_mut()
            .filter(|task| task.is_live() && task.started_at() <= at)
            .filter(|task| {
                let Some(schedule) = &task.facts.schedule else { return false };
                match (wakeup, id, prompt) {
                    (Some(true), ..) => schedule.wakeup,
                    (_, Some(id), _) => task.facts.id == *id,
                    (Some(false), ..) if schedule.wakeup => false,
                    (.., Some(prompt)) => schedule.prompt.as_deref() == Some(prompt),
                    _ => schedule.next_at.is_none_or(|due| due <= at + FIRES_EARLY_BY),
                }
            })
            .min_by_key(|task| {
                task.facts.schedule.as_ref().and_then(|schedule| schedule.next_at).unwrap_or(at)
            })?;
        let schedule = task.facts.schedule.as_mut()?;
        schedule.next_at = None;
        if !schedule.recurring {
            task.notice = Some((at, Ending::Completed));
        }
        Some(task.facts.id.clone())
    }

    /// Takes over another roster's live tasks. An end that we have already heard of stands.
    pub fn inherit(&mut self, giver: &mut Self) {
        for mut task in giver.tasks.drain(..).filter(Task::is_live) {
            if let Some(index) = self.tasks.iter().position(|known| known.facts.id == task.facts.id) {
                task.notice = task.notice.or(self.tasks.remove(index).notice);
            }
            self.tasks.push(task);
        }
    }

    /// After the clock is set back, a task's end must not seem to come before its start, nor its
    /// next run before its last end.
    pub fn rewind(&mut self, now: Time) {
        self.wakeups_cancelled_at = self.wakeups_cancelled_at.min(now);
        for task in &mut self.tasks {
            task.running_since = task.running_since.min(Some(now));
            task.notice = task.notice.map(|(at, how)| (at.min(now), how));
            task.gone_at = task.gone_at.min(Some(now));
        }
    }

    pub fn next_expiry(&self) -> Option<Time> {
        self.live().flat_map(|task| [stop_lapses_at(task), schedule_expires_at(task)]).flatten().min()
    }

    /// Returns whether a schedule expired.
    pub fn expire(&mut self, now: Time) -> bool {
        let mut any = false;
        for task in self.tasks.iter_mut().filter(|task| task.is_live()) {
            if stop_lapses_at(task).is_some_and(|due| due <= now) {
                task.stop.end();
            }
            if let Some(due) = schedule_expires_at(task).filter(|due| *due <= now) {
                (task.notice, any) = (Some((due, Ending::Completed)), true);
            }
        }
        any
    }
}

fn stop_lapses_at(task: &Task) -> Option<Time> {
    task.stop.asked_at().filter(|_| task.stop.is_under_way()).map(|asked| asked + STOP_LAPSES)
}

fn schedule_expires_at(task: &Task) -> Option<Time> {
    task.facts.schedule.as_ref().filter(|_| task.notice.is_none())?.expires_at
}
