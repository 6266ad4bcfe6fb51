//! The files of one Copilot session.

use std::collections::BTreeSet;
use std::io;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use trueidle_lifecycle::{
    Event, Identity, Process, Reach, Session, SessionEvent, SessionId, TaskFacts, TaskId, Time,
};
use trueidle_system::files::{open_regular, read_small};

use crate::adapter::{Health, SessionRecords};
use crate::copilot::layout::{OpenSession, Workspace};
use crate::copilot::records::authorship::Authorship;
use crate::copilot::records::events::{self, Decoder};
use crate::copilot::records::rows;
use crate::copilot::sessions::notices::{expect_notices, give_up_on_notices};
use crate::copilot::{AGENT, layout};
use crate::files::modified;
use crate::formats::decode_all;
use crate::host::Follower;
use crate::host::matching::{Case, Claim, Suspect, Trust};
use crate::problem::Problem;
use crate::processes::{Processes, TaggedProcess, lacks_a_leader};
use crate::reader::Reader;
use crate::recap::{Later, Recap, SubagentDetails};
use crate::sink::Sink;

/// A session's first record can be dated a little after its lock.
const FIRST_RECORD_TAKES: Duration = Duration::from_secs(1);

pub struct CopilotSession {
    pub id: SessionId,
    pub folder: PathBuf,
    pub process: Process,
    /// The session's lock file, once it has one.
    pub hold: Option<PathBuf>,
    pub decoder: Decoder,
    /// Copilot's own word on the session, which a headless one lacks.
    pub report: Option<OpenSession>,
    /// The session's process has had another session, whose calls are not known here.
    pub has_shared_its_process: bool,
    loaded_by: Time,
    is_headless: bool,
    reader: Reader,
    /// When the workspace file was written, and its size, as of the last read.
    workspace_read: Option<(SystemTime, u64)>,
    workspace_problem: Option<Problem>,
}

pub fn read_workspace(folder: &Path) -> io::Result<Workspace> {
    let (bytes, _) = read_small(&folder.join(layout::WORKSPACE))?;
    // The parser's message quotes the file.
    serde_saphyr::from_slice(&bytes)
        .map_err(|_| io::Error::other("it is not the YAML that Copilot writes"))
}

fn latest_shutdown(folder: &Path, before: Time) -> Option<Time> {
    let (events, _) = open_regular(&folder.join(layout::EVENTS)).ok()?;
    let mut latest = None;
    // The read that follows reports a failure.
    _ = decode_all(events, |line| {
        latest = latest.max(rows::time_of_shutdown(line).filter(|at| *at < before));
        true
    });
    latest
}

impl CopilotSession {
    pub fn new(
        folder: &Path,
        process: Process,
        started_at: Time,
        loaded_by: Time,
        is_headless: bool,
    ) -> Self {
        let held_since = modified(&layout::hold_of(folder, process.pid)).unwrap_or(loaded_by);
        // The process may have had the session before, and closed it.
        let closed_at = latest_shutdown(folder, held_since.min(loaded_by));
        let load = started_at.max(closed_at.unwrap_or_default())..=loaded_by + FIRST_RECORD_TAKES;
        Self {
            id: layout::id_of(folder),
            folder: folder.to_owned(),
            process,
            hold: None,
            decoder: Decoder::with(Authorship::of_a_load_in(load)),
            report: None,
            has_shared_its_process: false,
            loaded_by,
            is_headless,
            reader: Reader::default(),
            workspace_read: None,
            workspace_problem: None,
        }
    }

    fn events_file(&self) -> PathBuf {
        self.folder.join(layout::EVENTS)
    }

    fn read_workspace(&mut self, sink: &mut Sink) {
        let path = self.folder.join(layout::WORKSPACE);
        let version = path
            .metadata()
            .ok()
            .and_then(|file| Some((file.modified().ok()?, file.len())));
        if std::mem::replace(&mut self.workspace_read, version) == version {
            return;
        }
        let workspace = read_workspace(&self.folder);
        let error = workspace
            .as_ref()
            .err()
            .filter(|error| error.kind() != ErrorKind::NotFound);
        self.workspace_problem = error.map(|error| Problem::unreadable(&path, error));
        let Workspace { cwd, name, .. } = workspace.unwrap_or_default();
        sink.observe(Event::Session(SessionEvent::ConversationNamed {
            id: self.id.clone(),
            cwd,
        }));
        if let Some(name) = name {
            sink.observe(Event::Session(SessionEvent::Titled(name)));
        }
    }

    fn unmatched_shells<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a TaskFacts> {
        let is_unmatched = |facts: &&TaskFacts| {
            session
                .task(&facts.id)
                .is_some_and(|task| task.is_live() && lacks_a_leader(task))
        };
        self.decoder
            .shells
            .unended
            .iter()
            .map(|shell| &shell.facts)
            .filter(is_unmatched)
    }

    /// The calls of one speaker that have no process yet. `owner` is `None` for the session itself.
    fn claims_of(&self, owner: Option<&TaskId>, session: &Session) -> Vec<Claim> {
        let shells = self
            .unmatched_shells(session)
            .filter(|facts| facts.parent.as_ref() == owner);
        shells
            .map(Claim::of)
            .chain(self.decoder.shells.rivals(owner))
            .collect()
    }

    fn case_of(
        &self,
        owner: Option<&TaskId>,
        session: &Session,
        commands: &[TaggedProcess],
    ) -> Case {
        let mut claims = self.claims_of(owner, session);
        // A command that shows no tag could be any speaker's.
        if commands.iter().any(|command| command.hides_tags) {
            let speakers = self.decoder.subagents.0.keys().map(Some).chain([None]);
            let others = speakers
                .filter(|speaker| *speaker != owner)
                .flat_map(|other| self.claims_of(other, session));
            claims.extend(others.map(|claim| Claim {
                task: None,
                ..claim
            }));
        }
        let tag = self.decoder.tag_of(owner, self.id.as_str());
        let as_suspect = |command: &TaggedProcess| {
            let suspect = Suspect::of(command);
            match (command.conversation.as_deref(), tag) {
                // Every call that its parent has run is among the claims.
                _ if command.hides_tags && !self.has_shared_its_process => Some(Suspect {
                    trust: Trust::ByWords,
                    ..suspect
                }),
                (Some(own), Some(tag)) => (own == tag).then_some(suspect),
                _ => Some(Suspect {
                    trust: Trust::Never,
                    ..suspect
                }),
            }
        };
        Case {
            claims,
            suspects: commands.iter().filter_map(as_suspect).collect(),
        }
    }
}

impl Follower for CopilotSession {
    fn process(&self) -> Option<Process> {
        Some(self.process)
    }

    fn introduce(&mut self, sink: &mut Sink) {
        let identity = Identity {
            agent: AGENT,
            pid: Some(self.process.pid),
            started_at: self.loaded_by,
            reach: Reach::Local(self.process),
            headless: self.is_headless,
            ..Identity::default()
        };
        sink.identify(identity, self.id.clone(), None);
        self.read(sink);
    }

    fn read(&mut self, sink: &mut Sink) {
        self.read_workspace(sink);
        let path = self.events_file();
        let tail = &self.reader.tail;
        if tail.must_start_over(&path) || (!tail.is_unread() && !path.exists()) {
            sink.apply_all(self.decoder.file_was_cut());
        }
        self.reader
            .apply_lines(&path, sink, |line| self.decoder.decode(line));
    }

    fn is_concerned_by(&self, path: &Path) -> bool {
        path.parent() == Some(&self.folder)
            && (path.ends_with(layout::EVENTS) || path.ends_with(layout::WORKSPACE))
    }

    fn has_had(&self, conversation: &str) -> bool {
        self.id.as_str() == conversation
            || self.decoder.subagent_tags().any(|tag| tag == conversation)
    }

    fn has_left_in_order(&self) -> bool {
        self.decoder.has_shut_down || self.hold.as_ref().is_some_and(|hold| !hold.exists())
    }

    fn health(&self) -> Health {
        let problems = self
            .reader
            .problem(&self.events_file())
            .into_iter()
            .chain(self.workspace_problem.clone());
        Health {
            problems: problems.collect(),
            unknowns: self.decoder.unknowns.clone(),
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        vec![self.folder.clone()]
    }

    fn review(&mut self, sink: &mut Sink) {
        let says_it_works = self
            .report
            .map_or(self.is_headless, |report| report.working);
        expect_notices(&mut self.decoder, says_it_works, sink);
        // Two processes with one session share an entry in Copilot's report.
        if let Some(report) = self
            .report
            .filter(|report| !report.working && !self.decoder.authorship.is_shared)
        {
            give_up_on_notices(&self.decoder, report.refreshed_at, sink);
        }
    }

    /// Each subagent's commands carry a tag of its own, so each speaker has a case.
    fn cases(&self, session: &Session, processes: &Processes) -> Vec<Case> {
        let commands = processes.commands_without_a_row(self.process, session);
        let owners: BTreeSet<_> = self
            .unmatched_shells(session)
            .map(|facts| facts.parent.as_ref())
            .collect();
        owners
            .into_iter()
            .map(|owner| self.case_of(owner, session, &commands))
            .collect()
    }
}

impl SessionRecords for CopilotSession {
    fn saved_files(&self) -> Vec<PathBuf> {
        vec![self.events_file()]
    }

    fn version(&self) -> Option<String> {
        self.decoder.version.clone()
    }

    fn recap(&self, _session: &Session, since: Time) -> Option<Later<Recap>> {
        let path = self.events_file();
        Some(Box::new(move || {
            let mut recap = Recap::default();
            let mut decoder = Decoder::default();
            let decode = |line: &[u8]| decoder.decode(line).unwrap_or_default();
            match recap.count(&path, since, decode, events::call_has_failed) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
                // The file is written from the first prompt on.
                _ => Ok(recap),
            }
        }))
    }

    fn subagent_details(&self, subagent: &TaskId) -> Option<Later<SubagentDetails>> {
        let details = self.decoder.subagents.0.get(subagent)?.details.clone();
        Some(Box::new(|| Ok(details)))
    }
}
