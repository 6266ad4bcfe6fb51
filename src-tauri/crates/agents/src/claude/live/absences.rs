//! A file that is missing for longer than an exit or a first write takes.

use std::path::PathBuf;
use std::time::Duration;

use trueidle_lifecycle::{Activity, Event, Reach, Session, SessionKey, Time};
use trueidle_system::files::entries;

use super::Claude;
use super::follower::Follower;
use crate::adapter::World;
use crate::claude::layout;
use crate::reader::Problem;

/// An orderly exit removes the entry first, and is over well within this.
const EXIT_TAKES: Duration = Duration::from_secs(5);
/// A prompt's row lands well within this of the status that it causes.
const FIRST_ROW_TAKES: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EntryFile {
    Present,
    RemovedAt(Time),
    /// The process has lived on without it.
    Lost,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TranscriptFile {
    /// There is one, or no turn has called for one.
    NotMissed,
    DueAt(Time),
    Missing,
}

impl Follower {
    /// A job that was handed over works for a while before its transcript appears.
    fn review_transcript(&mut self, has_stream: bool, now: Time) {
        let works_since = match self.entry.activity {
            Some((Activity::Busy | Activity::Background, since)) => Some(since),
            _ => None,
        };
        self.transcript_file = match (self.transcript_file, works_since) {
            _ if has_stream || self.has_any_transcript() || self.entry.job.is_some() => {
                TranscriptFile::NotMissed
            }
            (TranscriptFile::NotMissed, Some(since)) => TranscriptFile::DueAt(since + FIRST_ROW_TAKES),
            (known, _) => known,
        };
        if matches!(self.transcript_file, TranscriptFile::DueAt(due) if due <= now) {
            self.transcript_file = TranscriptFile::Missing;
        }
    }

    pub(super) fn absence(&self) -> Option<Problem> {
        (self.transcript_file == TranscriptFile::Missing).then(|| Problem::WithRemedy {
            found: format!(
                "The Claude Code with pid {} saves no transcript, so its work cannot be listed and it will not alert.",
                self.entry.pid
            ),
            remedy: "Start it without what turns transcripts off, such as CLAUDE_CODE_SKIP_PROMPT_HISTORY.",
        })
    }
}

impl Claude {
    pub(super) fn review_absences(&mut self, world: &mut dyn World) {
        let now = world.now();
        let mut overdue = Vec::new();
        for (key, follower) in &mut self.followers {
            let has_stream = world.lifecycle().session(key).and_then(Session::stream_writer).is_some();
            follower.review_transcript(has_stream, now);
            if matches!(follower.entry_file, EntryFile::RemovedAt(at) if !(at..at + EXIT_TAKES).contains(&now))
            {
                overdue.push(key.clone());
            }
        }
        for key in overdue {
            self.judge_removal(&key, world);
            self.with_follower(&key, world, |follower, sink| {
                follower.entry_file = EntryFile::Lost;
                follower.identify(sink);
            });
        }
    }

    /// We would never see the exit of an agent in a container. One that exits records the end of each of
    /// its shells, and removes the key file beside its entry.
    pub(super) fn judge_removal(&mut self, key: &SessionKey, world: &mut dyn World) {
        let Some(follower) = self.followers.get(key).filter(|it| it.reach == Reach::Foreign) else { return };
        let key_name = format!("{}.", follower.entry.pid);
        let is_its_key = |path: PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|it| it.starts_with(&key_name) && it.ends_with(".key"))
        };
        let has_key = entries(&layout::registry_folder(&follower.root)).any(is_its_key);
        self.with_follower(key, world, Follower::read_last);
        let session = world.lifecycle().session(key);
        if !has_key && !session.into_iter().flat_map(Session::tasks).any(|task| task.facts.kind.has_process())
        {
            world.sink(key).observe(Event::Exited);
        }
    }

    pub(super) fn next_absence(&self) -> Option<Time> {
        let deadlines = |follower: &Follower| {
            let entry =
                if let EntryFile::RemovedAt(at) = follower.entry_file { Some(at + EXIT_TAKES) } else { None };
            let transcript =
                if let TranscriptFile::DueAt(due) = follower.transcript_file { Some(due) } else { None };
            entry.into_iter().chain(transcript)
        };
        self.followers.values().flat_map(deadlines).min()
    }
}
