//! What is really going on, as the steps have made it.

use std::collections::BTreeSet;

use trueidle_harness::agent::Pane;
use trueidle_harness::other_agents::Agent;
use trueidle_harness::processes::Process;

use super::script::Script;
use super::step::Setup;
use crate::accident::Accident;
use crate::job::{Command, Run, Shape};

pub struct Truth {
    pub setup: Setup,
    pub sessions: Vec<Session>,
    pub tasks: Vec<Task>,
    pub bystanders: Vec<Process>,
    pub is_watched: bool,
    pub clock_is_off: bool,
    pub accident: Option<Accident>,
    /// The conversations that two processes have had open at once.
    pub shared: BTreeSet<String>,
}

pub struct Session {
    pub agent: Agent,
    pub pane: Pane,
    pub script: Script,
    /// The innermost of the agent's processes.
    pub host: Process,
    /// These two are as TrueIdle last listed them.
    pub conversation: String,
    pub key: String,
    pub is_running: bool,
    /// Something has been said in it, so that it can be resumed.
    pub is_saved: bool,
    pub turn: Option<OpenTurn>,
    /// How many of its tasks' ends the model must hear of.
    pub ends: usize,
    /// It may not have heard of them all.
    pub has_news: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OpenTurn {
    Thinking,
    Asking,
    Foreground { task: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Shell,
    Detached,
    Monitor,
    Foreground,
    Subagent,
    Schedule,
}

pub struct Task {
    pub session: usize,
    pub kind: Kind,
    /// Twins from one reply share it.
    pub description: String,
    /// The agent's id for it, if the model can stop it by that.
    pub id: Option<String>,
    /// It stays so if it outlives its agent.
    pub is_running: bool,
    pub job: Option<Job>,
}

pub struct Job {
    pub command: Command,
    pub run: Run,
    pub has_a_twin: bool,
    /// What its Stop must end. Some of it can outlive the task.
    pub body: Vec<Process>,
    /// What its Stop must spare.
    pub daemon: Vec<Process>,
}

impl Job {
    /// Others may be working in it, so TrueIdle must refuse to stop it.
    pub fn daemon_holds_a_terminal(&self) -> bool {
        self.command.shape == Shape::Tmux
    }
}

impl Task {
    pub fn has_a_leftover(&self) -> bool {
        let has_processes = |job: &Job| !job.body.is_empty() || !job.daemon.is_empty();
        !self.is_running && self.job.as_ref().is_some_and(has_processes)
    }

    pub fn has_a_twin(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.has_a_twin)
    }
}

impl Truth {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            sessions: Vec::new(),
            tasks: Vec::new(),
            bystanders: Vec::new(),
            is_watched: false,
            clock_is_off: false,
            accident: None,
            shared: BTreeSet::new(),
        }
    }

    pub fn running_sessions(&self) -> impl Iterator<Item = (usize, &Session)> {
        let all = self.sessions.iter().enumerate();
        all.filter(|(_, session)| session.is_running)
    }

    /// Those that run in the background.
    pub fn tasks_of(&self, session: usize) -> Vec<usize> {
        let is_its = |index: &usize| {
            let task = &self.tasks[*index];
            task.session == session && task.is_running && task.kind != Kind::Foreground
        };
        (0..self.tasks.len()).filter(is_its).collect()
    }

    pub fn has(&self, session: usize, kind: Kind) -> bool {
        let tasks = self.tasks_of(session);
        tasks.iter().any(|task| self.tasks[*task].kind == kind)
    }

    pub fn is_busy(&self, session: usize) -> bool {
        self.sessions[session].turn.is_some() || !self.tasks_of(session).is_empty()
    }

    pub fn has_the_plugin(&self, agent: Agent) -> bool {
        agent == Agent::OpenCode || (agent == Agent::Qwen && self.setup.qwen_has_the_plugin)
    }

    /// An Interrupt would end OpenCode's subagents too.
    pub fn can_be_interrupted(&self, session: usize) -> bool {
        let it = &self.sessions[session];
        it.agent == Agent::OpenCode && it.turn.is_some() && !self.has(session, Kind::Subagent)
    }

    pub fn can_be_stopped(&self, task: usize) -> bool {
        let it = &self.tasks[task];
        it.kind != Kind::Subagent || self.sessions[it.session].agent == Agent::OpenCode
    }

    /// Every process that no step has ended.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let jobs = self.tasks.iter().flat_map(|task| &task.job);
        jobs.flat_map(|job| job.body.iter().chain(&job.daemon))
            .chain(self.running_sessions().map(|(_, session)| &session.host))
            .chain(&self.bystanders)
    }
}
