//! The transcripts of one conversation and of its subagents.

use std::collections::BTreeMap;
use std::path::PathBuf;

use trueidle_lifecycle::{Outcome, SessionId, TaskId, Time};
use trueidle_system::files::entries;

use crate::qwen::layout::{self, Project};
use crate::qwen::records::transcript::Decoder;
use crate::reader::Reader;
use crate::sink::Sink;

pub struct Conversation {
    pub id: SessionId,
    /// By the subagent that each is of.
    pub transcripts: BTreeMap<Option<TaskId>, Transcript>,
    since: Time,
}

pub struct Transcript {
    pub path: PathBuf,
    pub reader: Reader,
    pub decoder: Decoder,
}

impl Conversation {
    /// What was written before `since` is an earlier process's.
    pub fn new(id: SessionId, project: &Project, since: Time) -> Self {
        let own = Transcript {
            path: project.transcript(&id),
            reader: Reader::default(),
            decoder: Decoder::new(None, since),
        };
        Self {
            id,
            transcripts: BTreeMap::from([(None, own)]),
            since,
        }
    }

    pub fn decoder(&self) -> &Decoder {
        &self.transcripts[&None].decoder
    }

    pub fn find_subagents(&mut self, project: &Project) {
        for path in entries(&project.subagents(&self.id)) {
            let owner = layout::between("agent-", &path, ".jsonl").map(TaskId::from);
            let is_recent = || {
                path.metadata()
                    .and_then(|file| file.modified())
                    .is_ok_and(|at| Time::from(at) >= self.since)
            };
            if !self.transcripts.contains_key(&owner) && is_recent() {
                let decoder = Decoder::new(owner.clone(), self.since);
                self.transcripts.insert(
                    owner,
                    Transcript {
                        path,
                        reader: Reader::default(),
                        decoder,
                    },
                );
            }
        }
    }

    pub fn read(&mut self, project: &Project, sink: &mut Sink) {
        self.find_subagents(project);
        // A subagent's transcript is never behind the conversation's own.
        for Transcript {
            path,
            reader,
            decoder,
        } in self.transcripts.values_mut().rev()
        {
            reader.apply_lines(path, sink, |line| decoder.decode(line));
        }
    }

    /// The turn's end is dated by the turn's last record, so that one which was only late opens the
    /// turn again.
    pub fn give_up_turn(&mut self, sink: &mut Sink) {
        let Some(Transcript { decoder, .. }) = self.transcripts.get_mut(&None) else {
            return;
        };
        if let Some(at) = decoder.turn_heard_at.filter(|_| !sink.is_behind()) {
            for event in decoder.end_turn(Outcome::Interrupted) {
                sink.record(event, at);
            }
        }
    }
}
