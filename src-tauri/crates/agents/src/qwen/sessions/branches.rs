//! Whose each record is, in a conversation that several processes have open. No record says. But
//! each names the one before it in its writer's memory, so each process has a branch of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trueidle_lifecycle::{Process, SessionId, Time};

use crate::qwen::sessions::departed::Opener;
use crate::qwen::sessions::fork::Header;

/// Every follower holds a handle, so that they agree on each record.
#[derive(Clone, Default)]
pub struct Branches(Arc<Mutex<BTreeMap<SessionId, Tree>>>);

#[derive(Default)]
struct Tree {
    /// The eldest comes first.
    writers: Vec<Writer>,
    turn_of: HashMap<String, Turn>,
    /// The first records of the turns whose process had exited before the file was first read.
    departed: Option<HashSet<String>>,
}

struct Writer {
    opener: Opener,
    prompted_at: Option<Time>,
}

#[derive(Clone, Copy)]
struct Turn {
    /// `None` if its process has exited.
    writer: Option<Process>,
    prompted_at: Time,
}

/// Picks the writer of a prompt among the processes that may have sent it.
pub type Choose<'a> = &'a dyn Fn(&Header, &[Process]) -> Option<Process>;

impl Branches {
    fn trees(&self) -> MutexGuard<'_, BTreeMap<SessionId, Tree>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a process has the conversation open.
    pub fn join(&self, id: &SessionId, opener: Opener) {
        let mut trees = self.trees();
        let writers = &mut trees.entry(id.clone()).or_default().writers;
        if writers
            .iter()
            .all(|writer| writer.opener.process != opener.process)
        {
            writers.push(Writer {
                opener,
                prompted_at: None,
            });
            writers.sort_by_key(|writer| writer.opener.since);
        }
    }

    /// Calls `find` once for each conversation, before any of it is read.
    pub fn find_departed(&self, id: &SessionId, find: impl FnOnce(&[Opener]) -> HashSet<String>) {
        if let Some(tree) = self
            .trees()
            .get_mut(id)
            .filter(|tree| tree.departed.is_none())
        {
            let openers: Vec<_> = tree.writers.iter().map(|writer| writer.opener).collect();
            tree.departed = Some(find(&openers));
        }
    }

    /// The process has exited, so what is written from now on is another's.
    pub fn forget(&self, process: Process) {
        self.trees().retain(|_, tree| {
            tree.writers
                .retain(|writer| writer.opener.process != process);
            !tree.writers.is_empty()
        });
    }

    pub fn is_anothers(&self, id: &SessionId, line: &[u8], own: Process, choose: Choose) -> bool {
        let mut trees = self.trees();
        let Some(tree) = trees.get_mut(id).filter(|tree| tree.is_shared()) else {
            return false;
        };
        let turn = serde_json::from_slice(line)
            .ok()
            .and_then(|record| tree.place(record, choose));
        turn.is_some_and(|turn| turn.writer != Some(own))
    }
}

impl Tree {
    fn is_shared(&self) -> bool {
        self.writers.len() > 1
            || self
                .departed
                .as_ref()
                .is_some_and(|turns| !turns.is_empty())
    }

    /// `None` for a record that is older than all of the processes.
    fn place(&mut self, record: Header, choose: Choose) -> Option<Turn> {
        if let Some(known) = self.turn_of.get(&record.uuid) {
            return Some(*known);
        }
        let eldest = self
            .writers
            .first()
            .filter(|eldest| eldest.opener.since <= record.timestamp)?
            .opener
            .process;
        let before = record
            .parent_uuid
            .as_ref()
            .and_then(|parent| self.turn_of.get(parent))
            .copied();
        let mut turn = before.unwrap_or(Turn {
            writer: Some(eldest),
            prompted_at: Time::default(),
        });
        if record.is_a_prompt() {
            turn.prompted_at = record.timestamp;
        }
        if self
            .departed
            .as_ref()
            .is_some_and(|turns| turns.contains(&record.uuid))
        {
            turn.writer = None;
        } else if record.is_a_prompt() {
            // A live process has typed it, even if none seems to stand there.
            turn.writer.get_or_insert(eldest);
            if let Some(typist) = self.typist(before, &record, choose) {
                typist.prompted_at = Some(record.timestamp);
                turn.writer = Some(typist.opener.process);
            }
        }
        self.turn_of.insert(record.uuid, turn);
        Some(turn)
    }

    /// Who has typed a prompt after that turn: the turn's own process, or one that has loaded the
    /// conversation since.
    fn typist(
        &mut self,
        before: Option<Turn>,
        prompt: &Header,
        choose: Choose,
    ) -> Option<&mut Writer> {
        let stands_there = |writer: &&Writer| {
            let Opener { process, since, .. } = writer.opener;
            match (writer.prompted_at, before) {
                _ if prompt.timestamp < since => false,
                (Some(own), Some(turn)) => turn.writer == Some(process) && own == turn.prompted_at,
                (Some(_), None) => false,
                (None, Some(turn)) => turn.writer == Some(process) || since > turn.prompted_at,
                (None, None) => true,
            }
        };
        let candidates = self.writers.iter().filter(stands_there);
        let candidates: Vec<_> = candidates.map(|writer| writer.opener.process).collect();
        let typist = match candidates[..] {
            [] => return None,
            [only] => only,
            _ => choose(prompt, &candidates)?,
        };
        self.writers
            .iter_mut()
            .find(|writer| writer.opener.process == typist)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_branch_has_one_process() {
        let [first, second] = [1, 2].map(|pid| Process { pid, start: 0 });
        let id = SessionId::from("shop");
        let branches = Branches::default();
        for (process, since) in [(second, 20), (first, 0)] {
            let opener = Opener {
                process,
                since: Time::from_millis(since),
                is_the_last: process == second,
            };
            branches.join(&id, opener);
        }
        for (uuid, parent, at, kind, writer) in [
            ("a", None, 10, "user", first),
            ("b", Some("a"), 11, "assistant", first),
            ("c", Some("b"), 30, "user", second),
            ("d", Some("b"), 31, "user", first),
            ("e", Some("c"), 32, "assistant", second),
            ("f", Some("d"), 33, "assistant", first),
            ("g", Some("f"), 40, "user", first),
            ("h", Some("e"), 41, "user", second),
        ] {
            let record = json!({"uuid": uuid, "parentUuid": parent, "timestamp": Time::from_millis(at), "type": kind});
            for own in [first, second] {
                let is_anothers =
                    branches.is_anothers(&id, record.to_string().as_bytes(), own, &|_, all| {
                        all.last().copied()
                    });
                assert_eq!(is_anothers, own != writer, "{uuid}");
            }
        }
    }
}
