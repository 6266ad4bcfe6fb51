//! Whose each record is, in a conversation that several processes have open. No record says. But
//! each names the one before it in its writer's memory, so each process has a branch of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trueidle_lifecycle::{Process, SessionId, Time};

use crate::qwen::sessions::fork::Header;

/// Every follower holds a handle, so that they agree on each record.
#[derive(Clone, Default)]
pub struct Branches(Arc<Mutex<BTreeMap<SessionId, Tree>>>);

#[derive(Default)]
struct Tree {
    /// The eldest comes first.
    writers: Vec<Writer>,
    turn_of: HashMap<String, Turn>,
}

struct Writer {
    process: Process,
    since: Time,
    prompted_at: Option<Time>,
}

#[derive(Clone, Copy)]
struct Turn {
    writer: Process,
    prompted_at: Time,
}

/// Picks the writer of a prompt among the processes that may have sent it.
pub type Choose<'a> = &'a dyn Fn(&Header, &[Process]) -> Option<Process>;

impl Branches {
    fn trees(&self) -> MutexGuard<'_, BTreeMap<SessionId, Tree>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a process has had the conversation open since that time.
    pub fn join(&self, id: &SessionId, process: Process, since: Time) {
        let mut trees = self.trees();
        let writers = &mut trees.entry(id.clone()).or_default().writers;
        if writers.iter().all(|writer| writer.process != process) {
            writers.push(Writer {
                process,
                since,
                prompted_at: None,
            });
            writers.sort_by_key(|writer| writer.since);
        }
    }

    /// The process has exited, so what is written from now on is another's.
    pub fn forget(&self, process: Process) {
        self.trees().retain(|_, tree| {
            tree.writers.retain(|writer| writer.process != process);
            !tree.writers.is_empty()
        });
    }

    pub fn is_anothers(&self, id: &SessionId, line: &[u8], own: Process, choose: Choose) -> bool {
        let mut trees = self.trees();
        let Some(tree) = trees.get_mut(id).filter(|tree| tree.writers.len() > 1) else {
            return false;
        };
        let turn = serde_json::from_slice(line)
            .ok()
            .and_then(|record| tree.place(record, choose));
        turn.is_some_and(|turn| turn.writer != own)
    }
}

impl Tree {
    /// `None` for a record that is older than all of the processes.
    fn place(&mut self, record: Header, choose: Choose) -> Option<Turn> {
        if let Some(known) = self.turn_of.get(&record.uuid) {
            return Some(*known);
        }
        let eldest = self
            .writers
            .first()
            .filter(|eldest| eldest.since <= record.timestamp)?;
        let before = record
            .parent_uuid
            .as_ref()
            .and_then(|parent| self.turn_of.get(parent))
            .copied();
        let mut turn = before.unwrap_or(Turn {
            writer: eldest.process,
            prompted_at: Time::default(),
        });
        if record.is_a_prompt() {
            turn.prompted_at = record.timestamp;
            if let Some(typist) = self.typist(before, &record, choose) {
                typist.prompted_at = Some(record.timestamp);
                turn.writer = typist.process;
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
        let stands_there = |writer: &&Writer| match (writer.prompted_at, before) {
            _ if prompt.timestamp < writer.since => false,
            (Some(own), Some(turn)) => writer.process == turn.writer && own == turn.prompted_at,
            (Some(_), None) => false,
            (None, Some(turn)) => writer.process == turn.writer || writer.since > turn.prompted_at,
            (None, None) => true,
        };
        let candidates = self.writers.iter().filter(stands_there);
        let candidates: Vec<_> = candidates.map(|writer| writer.process).collect();
        let typist = match candidates[..] {
            [] => return None,
            [only] => only,
            _ => choose(prompt, &candidates)?,
        };
        self.writers
            .iter_mut()
            .find(|writer| writer.process == typist)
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
        branches.join(&id, second, Time::from_millis(20));
        branches.join(&id, first, Time::from_millis(0));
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
