//! The crons that a resumed process gets back. It takes up one branch of its conversation, and
//! knows nothing of what was made or deleted on another, as by a second process. Its first row
//! shows which branch that is.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::successors;
use std::path::Path;

use trueidle_lifecycle::{Event, TaskEvent, TaskId, Time};
use trueidle_system::files::open_regular;
use trueidle_system::lines::{self, Line};

use crate::claude::sessions::other_writers::authorship::Header;
use crate::claude::sessions::other_writers::traces::BEGINS_A_TURN;
use crate::sink::Sink;

/// What rows from before the process said of session crons, until its branch is known.
#[derive(Default)]
pub struct Restored {
    events: Vec<(TaskId, Time, Event)>,
    /// A row on the process's branch.
    leaf: Option<String>,
}

struct Row {
    parent: Option<String>,
    at: Time,
    is_a_prompt: bool,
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
    pub fn review(&mut self, path: &Path, sink: &mut Sink) {
        let Some(leaf) = self.leaf.as_ref().filter(|_| !self.events.is_empty()) else {
            return;
        };
        let events = std::mem::take(&mut self.events);
        let elsewhere =
            on_other_branches(path, leaf, events.iter().map(|(_, at, _)| *at).collect());
        let misread: BTreeSet<_> = events
            .iter()
            .filter(|(_, at, _)| elsewhere.contains(at))
            .map(|restored| restored.0.clone())
            .collect();
        for id in &misread {
            sink.observe(Event::Task(TaskEvent::Disowned(id.clone())));
        }
        for (_, at, event) in events
            .into_iter()
            .filter(|(id, at, _)| misread.contains(id) && !elsewhere.contains(at))
        {
            sink.record(event, at);
        }
    }
}

/// The members of `times` whose rows follow from a prompt that does not lead to `leaf`. Calls that
/// run side by side make short branches too, but with no prompt. A chain that is broken proves
/// nothing.
fn on_other_branches(path: &Path, leaf: &str, times: BTreeSet<Time>) -> BTreeSet<Time> {
    let mut rows = HashMap::new();
    // The read that this is part of reports a failure.
    _ = open_regular(path).and_then(|(file, _)| {
        lines::each(file, |line| {
            if let Line::Whole(line) = line
                && let Ok(
                    row @ Header {
                        uuid: Some(uuid),
                        timestamp: Some(at),
                        ..
                    },
                ) = serde_json::from_slice(line)
            {
                let parent = row.parent().map(str::to_owned);
                rows.insert(
                    uuid.to_owned(),
                    Row {
                        parent,
                        at,
                        is_a_prompt: row.is_a_prompt(),
                    },
                );
            }
        })
    });
    let chain = |from: &str| {
        successors(rows.get_key_value(from), |(_, row)| {
            rows.get_key_value(row.parent.as_ref()?)
        })
        .take(rows.len())
    };
    let ours: HashSet<_> = chain(leaf).map(|(uuid, _)| uuid).collect();
    let is_elsewhere = |uuid: &str| {
        let fork = chain(uuid).position(|(uuid, _)| ours.contains(uuid));
        fork.is_some_and(|fork| chain(uuid).take(fork).any(|(_, row)| row.is_a_prompt))
    };
    rows.iter()
        .filter(|(uuid, row)| times.contains(&row.at) && is_elsewhere(uuid))
        .map(|(_, row)| row.at)
        .collect()
}
