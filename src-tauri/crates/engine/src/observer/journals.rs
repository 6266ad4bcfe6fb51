//! Reads the journal: what was asked of each session, and what its stream has said.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_agents::processes::is_alive;
use trueidle_agents::reader::{Problem, Reader, Sink};
use trueidle_lifecycle::{Observation, Session, SessionKey, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use crate::Places;
use crate::journal::Journal;

#[derive(Default)]
pub(super) struct Journals {
    pub journal: Option<Journal>,
    failure: Option<Problem>,
    readers: BTreeMap<SessionKey, BTreeMap<PathBuf, Reader>>,
    streams_read: BTreeSet<SessionKey>,
}

impl Journals {
    pub fn open(places: &Places) -> Self {
        let mut journals = Self::default();
        journals.reopen(places);
        journals
    }

    fn reopen(&mut self, places: &Places) {
        let journal = Journal::open(places);
        let cause = journal.as_ref().map_or_else(|error| Some(error.to_string()), |it| it.refusal.clone());
        self.failure = cause.map(|cause| Problem::WithRemedy {
            found: format!("Cannot keep a journal in {}: {cause}.", places.runtime.display()),
            remedy: "Make room there, or remove that folder if its owner or permissions are wrong.",
        });
        self.journal = journal.ok().or(self.journal.take());
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.journal.iter().flat_map(Journal::folders).map(PathBuf::as_path)
    }

    pub fn read(&mut self, key: &SessionKey, sink: &mut Sink) {
        let Some(journal) = &self.journal else { return };
        if journal.stream_of(key).exists() {
            self.streams_read.insert(key.clone());
        }
        let readers = self.readers.entry(key.clone()).or_default();
        sink.lift_budget();
        for path in journal.paths_of(key) {
            readers.entry(path.clone()).or_default().read(&path, sink, |line, sink| {
                serde_json::from_slice::<Observation>(line).map(|it| sink.apply(it)).is_ok()
            });
        }
    }

    pub fn forget(&mut self, key: &SessionKey) {
        self.readers.remove(key);
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let in_files = self.readers.values().flatten().filter_map(|(path, reader)| reader.problem(path));
        self.failure.clone().into_iter().chain(in_files)
    }
}

impl<Table: ProcessTable> Observer<Table> {
    pub(crate) fn journal(&self) -> Option<&Journal> {
        self.journals.journal.as_ref()
    }

    pub(super) fn journal_changed(&mut self, path: &Path, now: Time) {
        let is_the_note = self.journal().and_then(Journal::writers_note).is_some_and(|note| note == path);
        if is_the_note || self.journals.folders().any(|folder| folder == path) {
            // A folder was removed, has only just come under watch, or is newly named.
            self.read_all_journals(now);
        } else if let Some(key) = self.journal().and_then(|journal| journal.key_of(path)) {
            self.read_journal(&key, now);
        }
    }

    pub(super) fn read_all_journals(&mut self, now: Time) {
        self.journals.reopen(&self.places);
        self.state.folders_changed = true;
        let Some(journal) = self.journal() else { return };
        let listed = journal.files().into_iter().filter_map(|path| journal.key_of(&path));
        let keys: BTreeSet<_> = listed.chain(self.journals.readers.keys().cloned()).collect();
        keys.iter().for_each(|key| self.read_journal(key, now));
    }

    pub(super) fn read_journal(&mut self, key: &SessionKey, now: Time) {
        let Some(stream) = self.journal().map(|journal| journal.stream_of(key)) else { return };
        let has_stream = stream.exists();
        if self.state.lifecycle.session(key).is_none() {
            let is_live = || key.process().is_some_and(|it| is_alive(&self.table, it) != Some(false));
            let written = || stream.metadata().and_then(|file| file.modified()).map_or(now, Time::from);
            // A run may be over by the time we hear of it. Its files then outlast our memory of it.
            let is_news = || !self.journals.streams_read.contains(key) && written() > self.state.started_at;
            if !has_stream || !(is_live() || is_news()) {
                return;
            }
            if self.state.is_starting {
                self.state.mark_past(key);
            }
        }
        self.journals.read(key, &mut self.state.sink(key, now));
        if !has_stream && self.state.lifecycle.session(key).and_then(Session::stream_writer).is_some() {
            self.stream_ended(key, now);
        }
    }

    pub(super) fn sweep_journal(&mut self) {
        if let Some(journal) = &self.journals.journal {
            journal.sweep(|key| self.state.lifecycle.session(key).is_some());
            self.journals.streams_read.retain(|key| journal.stream_of(key).exists());
        }
    }
}
