//! One Qwen session: a process, and the conversations that it has had.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{
    Agent, Event, Identity, Process, Reach, SessionId, SessionKey, TaskId, TaskKind, Time,
};
use trueidle_system::files::entries;

use super::conversation::Conversation;
use super::crons::DurableCrons;
use super::discovery::Found;
use super::prompts::Prompts;
use super::statuses::Version;
use crate::adapter::World;
use crate::files::modified;
use crate::notes;
use crate::processes::process_of;
use crate::qwen::LONGEST_LAG;
use crate::qwen::layout::{self, Project};
use crate::qwen::transcript::Decoder;
use crate::reader::{Problem, Sink};

/// A cron outlives a `/clear`, and tasks' files are named after the conversation that began them.
const MOST_CONVERSATIONS: usize = 8;

pub(super) struct Follower {
    pub process: Process,
    pub process_started_at: Time,
    pub project: Project,
    pub registration: Option<PathBuf>,
    pub is_shared: bool,
    pub version: Option<String>,
    /// The present one is the last.
    pub conversations: Vec<Conversation>,
    /// The status files as they were last read.
    pub statuses: BTreeMap<PathBuf, Version>,
    /// The shells and monitors whose processes have not been seen to go.
    pub running: BTreeSet<TaskId>,
    pub crons: DurableCrons,
    pub prompts: Prompts,
    pub has_ended: bool,
    pub needs_probe: bool,
    pub may_have_leftovers: bool,
    /// The processes whose exits may show which is a monitor's.
    pub undecided: Vec<Process>,
    lacks_files: bool,
}

impl Follower {
    pub fn new(found: &Found, notes: PathBuf) -> Self {
        let mut follower = Self {
            process: process_of(found.agent.id),
            process_started_at: found.agent.started_at.into(),
            project: found.project.clone(),
            registration: None,
            is_shared: false,
            version: None,
            conversations: Vec::new(),
            statuses: BTreeMap::new(),
            running: BTreeSet::new(),
            crons: DurableCrons::default(),
            prompts: Prompts::noted_in(notes),
            has_ended: false,
            needs_probe: false,
            may_have_leftovers: false,
            undecided: Vec::new(),
            lacks_files: false,
        };
        follower.cleared_conversations(found).into_iter().for_each(|id| follower.open(id));
        follower
    }

    /// Nothing names them. They are those that were written between its start and its latest `/clear`, and have
    /// lost their markers.
    fn cleared_conversations(&self, found: &Found) -> Vec<SessionId> {
        let Some(cleared_at) = modified(&self.project.marker(&found.id)).filter(|at| *at > found.started_at)
        else {
            return Vec::new();
        };
        let cleared = |path: PathBuf| {
            let id = SessionId::from(layout::between("", &path, ".jsonl")?);
            let at =
                modified(&path).filter(|at| (found.started_at..=cleared_at + LONGEST_LAG).contains(at))?;
            (!self.project.marker(&id).exists()).then_some((at, id))
        };
        entries(&self.project.chats())
            .filter_map(cleared)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(_, id)| id)
            .collect()
    }

    fn open(&mut self, id: SessionId) {
        let known = self
            .conversations
            .iter()
            .position(|it| it.id == id)
            .map(|place| self.conversations.remove(place));
        self.conversations.drain(..self.conversations.len().saturating_sub(MOST_CONVERSATIONS));
        self.conversations
            .push(known.unwrap_or_else(|| Conversation::new(id, &self.project, self.process_started_at)));
    }

    /// Returns whether it has another conversation now.
    pub fn identify(&mut self, found: &Found, sink: &mut Sink) -> bool {
        let (path, entry) = found.registration.as_ref().map(|(path, entry)| (path.clone(), entry)).unzip();
        self.is_shared = path
            .as_ref()
            .is_some_and(|path| layout::between("", path, ".json").is_some_and(|it| it.contains('-')));
        (self.registration, self.version) = (path, entry.and_then(|entry| entry.qwen_version.clone()));
        let has_a_person = entry.is_some_and(|entry| entry.kind.as_deref().is_none_or(|kind| kind == "tui"));
        self.lacks_files = has_a_person && !self.project.chats().exists();
        let identity = Identity {
            agent: Agent::QwenCode,
            pid: Some(self.process.pid),
            started_at: found.started_at,
            reach: Reach::Local(self.process),
            headless: !has_a_person,
            shared: self.is_shared,
            cannot_be_asked: self.is_shared,
            ..Identity::default()
        };
        sink.record(Event::Identified(identity), found.started_at);
        sink.record(
            Event::ConversationNamed { id: found.id.clone(), cwd: Some(found.cwd.clone()) },
            found.started_at,
        );
        let is_new = self.conversations.last().is_none_or(|last| last.id != found.id);
        if is_new {
            self.project = found.project.clone();
            self.open(found.id.clone());
        }
        is_new
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        let project = &self.project;
        let own =
            self.conversations.iter().flat_map(|it| [project.shells(&it.id), project.subagents(&it.id)]);
        let with_parents = |folder: PathBuf| {
            folder
                .ancestors()
                .take_while(|it| it.starts_with(&project.base))
                .map(Path::to_owned)
                .collect::<Vec<_>>()
        };
        own.chain([project.chats()]).flat_map(with_parents).collect()
    }

    /// Shells' output is written beside their statuses, and may be written all the time.
    pub fn is_concerned_by(&self, path: &Path) -> bool {
        let (project, folder) = (&self.project, path.parent().unwrap_or(path));
        let is_of = |it: &Conversation| {
            path == project.transcript(&it.id)
                || folder == project.subagents(&it.id)
                || (folder == project.shells(&it.id) && path.extension().is_some_and(|it| it == "status"))
        };
        self.conversations.iter().any(is_of)
            || [&project.crons(), &project.crons_lock(), &self.prompts.path].iter().any(|it| *it == path)
    }

    pub fn read(&mut self, key: &SessionKey, world: &mut dyn World) {
        let mut sink = world.sink(key);
        let Self { conversations, project, needs_probe, may_have_leftovers, running, undecided, .. } = self;
        let present = conversations.len().saturating_sub(1);
        for (place, conversation) in conversations.iter_mut().enumerate() {
            conversation.read(project, &mut sink, |event| {
                match event {
                    Event::TaskStarted(facts) if facts.kind == TaskKind::Monitor => {
                        *needs_probe |= running.insert(facts.id.clone());
                    }
                    Event::TaskEnded { .. } | Event::CallClosed { .. } => {
                        *needs_probe |= !undecided.is_empty()
                    }
                    _ => {}
                }
                *may_have_leftovers |= matches!(event, Event::TurnEnded(_) | Event::TaskEnded { .. });
            });
            if place < present {
                conversation.give_up_turn(&mut sink);
            }
        }
        self.read_prompts(&mut sink);
        if !sink.is_behind() {
            self.read_statuses(key, world);
            self.list_durable_crons(&mut world.sink(key));
        }
    }

    /// Only an orderly exit takes its entry out of the registry.
    pub fn end(&mut self, sink: &mut Sink) {
        if self.registration.as_ref().is_some_and(|path| !path.exists()) {
            sink.observe(Event::ExitBegan);
        }
        (self.has_ended, self.may_have_leftovers) = (true, true);
    }

    /// Whether its process has registered another session by now.
    pub fn has_a_neighbour(&self) -> bool {
        let Some((own, registry)) = self.registration.as_ref().and_then(|own| Some((own, own.parent()?)))
        else {
            return false;
        };
        let is_an_entry = |path: &PathBuf| path != own && path.extension().is_some_and(|it| it == "json");
        entries(registry).filter(is_an_entry).any(|path| notes::pid_of(&path) == Some(self.process.pid))
    }

    pub fn has_had(&self, conversation: &str) -> bool {
        self.conversations.iter().any(|it| it.id.as_str() == conversation)
    }

    pub fn decoders(&self) -> impl Iterator<Item = &Decoder> {
        self.conversations.iter().flat_map(|it| it.transcripts.values()).map(|it| &it.decoder)
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let transcripts = self.conversations.iter().flat_map(|it| it.transcripts.values());
        let lost = (self.lacks_files && !self.project.chats().exists()).then(|| Problem::WithRemedy {
            found: format!("Cannot find the transcript of the Qwen Code session with pid {}.", self.process.pid),
            remedy: "It may be recording none. If its files are elsewhere, name that folder in QWEN_RUNTIME_DIR.",
        });
        transcripts.filter_map(|it| it.reader.problem(&it.path)).chain(self.crons.problem.clone()).chain(lost)
    }
}
