//! The rows of a whole transcript, as the tree that their parents make of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::successors;
use std::path::Path;

use trueidle_lifecycle::Time;
use trueidle_system::files::open_regular;
use trueidle_system::lines::{self, Line};

use crate::claude::sessions::other_writers::authorship::Header;

#[derive(Default)]
pub struct Tree {
    rows: HashMap<String, Row>,
    /// The last row that the file had at the time of the resume.
    last_row: Option<String>,
    /// The row that a process had last named as the end of its branch by then.
    named_leaf: Option<String>,
}

struct Row {
    parent: Option<String>,
    at: Time,
    is_a_prompt: bool,
}

impl Tree {
    pub fn read(path: &Path, resumed_at: Time) -> Self {
        let mut tree = Self::default();
        let mut is_before_the_resume = true;
        // The read that this is part of reports a failure.
        _ = open_regular(path).and_then(|(file, _)| {
            lines::each(file, |line| {
                if let Line::Whole(line) = line
                    && let Ok(row) = serde_json::from_slice::<Header>(line)
                {
                    is_before_the_resume &= row.timestamp.is_none_or(|at| at < resumed_at);
                    tree.add(&row, is_before_the_resume);
                }
            })
        });
        tree
    }

    fn add(&mut self, header: &Header, is_before_the_resume: bool) {
        if is_before_the_resume && let Some(leaf) = header.named_leaf() {
            self.named_leaf = Some(leaf.to_owned());
        }
        let (Some(uuid), Some(at)) = (header.uuid, header.timestamp) else {
            return;
        };
        if is_before_the_resume {
            self.last_row = Some(uuid.to_owned());
        }
        let row = Row {
            parent: header.parent().map(str::to_owned),
            at,
            is_a_prompt: header.is_a_prompt(),
        };
        self.rows.insert(uuid.to_owned(), row);
    }

    /// Claude Code goes on from the leaf that was named last, or from the last row if that follows
    /// from the leaf.
    pub fn leaf_of_a_resume(&self) -> Option<&str> {
        let last_row = self.last_row.as_deref()?;
        let is_on_another_branch = |leaf: &&str| {
            self.rows.contains_key(*leaf) && self.chain(last_row).all(|(uuid, _)| uuid != leaf)
        };
        let named = self.named_leaf.as_deref().filter(is_on_another_branch);
        Some(named.unwrap_or(last_row))
    }

    /// The members of `times` whose rows follow from a prompt that does not lead to `leaf`. Calls
    /// that run side by side make short branches too, but with no prompt. A chain that is broken
    /// proves nothing.
    pub fn on_other_branches(&self, leaf: &str, times: &BTreeSet<Time>) -> BTreeSet<Time> {
        let ours: HashSet<_> = self.chain(leaf).map(|(uuid, _)| uuid).collect();
        let is_elsewhere = |uuid: &str| {
            let fork = self.chain(uuid).position(|(uuid, _)| ours.contains(uuid));
            fork.is_some_and(|fork| self.chain(uuid).take(fork).any(|(_, row)| row.is_a_prompt))
        };
        self.rows
            .iter()
            .filter(|(uuid, row)| times.contains(&row.at) && is_elsewhere(uuid))
            .map(|(_, row)| row.at)
            .collect()
    }

    /// A row, and all that lead up to it.
    fn chain(&self, from: &str) -> impl Iterator<Item = (&String, &Row)> {
        successors(self.rows.get_key_value(from), |(_, row)| {
            self.rows.get_key_value(row.parent.as_ref()?)
        })
        .take(self.rows.len())
    }
}
