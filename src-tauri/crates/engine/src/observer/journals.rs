//! Reads the journal: what was asked of each session, and what its stream has said.

use std::path::Path;

use trueidle_lifecycle::{Event, Observation, Process, Reach, Session, SessionKey, Time};
use trueidle_system::ProcessTable;

use super::reader::{Reader, Sink};
use super::{Observer, observed};
use crate::journal::Journal;

#[derive(Default)]
pub(super) struct Readers {
    requests: Reader,
    stream: Reader,
    levels: Reader,
}

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn journal_changed(&mut self, path: &Path, now: Time) {
        let Some(journal) = &self.journal else { return };
        let paths = if path == journal.folder() {
            // It was removed, or has only just come under watch.
            _ = Journal::open(&self.places);
            self.folders_changed = true;
            journal
                .files()
                .into_iter()
                .chain(self.journals.keys().map(|key| journal.stream_of(key)))
                .collect()
        } else {
            vec![path.to_owned()]
        };
        let keys: std::collections::BTreeSet<_> =
            paths.iter().filter_map(|path| journal.key_of(path)).collect();
        keys.iter().for_each(|key| self.read_journal(key, now));
    }

    pub(super) fn read_journal(&mut self, key: &SessionKey, now: Time) {
        let Some(journal) = &self.journal else { return };
        let (stream, requests) = (journal.stream_of(key), journal.path_of(key));
        let has_stream = stream.exists();
        if self.lifecycle.session(key).is_none() {
            let written = || stream.metadata().and_then(|file| file.modified()).map_or(now, Time::from);
            // A run may be over by the time we hear of it. Its files then outlast our memory of it.
            let is_news = || !self.streams_read.contains(key) && written() > self.started_at;
            if !has_stream
                || !(key.process().is_some_and(|process| self.is_alive(process) != Some(false)) || is_news())
            {
                return;
            }
            if now == self.started_at {
                self.catching_up.insert(key.clone());
            }
        }
        let mut sink = Sink::new(&mut self.lifecycle, key, now, self.catching_up.contains(key));
        let mut take =
            |line: &[u8]| serde_json::from_slice::<Observation>(line).map(|it| sink.apply(it)).is_ok();
        let readers = self.journals.entry(key.clone()).or_default();
        if has_stream {
            self.streams_read.insert(key.clone());
            readers.stream.read(&stream, &mut take);
        }
        readers.levels.read(&journal.levels_of(key), &mut take);
        readers.requests.read(&requests, &mut take);
        if let Some(follower) = self.followers.get_mut(key) {
            follower.needs_probe |= sink.needs_probe;
        }
        if !has_stream && self.lifecycle.session(key).is_some_and(|session| session.stream_writer().is_some())
        {
            self.stream_ended(key, now);
        }
    }

    pub(super) fn stream_writer_exited(&mut self, writer: Process, now: Time) {
        let written = self.lifecycle.sessions().filter(|session| session.stream_writer() == Some(writer));
        for key in written.map(Session::key).cloned().collect::<Vec<_>>() {
            self.read_journal(&key, now);
            self.stream_ended(&key, now);
        }
    }

    /// An agent that outlives its stream is followed through its files from here on.
    fn stream_ended(&mut self, key: &SessionKey, now: Time) {
        let lives_on = self.followers.get(key).is_some_and(|follower| match follower.reach {
            Reach::Local(agent) => self.is_alive(agent) != Some(false),
            _ => false,
        });
        if lives_on {
            self.lifecycle.apply(key, observed(Event::StreamLost, now), now);
        } else {
            self.agent_exited(key, now);
        }
    }

    pub(super) fn sweep_journal(&mut self) {
        if let Some(journal) = &self.journal {
            journal.sweep(|key| self.lifecycle.session(key).is_some());
            self.streams_read.retain(|key| journal.stream_of(key).exists());
        }
    }
}
