//! The crons that a resumed process gets back. It takes up one branch of its conversation, and
//! knows nothing of what was made or deleted on another, as by a second process. Its first row
//! shows which branch that is. Until then we choose the branch as Claude Code does.

use std::collections::BTreeSet;
use std::path::Path;

use trueidle_lifecycle::{Event, TaskEvent, TaskId, Time};

use crate::claude::sessions::other_writers::authorship::Header;
use crate::claude::sessions::other_writers::traces::BEGINS_A_TURN;
use crate::claude::sessions::other_writers::tree::Tree;
use crate::sink::Sink;

/// What rows from before the process said of session crons, until its branch is known.
#[derive(Default)]
pub struct Restored {
    events: Vec<(TaskId, Time, Event)>,
    /// A row on the process's branch.
    leaf: Option<String>,
    /// The crons of which something has been taken back, once a review has run.
    taken_back: Option<BTreeSet<TaskId>>,
}

impl Restored {
    pub fn note(&mut self, event: &Event, at: Time) {
        let id = match event {
            Event::Task(TaskEvent::Started(facts))
                if facts
                    .schedule_owner()
                    .is_some_and(|owner| !owner.is_durable()) =>
            {
                &facts.id
            }
            Event::Task(TaskEvent::Ended { task, .. })
                if self.events.iter().any(|(id, ..)| id == task) =>
            {
                task
            }
            _ => return,
        };
        self.events.push((id.clone(), at, event.clone()));
    }

    /// `line` is no other live process's. Skimming holds the events back, so a row that begins a
    /// turn is noted in any case.
    pub fn note_row(&mut self, line: &[u8], since: Time) {
        if self.leaf.is_some() || (self.events.is_empty() && BEGINS_A_TURN.find(line).is_none()) {
            return;
        }
        if let Ok(row) = serde_json::from_slice::<Header>(line)
            && row.timestamp.is_some_and(|at| at >= since)
        {
            self.leaf = row.parent().map(str::to_owned);
        }
    }

    /// Takes back what was said on other branches, once the process's own is known.
    pub fn review(&mut self, path: &Path, since: Time, sink: &mut Sink) {
        if self.leaf.is_some() {
            self.take_back_other_branches(path, since, sink);
            self.events.clear();
        }
    }

    /// For the end of the file, where the process may have written nothing yet.
    pub fn review_at_end(&mut self, path: &Path, since: Time, sink: &mut Sink) {
        if self.leaf.is_none() && self.taken_back.is_none() {
            self.take_back_other_branches(path, since, sink);
        }
        self.review(path, since, sink);
    }

    fn take_back_other_branches(&mut self, path: &Path, since: Time, sink: &mut Sink) {
        if self.events.is_empty() {
            return;
        }
        let tree = Tree::read(path, since);
        let leaf = self.leaf.as_deref().or_else(|| tree.leaf_of_a_resume());
        let times = self.events.iter().map(|(_, at, _)| *at).collect();
        let elsewhere = leaf
            .map(|leaf| tree.on_other_branches(leaf, &times))
            .unwrap_or_default();
        let misread = self.taken_back.get_or_insert_default();
        for (id, at, _) in &self.events {
            if elsewhere.contains(at) {
                misread.insert(id.clone());
            }
        }
        for id in &*misread {
            sink.observe(Event::Task(TaskEvent::Disowned(id.clone())));
        }
        for (id, at, event) in &self.events {
            if misread.contains(id) && !elsewhere.contains(at) {
                sink.record(event.clone(), *at);
            }
        }
    }
}
