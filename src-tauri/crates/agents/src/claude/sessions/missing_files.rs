//! A file that is missing for longer than an exit or a first write takes.

use std::time::Duration;

use trueidle_lifecycle::{Activity, Deadline, Time};

use crate::claude::records::registry::Registration;
use crate::problem::Problem;

/// An orderly exit removes the entry first, and is over well within this.
const EXIT_TAKES: Duration = Duration::from_secs(5);
/// A prompt's row lands well within this of the status that it causes.
const FIRST_ROW_TAKES: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct MissingFiles {
    entry: EntryFile,
    transcript: TranscriptFile,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum EntryFile {
    #[default]
    Present,
    /// The process should have exited by the deadline.
    Removed(Deadline),
    /// The process has lived on without it.
    Lost,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum TranscriptFile {
    /// There is one, or no turn has called for one.
    #[default]
    NotMissed,
    DueAt(Time),
    Missing,
}

impl MissingFiles {
    pub fn has_entry(&self) -> bool {
        self.entry == EntryFile::Present
    }

    pub fn has_lost_entry(&self) -> bool {
        self.entry == EntryFile::Lost
    }

    pub fn has_outlived_its_entry(&self, now: Time) -> bool {
        matches!(self.entry, EntryFile::Removed(exit) if exit.has_passed(now))
    }

    pub fn entry_was_read(&mut self) {
        self.entry = EntryFile::Present;
    }

    pub fn entry_was_removed(&mut self, now: Time) {
        self.entry = EntryFile::Removed(Deadline::after(now, EXIT_TAKES));
    }

    pub fn entry_was_lost(&mut self) {
        self.entry = EntryFile::Lost;
    }

    /// `has_a_source` is for a session with a transcript or a stream.
    pub fn review_transcript(&mut self, entry: &Registration, has_a_source: bool, now: Time) {
        // A job that was handed over works for a while before its transcript appears.
        if has_a_source || entry.job.is_some() {
            self.transcript = TranscriptFile::NotMissed;
        } else if let Some((Activity::Busy | Activity::Background, since)) = entry.activity
            && self.transcript == TranscriptFile::NotMissed
        {
            self.transcript = TranscriptFile::DueAt(since + FIRST_ROW_TAKES);
        }
        if matches!(self.transcript, TranscriptFile::DueAt(due) if due <= now) {
            self.transcript = TranscriptFile::Missing;
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let mut deadlines = Vec::new();
        if let EntryFile::Removed(exit) = self.entry {
            deadlines.push(exit.due_at());
        }
        if let TranscriptFile::DueAt(due) = self.transcript {
            deadlines.push(due);
        }
        deadlines.into_iter().min()
    }

    pub fn problem(&self, pid: u32) -> Option<Problem> {
        (self.transcript == TranscriptFile::Missing).then(|| Problem::WithRemedy {
            found: format!(
                "The Claude Code with pid {pid} saves no transcript, so its work cannot be listed and it will not alert."
            ),
            remedy: "Start it without what turns transcripts off, such as CLAUDE_CODE_SKIP_PROMPT_HISTORY.",
        })
    }
}
