//! Who wrote which rows of a whole transcript, for the catch-up on the history.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;

use trueidle_lifecycle::{Event, Observation, TaskEvent, TaskId, Time};
use trueidle_system::files::open_regular;

use crate::claude::records::registry::Registration;
use crate::claude::records::transcript::TranscriptDecoder;
use crate::claude::sessions::other_writers::authorship::{Authorship, Header, OtherWriters};
use crate::claude::sessions::other_writers::sharing::{joined, unseen_writer};
use crate::claude::sessions::other_writers::traces::{
    Neighbour, Writer, another_has_left, is_headless,
};
use crate::formats::{Whose, decode_all};

/// One process's stay in a conversation. Unlike a [`Writer`], it can go to another thread.
pub struct Stay {
    pub entry: Registration,
    pub since: Time,
    pub has_left: bool,
    pub neighbours: Vec<Neighbour>,
    pub others_busy_since: Vec<Time>,
    pub others: Option<OtherWriters>,
}

/// Lets through the rows of one process, or those of the headless runs beside it.
pub struct RowPicker<'a> {
    writer: Writer<'a>,
    whose: Whose,
    /// `None` if nothing shows that another process has written since ours came.
    others: Option<OtherWriters>,
    authorship: Authorship,
    /// Decodes the rows that are left out, to learn which tasks they start.
    left_out: TranscriptDecoder,
    tasks_left_out: BTreeSet<TaskId>,
}

impl<'a> RowPicker<'a> {
    /// Reads the whole transcript, since a row's writer may show only in what follows it.
    pub fn new(transcript: &Path, stay: &'a Stay, whose: Whose) -> io::Result<Self> {
        let writer = Writer {
            entry: &stay.entry,
            since: stay.since,
            is_heir: false,
            has_left: stay.has_left,
            neighbours: &stay.neighbours,
            others_busy_since: &stay.others_busy_since,
        };
        let mut parents_of_prompts = HashSet::new();
        let mut shows_another = writer.outlived_another() || another_has_left(transcript, writer);
        let (file, metadata) = open_regular(transcript)?;
        decode_all(file, |line| {
            if let Some(row) = row_since(line, stay.since) {
                // Only a second process, or the person's rewind, goes on twice from one row.
                if let Some(parent) = row.parent().filter(|_| row.is_a_prompt()) {
                    shows_another |= !parents_of_prompts.insert(parent.to_owned());
                }
                shows_another |= row.is_of_another_kind(&stay.entry);
            }
            true
        })?;
        let mut others = stay.others;
        if shows_another {
            let unseen = unseen_writer(transcript, writer, metadata.modified()?.into());
            others = Some(others.map_or(unseen, |known| joined(known, unseen)));
        }
        let mut authorship = Authorship::default();
        if others.is_some() {
            decode_all(open_regular(transcript)?.0, |line| {
                if let Some(row) = row_since(line, stay.since) {
                    authorship.take_in(&row, &stay.entry);
                }
                true
            })?;
        }
        Ok(Self {
            writer,
            whose,
            others,
            authorship,
            left_out: TranscriptDecoder::default(),
            tasks_left_out: BTreeSet::new(),
        })
    }

    pub fn takes(&mut self, line: &[u8]) -> bool {
        let is_taken = self.judge(line);
        if !is_taken {
            for observation in self.left_out.decode(line).unwrap_or_default() {
                self.leave_out(&observation);
            }
        }
        is_taken
    }

    /// For what a subagent's own file says. A subagent goes with the row that started it.
    pub fn takes_from(&mut self, subagent: &TaskId, observation: &Observation) -> bool {
        let is_taken = !self.tasks_left_out.contains(subagent);
        if !is_taken {
            self.leave_out(observation);
        }
        is_taken
    }

    fn leave_out(&mut self, observation: &Observation) {
        if let Event::Task(TaskEvent::Started(facts)) = &observation.event {
            self.tasks_left_out.insert(facts.id.clone());
        }
    }

    fn judge(&mut self, line: &[u8]) -> bool {
        let Ok(
            row @ Header {
                timestamp: Some(at),
                ..
            },
        ) = serde_json::from_slice(line)
        else {
            return true;
        };
        let is_shared = |others: &OtherWriters| at >= self.writer.since.max(others.first_came);
        let others = self.others.filter(is_shared);
        // The queue's rows are on no branch. The turns that they lead to tell the rest.
        if row.is_of_the_queue() && (others.is_some() || self.whose != Whose::Own) {
            return row.notice().is_some_and(|notice| {
                let is_left_out = |task| self.tasks_left_out.contains(task);
                !notice.is_of_a_resumption && !notice.tasks.iter().any(is_left_out)
            });
        }
        let is_ours =
            others.is_none_or(|others| self.authorship.is_ours(&row, self.writer, others));
        match self.whose {
            Whose::Own => is_ours,
            Whose::EndedHeadlessRuns => is_headless(line) && (at < self.writer.since || !is_ours),
        }
    }
}

fn row_since(line: &[u8], since: Time) -> Option<Header<'_>> {
    serde_json::from_slice::<Header>(line)
        .ok()
        .filter(|row| row.timestamp.is_some_and(|at| at >= since))
}
