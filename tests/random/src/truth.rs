//! What is really going on, as the steps have made it and the process table confirms.

use std::collections::BTreeSet;
use std::sync::Arc;

use trueidle_harness::processes::Process;

use crate::accident::Accident;
use crate::job::{Command, Run, Shape};
use crate::script::{Line, Script};
use crate::step::{Agent, Setup};
use crate::terminal::Terminal;

pub struct Truth {
    pub setup: Setup,
    pub sessions: Vec<Session>,
    pub jobs: Vec<Job>,
    pub subagents: Vec<Subagent>,
    /// The person's own processes, and the agents' helpers.
    pub bystanders: Vec<Process>,
    pub is_watched: bool,
    pub accident: Option<Accident>,
    pub script: Arc<Script>,
    /// The conversations that two processes have had open at once.
    pub shared: BTreeSet<String>,
}

pub struct Session {
    pub agent: Agent,
    pub conversation: String,
    /// Something has been said in it, so that it can be resumed.
    pub is_saved: bool,
    pub host: Process,
    /// The person types in the last.
    pub terminals: Vec<Terminal>,
    pub life: Life,
    pub turn: Option<OpenTurn>,
    /// As the agent last listed them.
    pub schedules: Vec<Schedule>,
    /// The prompts of those that the person has stopped, here or before it was resumed.
    pub deleted: Vec<String>,
    /// News for the model, which Claude Code keeps back while a turn is open.
    pub news: Vec<News>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Running,
    Killed,
    /// The agent left in good order.
    Left,
}

#[derive(Clone, Copy)]
pub enum OpenTurn {
    Thinking(Line),
    /// The line follows the person's answer.
    Asking(Line),
    Foreground {
        job: usize,
        reply: Line,
    },
}

#[derive(Debug)]
pub enum News {
    EndOfJob(usize),
    Tick {
        job: usize,
        times_heard_before: usize,
    },
    EndOfSubagent(usize),
}

pub struct Schedule {
    pub id: String,
    pub prompt: String,
}

/// Work with processes of its own.
pub struct Job {
    pub session: usize,
    /// The subagent that started it.
    pub subagent: Option<usize>,
    pub role: Role,
    pub command: Command,
    pub run: Run,
    /// The agent's id for it.
    pub id: String,
    /// The job's agent lives, and has not seen it end.
    pub is_task: bool,
    /// What its Stop must end, with the leader first. Some of it can outlive the task.
    pub body: Vec<Process>,
    /// What its Stop must spare.
    pub daemon: Vec<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Shell,
    Monitor,
    Foreground,
}

impl Session {
    pub fn is_asking(&self) -> bool {
        matches!(self.turn, Some(OpenTurn::Asking(_)))
    }

    /// A subagent has reported, and its report waits behind a foreground command.
    pub fn keeps_a_report_waiting(&self) -> bool {
        let is_a_report = |news: &News| matches!(news, News::EndOfSubagent(_));
        matches!(self.turn, Some(OpenTurn::Foreground { .. })) && self.news.iter().any(is_a_report)
    }
}

impl Job {
    pub fn is_background_task(&self) -> bool {
        self.is_task && self.role != Role::Foreground
    }

    /// Its task is over, and some of its body runs on.
    pub fn has_left_remains(&self) -> bool {
        !self.is_task && !self.body.is_empty()
    }

    /// The script itself still runs, and can be told to end.
    pub fn takes_orders(&self) -> bool {
        self.body
            .iter()
            .any(|process| process.command.ends_with(&format!(" {}", self.run.token)))
    }

    /// Others may be working in it, so TrueIdle must refuse to stop it.
    pub fn daemon_holds_a_terminal(&self) -> bool {
        self.command.shape == Shape::Tmux
    }
}

/// Work inside the agent's own process.
pub struct Subagent {
    pub session: usize,
    pub kind: SubagentKind,
    pub is_running: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum SubagentKind {
    /// Each runs until the model gives this report.
    Subagent(Line),
    Workflow(Line),
    McpCall,
}

impl Subagent {
    /// Of its row.
    pub fn kind_and_description(&self, index: usize) -> (&'static str, String) {
        match self.kind {
            SubagentKind::Subagent(_) => ("subagent", subagent_name(index)),
            SubagentKind::Workflow(_) => ("workflow", subagent_name(index)),
            SubagentKind::McpCall => ("other", "depot/export".to_owned()),
        }
    }

    pub fn report(&self) -> Option<Line> {
        match self.kind {
            SubagentKind::Subagent(line) | SubagentKind::Workflow(line) => Some(line),
            SubagentKind::McpCall => None,
        }
    }
}

pub fn subagent_name(subagent: usize) -> String {
    format!("subagent_{subagent}")
}

impl Truth {
    pub fn new(setup: Setup, script: Arc<Script>) -> Self {
        let (sessions, jobs, subagents, bystanders) = Default::default();
        Self {
            setup,
            sessions,
            jobs,
            subagents,
            bystanders,
            is_watched: false,
            accident: None,
            script,
            shared: BTreeSet::new(),
        }
    }

    pub fn running_sessions(&self) -> impl Iterator<Item = (usize, &Session)> {
        self.sessions
            .iter()
            .enumerate()
            .filter(|(_, session)| session.life == Life::Running)
    }

    pub fn tasks_of(&self, session: usize) -> impl Iterator<Item = (usize, &Job)> {
        self.jobs
            .iter()
            .enumerate()
            .filter(move |(_, job)| job.session == session && job.is_task)
    }

    pub fn subagents_of(&self, session: usize) -> impl Iterator<Item = (usize, &Subagent)> {
        self.subagents
            .iter()
            .enumerate()
            .filter(move |(_, subagent)| subagent.session == session && subagent.is_running)
    }

    /// Nothing that its commands start can outlive them.
    pub fn is_sandboxed(&self, session: usize) -> bool {
        self.setup.codex_is_sandboxed && self.sessions[session].agent != Agent::Claude
    }

    pub fn has_module(&self, session: usize) -> bool {
        self.setup.has_the_plugin && self.sessions[session].agent == Agent::Claude
    }

    /// To end its turn, or work inside its process.
    pub fn can_be_asked(&self, session: usize) -> bool {
        self.has_module(session) || self.sessions[session].agent == Agent::CodexInDaemon
    }

    /// An exit now would cut something short.
    pub fn is_at_work(&self, session: usize) -> bool {
        self.sessions[session].turn.is_some()
            || self.tasks_of(session).count() + self.subagents_of(session).count() > 0
    }

    pub fn is_busy(&self, session: usize) -> bool {
        self.is_at_work(session) || !self.sessions[session].schedules.is_empty()
    }

    /// Nothing in a monitor's processes names its task, so only its command and its start can.
    pub fn may_be_mistaken(&self, job: usize) -> bool {
        let it = &self.jobs[job];
        let is_twin = |(other, twin): (usize, &Job)| {
            other != job && twin.command == it.command && twin.role == it.role
        };
        it.role == Role::Monitor
            && it.is_task
            && !self.has_module(it.session)
            && self.tasks_of(it.session).any(is_twin)
    }

    /// Every process that no step has ended.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let hosts = self.running_sessions().map(|(_, session)| &session.host);
        self.jobs
            .iter()
            .flat_map(|job| job.body.iter().chain(&job.daemon))
            .chain(hosts)
            .chain(&self.bystanders)
    }
}
