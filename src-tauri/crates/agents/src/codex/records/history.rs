//! A saved rollout. With no process to look at, a terminal is known from the record of its exit.

use trueidle_lifecycle::{Observation, SessionId};

use super::rows::{self, Record, Row};
use super::terminals::Command;
use super::thread::Thread;
use crate::BadLine;

#[derive(Debug, Default)]
pub struct History {
    rows: Vec<Row>,
}

impl History {
    pub fn push(&mut self, line: &[u8]) -> Result<(), BadLine> {
        self.rows.extend(rows::parse(line)?);
        Ok(())
    }

    /// The threads that it started, each of which has a rollout of its own.
    pub fn subagents(&self) -> impl Iterator<Item = SessionId> {
        self.rows.iter().filter_map(|row| match &row.record {
            Record::SubagentStarted { thread, .. } => Some(thread.as_str().into()),
            _ => None,
        })
    }

    /// What each record has to say, in order.
    pub fn tell(self) -> Vec<Vec<Observation>> {
        let ended = |row: &Row| match &row.record {
            Record::CommandEnded(ended) => {
                let call = ended.call.clone();
                let text = ended.command.clone();
                Some((
                    row.at,
                    Command {
                        call,
                        text,
                        started_at: ended.started_at,
                        process: None,
                    },
                ))
            }
            _ => None,
        };
        let mut to_come: Vec<_> = self.rows.iter().filter_map(ended).collect();
        to_come.sort_by_key(|(_, command)| std::cmp::Reverse(command.started_at));
        let mut thread = Thread::default();
        let mut running = Vec::new();
        let tell = |row: Row| {
            let now = row.at;
            running.extend(std::iter::from_fn(|| {
                to_come.pop_if(|(_, command)| command.started_at <= now)
            }));
            running.retain(|(ended_at, _)| *ended_at > now);
            let mut observations = thread.take(row);
            if thread.needs_probe() {
                observations.extend(thread.place(
                    running.iter().map(|(_, command)| command.clone()).collect(),
                    now,
                ));
            }
            observations
        };
        self.rows
            .into_iter()
            .map(tell)
            .filter(|observations| !observations.is_empty())
            .collect()
    }
}
