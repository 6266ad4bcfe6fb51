//! Tasks that no record tells of, and what becomes of them when one does.

use super::{Group, Roster};
use crate::task::Evidence;
use crate::{Leader, Process, Task, TaskFacts, TaskId, Time};

impl Roster {
    pub fn add_unrecorded(&mut self, facts: TaskFacts, leader: Process, at: Time) {
        let mut task = self.describe(facts, at);
        if task.running_since.is_none() {
            (task.running_since, task.evidence) = (Some(task.started_at()), Evidence::ProcessTable);
        }
        task.leader = Leader::Found(leader);
        let id = task.facts.id.clone();
        drop(task);
        // A late start has read its notices already, and filed them under the id that they bear.
        let is_its_name =
            |named: &&Task| named.wakes > 0 && !named.has_started() && self.row_for(&named.facts.id) == id;
        let names: Vec<_> =
            self.of(Group::NotLive).filter(is_its_name).map(|it| it.facts.id.clone()).collect();
        for name in names {
            let wakes = self.entry(&name, at).take_wakes();
            self.entry(&id, at).add_wakes(wakes);
        }
    }

    pub fn count_wake(&mut self, task: &TaskId, at: Time) {
        self.entry(&self.row_for(task), at).count_wake(at);
    }

    /// A task takes the place of the row that its leader had by itself, and what the person chose for that.
    pub(super) fn replace_row_of(&mut self, leader: Process, id: &TaskId, at: Time) {
        let own_id = TaskId::of_process(leader);
        let Some(row) = Some(own_id).filter(|own| own != id).and_then(|own| self.tasks.remove(&own)) else {
            return;
        };
        let mut task = self.entry(id, at);
        task.marked |= row.marked;
        task.facts.started_at = task.facts.started_at.or(row.facts.started_at);
    }

    /// The row that a notice is about. One that is known by its process does not bear the notice's id.
    pub fn row_for(&self, id: &TaskId) -> TaskId {
        let named = self.get(id).filter(|task| task.running_since.is_none());
        let row = named.and_then(|named| {
            let of_its_kind =
                || self.of(Group::Unrecorded).filter(|task| task.facts.kind == named.facts.kind);
            let mut nameless = of_its_kind().filter(|task| task.facts.description.is_none());
            let namesake = of_its_kind().find(|task| task.facts.description == named.facts.description);
            namesake.or_else(|| nameless.next().filter(|_| nameless.next().is_none()))
        });
        row.map_or(id, |row| &row.facts.id).clone()
    }

    /// The row that stands for whatever work the agent reports and does not name.
    pub fn unnamed(&self) -> Option<&Task> {
        self.of(Group::Unrecorded).find(|task| task.evidence == Evidence::Activity)
    }

    pub fn show_unnamed(&mut self, facts: TaskFacts, since: Time) {
        let mut task = self.describe(facts, since);
        (task.running_since, task.facts.started_at) = (Some(since), Some(since));
        (task.evidence, task.gone_at) = (Evidence::Activity, None);
    }

    /// It does not end, since it was no task. It keeps its mark for the next time.
    pub fn hide_unnamed(&mut self) {
        self.change(
            Group::Unrecorded,
            |task| task.evidence == Evidence::Activity,
            |task| task.running_since = None,
        );
    }
}
