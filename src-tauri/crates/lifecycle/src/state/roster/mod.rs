//! A session's tasks. Ended ones are remembered for a while, since a task's end can arrive
//! before its start, and either can arrive twice.

mod index;
mod schedules;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use index::Group;
use index::{Index, TaskMut};

use crate::state::task::{Evidence, RunChange, Stop};
use crate::{Ending, Leader, Probe, Process, Source, Task, TaskFacts, TaskId, TaskKind, Time};

const REMEMBERED_TASKS: usize = 512;
/// A Stop that reports nothing for this long has lost whoever was carrying it out.
const STOP_LAPSES: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(crate) struct Roster {
    tasks: Index,
    /// A late start reads the newest record first, so a wake-up can be heard of after its
    /// cancellation.
    wakeups_cancelled_at: Time,
}

impl Roster {
    /// Live and remembered tasks, in the order in which they were first heard of.
    pub fn all(&self) -> impl Iterator<Item = &Task> {
        self.tasks.all()
    }

    pub fn of(&self, group: Group) -> impl ExactSizeIterator<Item = &Task> + DoubleEndedIterator {
        self.tasks.of(group)
    }

    pub fn has(&self, group: Group) -> bool {
        self.of(group).len() > 0
    }

    pub fn live(&self) -> impl Iterator<Item = &Task> {
        self.of(Group::Live)
    }

    pub fn holding(&self) -> impl Iterator<Item = &Task> {
        self.of(Group::Holding)
    }

    pub fn get(&self, id: &TaskId) -> Option<&Task> {
        self.tasks.get(id)
    }

    pub fn entry(&mut self, id: &TaskId, at: Time) -> TaskMut<'_> {
        if self.get(id).is_none() {
            self.forget_oldest();
            return self
                .tasks
                .insert(Task::new(TaskFacts::new(id.clone(), TaskKind::Other), at));
        }
        self.tasks.get_mut(id).expect("it was just found")
    }

    pub fn forget(&mut self, id: &TaskId) {
        self.tasks.remove(id);
    }

    fn forget_oldest(&mut self) {
        if self.of(Group::NotLive).len() >= 2 * REMEMBERED_TASKS {
            let oldest = self
                .of(Group::NotLive)
                .take(REMEMBERED_TASKS)
                .map(|task| task.facts.id.clone());
            for id in oldest.collect::<Vec<_>>() {
                self.tasks.remove(&id);
            }
        }
    }

    /// Changes those of a group that `pick` chooses.
    fn change(
        &mut self,
        group: Group,
        pick: impl Fn(&Task) -> bool,
        mut change: impl FnMut(&mut Task),
    ) {
        let picked: Vec<_> = self
            .of(group)
            .filter(|task| pick(task))
            .map(|task| task.facts.id.clone())
            .collect();
        for id in &picked {
            if let Some(mut task) = self.tasks.get_mut(id) {
                change(&mut task);
            }
        }
    }

    fn describe(&mut self, facts: TaskFacts, at: Time) -> TaskMut<'_> {
        let mut task = self.entry(&facts.id, at);
        task.learn(facts);
        task
    }

    pub fn start(&mut self, facts: TaskFacts, at: Time) {
        let is_new = self
            .get(&facts.id)
            .is_none_or(|task| task.running_since.is_none());
        let is_new_wakeup = is_new && facts.is_wakeup();
        if is_new_wakeup && self.restates_wakeup(&facts, at) {
            return;
        }
        if is_new_wakeup {
            self.cancel_wakeups(at);
        }
        let cancelled_at = self.wakeups_cancelled_at;
        let mut task = self.describe(facts, at);
        let since = *task.running_since.get_or_insert(at);
        if std::mem::take(&mut task.is_undated) {
            task.running_since = Some(since.min(at));
        }
        if is_new_wakeup && at < cancelled_at {
            task.gone_at = Some(cancelled_at);
        }
    }

    pub fn start_undated(&mut self, facts: TaskFacts, at: Time) {
        let mut task = self.describe(facts, at);
        if task.running_since.is_none() {
            task.running_since = Some(at);
            task.is_undated = true;
        }
    }

    pub fn add_leftover(&mut self, facts: TaskFacts, process: Process, at: Time) {
        // A process may have become another program since it was first found.
        let (description, command) = (facts.description.clone(), facts.command.clone());
        let mut task = self.describe(facts, at);
        task.facts.description = description;
        task.facts.command = command;
        task.running_since = Some(Time::default());
        task.leader = Leader::Found(process);
        task.evidence = Evidence::Leftover;
    }

    pub fn resume(&mut self, id: &TaskId, at: Time) {
        let Some(mut task) = self.tasks.get_mut(id) else {
            return;
        };
        task.note_run_change(RunChange::Resumed, at);
        if task.running_since.is_some() && task.ended_at().is_none_or(|ended| ended < at) {
            let known = task.running_since.filter(|_| !task.is_undated);
            task.begin_run(known.map_or(at, |known| known.max(at)));
        }
    }

    /// Marks the finished subagents through which the news of a stopped task will pass.
    pub fn rouse_owners(&mut self, stopped: &TaskId, at: Time) {
        let mut next = self.get(stopped).and_then(|task| task.facts.parent.clone());
        while let Some(id) = next {
            let mut owner = self.entry(&id, at);
            // The second test ends a loop of parents.
            if !owner.had_finished_at(at) || owner.roused_at == Some(at) {
                return;
            }
            owner.roused_at = Some(at);
            next = owner.facts.parent.clone();
        }
    }

    /// The word of a stream outranks a leader that is still on its way out.
    pub fn end(&mut self, id: &TaskId, how: Ending, at: Time, source: Source) {
        let mut task = self.entry(id, at);
        if task.facts.kind.is_agent() {
            task.note_run_change(RunChange::Ended, at);
        }
        if task.has_run_again_since(at) {
            return;
        }
        // Only a subagent can end twice. Its later end is the one that a late restart is measured
        // against.
        if task
            .notice
            .is_none_or(|(known, _)| known < at && !task.facts.kind.has_process())
        {
            task.notice = Some((at, how));
        }
        // A list of tasks is dated early, so it can make a failed Stop seem to have ended its task.
        if how == Ending::Completed && task.stop_error.is_some() {
            task.stop = Stop::NotAsked;
        }
        if source == Source::Stream && matches!(task.leader, Leader::Found(_)) {
            task.leader = Leader::Gone;
        }
    }

    /// A list says nothing of what began or ended after it was taken. Only a stream's outranks a
    /// live leader.
    pub fn replace(&mut self, list: Vec<TaskFacts>, at: Time, source: Source, can_probe: bool) {
        let listed: BTreeSet<_> = list.iter().map(|facts| &facts.id).collect();
        let has_leader = |task: &Task| matches!(task.leader, Leader::Found(_));
        // A hook's list is older than its date, and a probe is on its way.
        let is_left_to_the_table = |task: &Task| {
            has_leader(task)
                || (can_probe && task.facts.kind.has_process() && task.leader == Leader::Unprobed)
        };
        let is_missing = |task: &Task| {
            let is_covered = !task.is_schedule()
                && !task.is_leftover()
                && task.evidence != Evidence::Activity
                && task.running_since.is_none_or(|since| since <= at);
            is_covered
                && (source == Source::Stream || !is_left_to_the_table(task))
                && !listed.contains(&task.facts.id)
        };
        self.change(Group::Live, is_missing, |task| {
            task.gone_at.get_or_insert(at);
            if has_leader(task) {
                task.leader = Leader::Gone;
            }
        });
        for facts in list {
            let mut task = self.describe(facts, at);
            let may_run_again = !task.facts.kind.has_process()
                || (task.notice.is_none() && task.leader != Leader::Gone);
            if !task.is_live()
                && may_run_again
                && task.ended_at().is_none_or(|ended_at| ended_at <= at)
            {
                task.begin_run(at);
                task.stop.end();
            }
        }
    }

    pub fn probed(&mut self, id: &TaskId, found: Probe, at: Time) {
        if let Probe::Found(leader) = found {
            self.replace_row_of(leader, id, at);
        }
        let mut task = self.entry(id, at);
        task.leader = match found {
            Probe::Found(process) => Leader::Found(process),
            Probe::Unclear(reason) => Leader::Unclear(reason),
            Probe::Absent => {
                task.gone_at.get_or_insert(at);
                Leader::Gone
            }
        };
    }

    pub fn finish_stop(
        &mut self,
        id: &TaskId,
        survivors: Vec<Process>,
        error: Option<String>,
        at: Time,
    ) {
        if self
            .get(id)
            .is_some_and(|task| task.has_run_again_since(at))
        {
            // Whatever the Stop did, it did to an earlier run.
            return self.conclude_stop(id, error.is_none(), at);
        }
        if error.is_none() {
            self.probed(id, Probe::Absent, at);
        }
        self.conclude_stop(id, error.is_none(), at);
        let mut task = self.entry(id, at);
        task.survivors = survivors;
        task.stop_error = error;
    }

    /// A Stop that neither worked nor ended its task by `at` is forgotten, so that it explains
    /// nothing later.
    fn conclude_stop(&mut self, id: &TaskId, worked: bool, at: Time) {
        let mut task = self.entry(id, at);
        let Some(asked_at) = task.stop.asked_at() else {
            return;
        };
        let has_ended = task.ended_at().is_some_and(|ended| ended <= at)
            && !matches!(task.leader, Leader::Found(_));
        if worked || has_ended {
            return task.stop.end();
        }
        task.stop = Stop::NotAsked;
        drop(task);
        self.change(
            Group::NotLive,
            |owner| owner.roused_at == Some(asked_at),
            |owner| owner.roused_at = None,
        );
    }

    pub fn process_exited(&mut self, process: Process, at: Time) {
        let is_of = |task: &Task| {
            task.leader == Leader::Found(process) || task.survivors.contains(&process)
        };
        for group in [Group::Live, Group::NotLive] {
            self.change(group, is_of, |task| {
                task.survivors.retain(|survivor| *survivor != process);
                if task.leader == Leader::Found(process) {
                    task.leader = Leader::Gone;
                    task.gone_at.get_or_insert(at);
                }
            });
        }
    }

    /// Ends those of a group that `pick` chooses, with no word from the agent.
    pub fn drop_where(&mut self, group: Group, at: Time, pick: impl Fn(&Task) -> bool) {
        self.change(group, pick, |task| _ = task.gone_at.get_or_insert(at));
    }

    /// Takes over another roster's live tasks. An end that we have already heard of stands.
    pub fn inherit(&mut self, giver: &mut Self) {
        for mut task in std::mem::take(&mut giver.tasks)
            .into_tasks()
            .filter(Task::is_live)
        {
            task.notice = task
                .notice
                .or(self.get(&task.facts.id).and_then(|known| known.notice));
            self.tasks.insert(task);
        }
    }

    /// After the clock is set back, a task's end must not seem to come before its start, nor its
    /// next run before its last end.
    pub fn rewind(&mut self, now: Time) {
        self.wakeups_cancelled_at = self.wakeups_cancelled_at.min(now);
        for group in [Group::Live, Group::NotLive] {
            self.change(
                group,
                |_| true,
                |task| {
                    task.running_since = task.running_since.map(|since| since.min(now));
                    task.notice = task.notice.map(|(at, how)| (at.min(now), how));
                    task.gone_at = task.gone_at.map(|at| at.min(now));
                },
            );
        }
    }

    pub fn was_stopped(&self, id: &TaskId) -> bool {
        self.get(id)
            .is_some_and(|task| task.stop_asked_at().is_some())
    }

    pub fn next_expiry(&self) -> Option<Time> {
        let lapses = self.of(Group::Stopping).filter_map(stop_lapses_at);
        lapses
            .chain(self.of(Group::LiveSchedule).filter_map(Task::expires_at))
            .min()
    }

    /// Returns whether a schedule expired.
    pub fn expire(&mut self, now: Time) -> bool {
        let is_due = |due: Option<Time>| due.is_some_and(|due| due <= now);
        let lapsed = self
            .of(Group::Stopping)
            .filter(|task| is_due(stop_lapses_at(task)));
        for id in lapsed.map(|task| task.facts.id.clone()).collect::<Vec<_>>() {
            self.conclude_stop(&id, false, now);
        }
        let mut any = false;
        self.change(
            Group::LiveSchedule,
            |task| is_due(task.expires_at()),
            |task| {
                task.notice = task.expires_at().map(|due| (due, Ending::Completed));
                any = true;
            },
        );
        any
    }
}

fn stop_lapses_at(task: &Task) -> Option<Time> {
    task.stop.asked_at().map(|asked| asked + STOP_LAPSES)
}

/// Tasks that no record tells of, and what becomes of them when one does.
impl Roster {
    pub fn add_unrecorded(&mut self, facts: TaskFacts, leader: Process, at: Time) {
        let mut task = self.describe(facts, at);
        if task.running_since.is_none() {
            task.running_since = Some(task.started_at());
            task.evidence = Evidence::ProcessTable;
        }
        task.leader = Leader::Found(leader);
        let id = task.facts.id.clone();
        drop(task);
        // A late start has read its notices already, and filed them under the id that they bear.
        let is_its_name = |named: &&Task| {
            named.wakes > 0 && !named.has_started() && self.row_for(&named.facts.id) == id
        };
        let names: Vec<_> = self
            .of(Group::NotLive)
            .filter(is_its_name)
            .map(|named| named.facts.id.clone())
            .collect();
        for name in names {
            let wakes = self.entry(&name, at).take_wakes();
            let mut row = self.entry(&id, at);
            row.add_wakes(wakes);
            row.shared_account.get_or_insert(name);
        }
    }

    pub fn count_wake(&mut self, task: &TaskId, at: Time) {
        self.entry(&self.row_for(task), at).count_wake(at);
    }

    /// A task takes the place of the row that its leader had by itself, and what the person chose
    /// for that.
    fn replace_row_of(&mut self, leader: Process, id: &TaskId, at: Time) {
        let own_id = TaskId::of_process(leader);
        let Some(row) = Some(own_id)
            .filter(|own| own != id)
            .and_then(|own| self.tasks.remove(&own))
        else {
            return;
        };
        let mut task = self.entry(id, at);
        task.marked |= row.marked;
        task.facts.started_at = task.facts.started_at.or(row.facts.started_at);
    }

    /// The row that a notice is about. One that is known by its process does not bear the notice's
    /// id.
    pub fn row_for(&self, id: &TaskId) -> TaskId {
        let named = self.get(id).filter(|task| task.running_since.is_none());
        let row = named.and_then(|named| {
            let of_its_kind = || {
                self.of(Group::Unrecorded)
                    .filter(|task| task.facts.kind == named.facts.kind)
            };
            let mut nameless = of_its_kind().filter(|task| task.facts.description.is_none());
            let namesake =
                of_its_kind().find(|task| task.facts.description == named.facts.description);
            namesake.or_else(|| nameless.next().filter(|_| nameless.next().is_none()))
        });
        row.map_or(id, |row| &row.facts.id).clone()
    }

    /// The row that stands for whatever work the agent reports and does not name.
    pub fn unnamed(&self) -> Option<&Task> {
        self.of(Group::Unrecorded)
            .find(|task| task.evidence == Evidence::Activity)
    }

    pub fn show_unnamed(&mut self, facts: TaskFacts, since: Time) {
        let mut task = self.describe(facts, since);
        task.running_since = Some(since);
        task.facts.started_at = Some(since);
        task.evidence = Evidence::Activity;
        task.gone_at = None;
    }

    /// The unnamed row does not end, since it was no task. It keeps its mark for the next time.
    pub fn hide_unnamed(&mut self) {
        self.change(
            Group::Unrecorded,
            |task| task.evidence == Evidence::Activity,
            |task| task.running_since = None,
        );
    }
}
