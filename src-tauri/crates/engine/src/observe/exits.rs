//! What ends a session or a task from outside its agent's files: the exit of a process, and the
//! journal of a stream.

use std::collections::BTreeSet;
use std::path::Path;

use trueidle_agents::processes::is_alive;
use trueidle_agents::{Change, live_agent};
use trueidle_lifecycle::{
    Event, Leader, Process, Session, SessionEvent, SessionKey, Task, TaskEvent, Time,
};

use super::sessions::Sessions;
use crate::store::journal::Journal;

impl Sessions {
    /// The processes whose exits must be reported.
    pub fn processes(&self) -> BTreeSet<Process> {
        let mut processes: BTreeSet<_> = self
            .adapters
            .iter()
            .flat_map(|adapter| adapter.awaited_exits())
            .collect();
        for session in self.state.lifecycle.sessions() {
            processes.extend(
                live_agent(session)
                    .into_iter()
                    .chain(session.stream_writer())
                    .chain(session.helper()),
            );
            for task in session.tasks() {
                processes.extend(&task.survivors);
                if let Leader::Found(leader) = task.leader {
                    processes.insert(leader);
                }
            }
        }
        processes
    }

    /// Takes in the exit of one of [`Self::processes`].
    pub fn process_exited(&mut self, process: Process, now: Time) {
        self.tell_adapters(Change::Exit(process), now);
        let is_of = |task: &Task| {
            task.leader == Leader::Found(process) || task.survivors.contains(&process)
        };
        for key in self.keys_of(|session| session.tasks().any(is_of)) {
            // A Stop is noted before its signal, and holds the row until the whole task has gone.
            self.read_journal(&key, now);
            self.sink(&key, now)
                .observe(Event::Task(TaskEvent::ProcessExited(process)));
        }
        for key in self.keys_of(|session| session.helper() == Some(process)) {
            self.sink(&key, now)
                .observe(Event::Session(SessionEvent::HelperExited(process)));
        }
        for key in self.keys_of(|session| session.stream_writer() == Some(process)) {
            self.read_journal(&key, now);
            self.stream_ended(&key, now);
        }
        let mut keys = BTreeSet::from([SessionKey::from(process)]);
        keys.extend(self.keys_of(|session| live_agent(session) == Some(process)));
        for key in keys {
            self.read_journal(&key, now);
            match self
                .state
                .lifecycle
                .session(&key)
                .map(Session::stream_writer)
            {
                // The agent's last frames may still be on their way through the wrapper.
                Some(Some(_)) => self
                    .sink(&key, now)
                    .observe(Event::Session(SessionEvent::ExitBegan)),
                Some(None) => self.agent_exited(&key, now),
                None => {}
            }
        }
    }

    pub(super) fn notice_exits(&mut self, now: Time) {
        for process in self.processes() {
            if is_alive(&*self.table, process) == Some(false) {
                self.process_exited(process, now);
            }
        }
    }

    /// An agent that outlives its stream is followed through its files from here on.
    pub(super) fn stream_ended(&mut self, key: &SessionKey, now: Time) {
        let lives_on = self
            .adapters
            .iter()
            .any(|adapter| adapter.records_of(key).is_some())
            && key
                .process()
                .is_some_and(|agent| is_alive(&*self.table, agent) != Some(false));
        if lives_on {
            self.sink(key, now)
                .observe(Event::Session(SessionEvent::StreamLost));
        } else {
            self.agent_exited(key, now);
        }
    }

    fn agent_exited(&mut self, key: &SessionKey, now: Time) {
        // The exit is judged by all that it wrote, and its files have stopped growing.
        let budget = std::mem::replace(&mut self.state.budget, u64::MAX);
        self.tell_adapters(Change::AgentExited(key), now);
        self.state.budget = budget;
        self.sink(key, now)
            .observe(Event::Session(SessionEvent::Exited));
    }

    pub(super) fn journal_changed(&mut self, path: &Path, now: Time) {
        let is_the_note = self
            .journal()
            .and_then(Journal::writers_note)
            .is_some_and(|note| note == path);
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
        let Some(journal) = self.journal() else {
            return;
        };
        let listed = journal
            .files()
            .into_iter()
            .filter_map(|path| journal.key_of(&path));
        let keys: BTreeSet<_> = listed
            .chain(self.journals.readers.keys().cloned())
            .collect();
        for key in &keys {
            self.read_journal(key, now);
        }
    }

    pub(super) fn read_journal(&mut self, key: &SessionKey, now: Time) {
        let Some(stream) = self.journal().map(|journal| journal.stream_of(key)) else {
            return;
        };
        let has_stream = stream.exists();
        if self.state.lifecycle.session(key).is_none() {
            let is_live = || {
                key.process()
                    .is_some_and(|process| is_alive(&*self.table, process) != Some(false))
            };
            let written = || {
                stream
                    .metadata()
                    .and_then(|file| file.modified())
                    .map_or(now, Time::from)
            };
            // A run may be over by the time we hear of it. Its files then outlast our memory of it.
            let is_news =
                || !self.journals.streams_read.contains(key) && written() > self.state.started_at;
            if !has_stream || !(is_live() || is_news()) {
                return;
            }
            if self.state.is_starting {
                self.state.mark_past(key);
            }
        }
        self.journals
            .read(key, &mut self.state.sink(key, &*self.table, now));
        if !has_stream
            && self
                .state
                .lifecycle
                .session(key)
                .and_then(Session::stream_writer)
                .is_some()
        {
            self.stream_ended(key, now);
        }
    }

    pub(super) fn sweep_journal(&mut self) {
        if let Some(journal) = &self.journals.journal {
            journal.sweep(|key| self.state.lifecycle.session(key).is_some());
            self.journals
                .streams_read
                .retain(|key| journal.stream_of(key).exists());
        }
    }

    fn keys_of(&self, pick: impl Fn(&Session) -> bool) -> Vec<SessionKey> {
        self.state
            .lifecycle
            .sessions()
            .filter(|session| pick(session))
            .map(Session::key)
            .cloned()
            .collect()
    }
}
