//! Reset, and the command that picks the conversation up again.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use trueidle_agents::{claude, codex};
use trueidle_lifecycle::{Agent, Event, Process, Reach, Session, SessionId, SessionKey, text};
use trueidle_system::family::Family;
use trueidle_system::files::entries;
use trueidle_system::{Entry, Handle, ProcessTable, terminate, terminate_one};

use super::daemon::Halt;
use super::{ActionError, Records, TASK_GRACE, ask_wrapper, unless_any_survive};
use crate::observer::{Hosted, threads_held_by};
use crate::stream::control::Request;
use crate::{Observer, process_of, system_id};

const AGENT_GRACE: Duration = Duration::from_secs(5);

/// A Reset that is ready to be carried out.
#[derive(Debug)]
pub struct Reset {
    pub project: String,
    pub tasks: usize,
    pub resume: Resume,
    pub key: SessionKey,
    /// `None` if only its orphans are left, or it is shared.
    agent: Option<Process>,
    wrapper: Option<PathBuf>,
    halt: Option<Halt>,
    family: Family,
    records: Records,
}

/// How to pick a conversation up again.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Resume {
    pub session: SessionId,
    pub cwd: Option<String>,
    /// A shell command, quoted so that it is safe to paste.
    pub command: String,
}

impl Resume {
    pub(crate) fn of(session: &Session) -> Self {
        // A control character would act on the terminal that prints it.
        let quote = |word: &str| {
            shlex::try_quote(&word.replace(char::is_control, "?")).unwrap_or_default().into_owned()
        };
        let arguments = match session.identity().agent {
            Agent::ClaudeCode => claude::resume_arguments(session.id()),
            Agent::Codex => codex::resume_arguments(session.id()),
        };
        let resume = arguments.map(quote).join(" ");
        let command = match session.cwd() {
            Some(cwd) => format!("cd {} && {resume}", quote(cwd)),
            None => resume,
        };
        Self { session: session.id().clone(), cwd: session.cwd().map(str::to_owned), command }
    }
}

impl Observer {
    pub fn plan_reset(&self, id: &str) -> Result<Reset, ActionError> {
        self.plan_reset_session(self.find_session(id)?.key())
    }

    pub(crate) fn plan_reset_session(&self, key: &SessionKey) -> Result<Reset, ActionError> {
        let session = self.session(key)?;
        let Reach::Local(agent) = session.identity().reach else {
            return Err(ActionError::Refused(
                "Its process is in another container, or cannot be proved to be this machine's.".into(),
            ));
        };
        let table = self.table.list()?;
        let hosted = self.codex.sessions.get(session.key());
        // A host can outlive a thread.
        let is_alive = table.iter().any(|entry| entry.id == system_id(agent))
            && hosted.is_none_or(|hosted| !hosted.has_ended);
        let hosted = hosted.filter(|_| is_alive);
        hosted
            .iter()
            .filter(|hosted| !hosted.is_shared)
            .try_for_each(|hosted| self.require_sole_tenant(hosted))?;
        let tools = if is_alive { self.commands_of(session, agent, &table) } else { Vec::new() };
        let tasks: Vec<_> = session.tasks().filter(|task| !task.leftover).collect();
        Ok(Reset {
            project: text::project_name(session.cwd()),
            tasks: tasks.len(),
            resume: Resume::of(session),
            key: session.key().clone(),
            agent: (is_alive && !session.identity().shared).then_some(agent),
            halt: hosted.filter(|hosted| hosted.is_shared).map(Halt::of_session),
            wrapper: self.wrapper_of(session),
            family: self.family_of(session, &tasks, tools, &table)?,
            records: self.records_of(session),
        })
    }

    /// A host that is not a daemon may still serve several threads, as an editor's does.
    fn require_sole_tenant(&self, hosted: &Hosted) -> Result<(), ActionError> {
        let own: Vec<_> = hosted.turns().into_iter().map(|(thread, _)| thread).collect();
        let open = self.table.details(system_id(hosted.host), &[])?.unwrap_or_default().writes;
        let locks: Vec<_> = entries(&codex::layout::locks_folder(&hosted.root)).collect();
        let held = threads_held_by(&self.table, system_id(hosted.host), &open, &locks);
        if held.contains(&hosted.id) && held.iter().all(|thread| own.contains(thread)) {
            return Ok(());
        }
        Err(ActionError::Refused(
            "Its process serves other Codex threads too. Use Stop all, and interrupt the turn in Codex."
                .into(),
        ))
    }

    /// Foreground commands, and tasks that Stop could not tell apart, go too. The agent's helpers stay.
    fn commands_of(&self, session: &Session, agent: Process, table: &[Entry]) -> Vec<Process> {
        let children = table.iter().filter(|entry| entry.parent == agent.pid);
        match session.identity().agent {
            Agent::ClaudeCode => self
                .inspect_all(children)
                .0
                .iter()
                .filter(|child| child.is_tool())
                .map(|child| child.process)
                .collect(),
            Agent::Codex => {
                let is_its = |child: &&Entry| {
                    self.codex_tags(child).is_some_and(|tags| tags.session == session.id().as_str())
                };
                children.filter(is_its).map(|child| process_of(child.id)).collect()
            }
        }
    }
}

impl Reset {
    /// Its process serves other sessions too, so only its work is ended.
    pub fn spares_the_host(&self) -> bool {
        self.halt.is_some()
    }

    /// Returns once the session's work, and its agent unless that is shared, are gone.
    pub async fn carry_out(self) -> Result<Resume, ActionError> {
        // A session that lives on must be able to alert again.
        self.records.record(if self.spares_the_host() {
            Event::StopRequested(None)
        } else {
            Event::ResetRequested
        });
        self.records.log_targets("Reset", &self.family);
        let halted = match self.halt {
            Some(halt) => halt.carry_out().await.map_err(ActionError::Refused),
            None => Ok(()),
        };
        let mut survivors = Vec::new();
        if let Some(agent) = self.agent {
            // Asked through its wrapper, the agent exits in a way that its host takes for a normal end.
            if let (Some(handle), Ok(())) =
                (Handle::pin(system_id(agent))?, ask_wrapper(self.wrapper, Request::Reset).await)
            {
                _ = tokio::time::timeout(AGENT_GRACE, handle.exited()).await;
            }
            survivors = terminate_one(system_id(agent), AGENT_GRACE).await?;
        }
        survivors.extend(terminate(self.family, TASK_GRACE).await?);
        let result = halted.and(unless_any_survive(&survivors)).map(|()| self.resume);
        self.records.log_outcome("Reset", &result);
        result
    }
}
