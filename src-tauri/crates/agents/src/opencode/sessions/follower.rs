//! One OpenCode session in one process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Identity, Process, Reach, Session, SessionKey, TaskId, Time};
use trueidle_system::ProcessTable;

use crate::adapter::{Health, SessionRecords};
use crate::files::{first_line, is_an_id};
use crate::host::Follower;
use crate::notes;
use crate::opencode::records::notes::{Decoder, Mode, Note, Opening};
use crate::opencode::{AGENT, CALL_TAG};
use crate::plugin::BEHIND;
use crate::problem::Problem;
use crate::processes::{Processes, TaggedProcess};
use crate::reader::Reader;
use crate::recap::{Later, Recap, SubagentDetails};
use crate::recorded_process::RecordedProcess;
use crate::sink::Sink;

const LONGEST_OPENING: usize = 16 << 10;
/// The plugin's clock and the system's do not quite agree on when a process started.
const BIRTH_TIME_ERROR: Duration = Duration::from_secs(2);

pub struct OpenCodeSession {
    pub path: PathBuf,
    pub process: Process,
    pub opening: Opening,
    pub decoder: Decoder,
    /// The plugin has notes that it could not write yet.
    has_unwritten_notes: bool,
    reader: Reader,
}

/// The first line of a session's notes.
pub fn opening_of(path: &Path) -> Option<Opening> {
    path.extension().filter(|kind| *kind == "jsonl")?;
    let line = first_line(path, LONGEST_OPENING)?;
    Opening::of(&line).filter(|opening| is_an_id(opening.session.as_str()))
}

impl OpenCodeSession {
    /// `None` unless the process that writes the file is proved to be running.
    pub fn of(path: &Path, table: &dyn ProcessTable) -> Option<Self> {
        table.find(notes::pid_of(path)?).ok()??;
        let opening = opening_of(path)?;
        let writer = RecordedProcess {
            pid: opening.pid,
            ticks: opening.ticks,
            boot: opening.boot.as_deref(),
            namespace: opening.namespace,
            started: Time::default()..=opening.born + BIRTH_TIME_ERROR,
            program: Some("opencode"),
        };
        let agent = writer.find(table).ok()??;
        Some(Self {
            path: path.into(),
            process: agent.id,
            opening,
            decoder: Decoder::default(),
            has_unwritten_notes: false,
            reader: Reader::default(),
        })
    }

    /// The person may leave a session and come back to it, so the key holds the time of its
    /// opening.
    pub fn key(&self) -> SessionKey {
        let Opening { session, since, .. } = &self.opening;
        format!(
            "{}-{session}-{:x}",
            SessionKey::from(self.process),
            since.as_millis()
        )
        .into()
    }

    /// A call stays open for as long as anything holds its output, even once its shell has gone.
    pub fn waits_for(&self, command: &TaggedProcess) -> bool {
        self.process.start <= command.entry.id.start
            && command
                .conversation
                .as_deref()
                .is_some_and(|id| self.has_had(id))
            && command
                .tag(CALL_TAG)
                .is_some_and(|call| self.decoder.open_calls.contains(call))
    }
}

impl Follower for OpenCodeSession {
    fn process(&self) -> Option<Process> {
        Some(self.process)
    }

    fn introduce(&mut self, sink: &mut Sink) {
        let Opening {
            since,
            mode,
            session,
            cwd,
            socket,
            ..
        } = self.opening.clone();
        let identity = Identity {
            agent: AGENT,
            pid: Some(self.process.pid),
            started_at: since,
            reach: Reach::Local(self.process),
            headless: mode == Mode::Headless,
            shared: mode == Mode::Server,
            takes_requests: socket.is_some(),
            ..Identity::default()
        };
        sink.identify(identity, session, cwd);
        self.read(sink);
    }

    fn read(&mut self, sink: &mut Sink) {
        self.has_unwritten_notes = self.path.with_added_extension(BEHIND).exists();
        self.reader
            .apply_lines(&self.path, sink, |line| self.decoder.decode(line));
        // With the plugin uninstalled, nothing more will be heard of the session.
        self.decoder.was_left |= matches!(self.path.try_exists(), Ok(false));
    }

    fn is_concerned_by(&self, path: &Path) -> bool {
        path == self.path || path == self.path.with_added_extension(BEHIND)
    }

    fn has_had(&self, conversation: &str) -> bool {
        self.opening.session.as_str() == conversation
    }

    fn has_left_in_order(&self) -> bool {
        self.decoder.is_disposed || self.decoder.was_left
    }

    fn health(&self) -> Health {
        let problem = if self.has_unwritten_notes {
            let path = self.path.display();
            let found = format!(
                "OpenCode's plugin cannot write {path}, so that session is out of date. It keeps trying."
            );
            Some(Problem::WithRemedy {
                found,
                remedy: "Make room there.",
            })
        } else {
            self.reader.problem(&self.path)
        };
        Health {
            problems: Vec::from_iter(problem),
            unknowns: self.decoder.unknowns.clone(),
        }
    }

    /// A running command is only ever ended by OpenCode. After a signal, its call hangs until it
    /// times out.
    fn commands(&self, _processes: &Processes) -> Vec<Process> {
        Vec::new()
    }
}

impl SessionRecords for OpenCodeSession {
    fn saved_files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn version(&self) -> Option<String> {
        self.opening.version.clone()
    }

    fn recap(&self, _session: &Session, since: Time) -> Option<Later<Recap>> {
        let path = self.path.clone();
        Some(Box::new(move || {
            let mut recap = Recap::default();
            let mut decoder = Decoder::default();
            let has_failed =
                |line: &[u8], _call: &str| Note::of(line).is_ok_and(|note| note.failed);
            recap.count(
                &path,
                since,
                |line| decoder.decode(line).unwrap_or_default(),
                has_failed,
            )?;
            Ok(recap)
        }))
    }

    fn subagent_details(&self, subagent: &TaskId) -> Option<Later<SubagentDetails>> {
        let path = self.path.clone();
        let id = subagent.clone();
        Some(Box::new(move || {
            let prompt_in = |line: &[u8]| {
                Note::of(line)
                    .ok()
                    .filter(|note| note.id == id.as_str())?
                    .errand
            };
            let is_its_text = |note: &Note| note.says == "said" && note.by.as_ref() == Some(&id);
            SubagentDetails::read(&path, prompt_in, |line| {
                Note::of(line).ok().filter(is_its_text)?.text
            })
        }))
    }
}
