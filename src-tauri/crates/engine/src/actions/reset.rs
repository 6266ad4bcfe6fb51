//! Reset, and the command that picks the conversation up again.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueidle_agents::plan::{Ask, Target};
use trueidle_agents::processes::is_alive;
use trueidle_lifecycle::{Agent, Event, Process, Reach, Session, SessionId, SessionKey, text};
use trueidle_system::family::Family;
use trueidle_system::{Handle, ProcessTable, SystemTable, terminate, terminate_one};

use super::{ActionError, Records, TASK_GRACE, ask_agent, ask_wrapper, unless_any_survive};
use crate::handle::on_a_thread;
use crate::stream::control::Request;
use crate::terminal::{Pane, Prompt};
use crate::{Observer, Remote, shell, system_id};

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
    ask: Option<Box<dyn Ask>>,
    family: Family,
    records: Records,
}

/// How to pick a conversation up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Resume {
    pub session: SessionId,
    pub cwd: Option<String>,
    /// A shell command, quoted so that it is safe to paste.
    pub command: String,
}

/// What a Reset leaves to a person who may want the conversation back where it was.
#[doc(hidden)]
#[derive(Debug)]
pub struct WayBack {
    pub resume: Resume,
    place: Option<Place>,
}

#[derive(Debug)]
enum Place {
    Here(Prompt),
    /// That machine remembers the pane.
    There(Remote),
}

impl From<Resume> for WayBack {
    fn from(resume: Resume) -> Self {
        Self { resume, place: None }
    }
}

impl WayBack {
    /// `remote` is `None` if it had no pane.
    pub(crate) fn on_another_machine(resume: Resume, remote: Option<Remote>) -> Self {
        Self { resume, place: remote.map(Place::There) }
    }

    pub(crate) fn is_on_another_machine(&self) -> bool {
        matches!(self.place, Some(Place::There(_)))
    }

    pub fn has_a_pane(&self) -> bool {
        self.place.is_some()
    }

    /// Types the command in the agent's pane. It is refused with a sentence that says why.
    pub async fn take(self) -> Result<(), ActionError> {
        let typed = match self.place {
            Some(Place::There(remote)) => return remote.resume(self.resume.session).await,
            Some(Place::Here(prompt)) => on_a_thread(move || prompt.run(&self.resume.command)).await?,
            None => Err("It ran at no prompt of a tmux pane."),
        };
        typed.map_err(|reason| ActionError::Refused(reason.into()))
    }
}

impl<Table: ProcessTable> Observer<Table> {
    #[doc(hidden)]
    pub fn resume_command(&self, agent: Agent, id: &SessionId, cwd: Option<&str>) -> Option<String> {
        let system = self.table.system();
        let resume = shell::line(&self.adapter_for(agent)?.resume(id), system);
        Some(cwd.map(|cwd| shell::in_folder(cwd, &resume, system)).unwrap_or(resume))
    }
}

impl Observer {
    pub(crate) fn resume_of(&self, session: &Session) -> Result<Resume, ActionError> {
        let agent = self.acting_adapter(session)?.about().agent;
        let command = self.resume_command(agent, session.id(), session.cwd()).unwrap_or_default();
        Ok(Resume { session: session.id().clone(), cwd: session.cwd().map(str::to_owned), command })
    }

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
        let planner = self.planner()?;
        let agent = planner.is_alive(system_id(agent)).then_some(agent);
        let target = Target::Reset { session, agent };
        let plan = planner.safe_plan(target)?;
        Ok(Reset {
            project: text::project_name(session.cwd()),
            tasks: target.tasks().len(),
            resume: self.resume_of(session)?,
            key: session.key().clone(),
            agent: agent.filter(|_| plan.ends_agent),
            ask: plan.ask,
            wrapper: self.wrapper_of(session),
            family: plan.family,
            records: self.records_of(session),
        })
    }
}

impl Reset {
    /// Its process serves other sessions too, so only its work is ended.
    pub fn spares_the_host(&self) -> bool {
        self.ask.is_some() && self.agent.is_none()
    }

    #[doc(hidden)]
    pub async fn carry_out_with_a_way_back(self) -> Result<WayBack, ActionError> {
        let agent = self.agent;
        let pane = on_a_thread(move || Pane::of(agent?)).await?;
        let resume = self.carry_out().await?;
        Ok(WayBack { resume, place: on_a_thread(move || pane?.prompt().map(Place::Here)).await? })
    }

    /// Returns once the session's work, and its agent unless that is shared, are gone.
    pub async fn carry_out(self) -> Result<Resume, ActionError> {
        // A session that lives on must be able to alert again.
        let (records, agent, spares_the_host) = (self.records.clone(), self.agent, self.spares_the_host());
        records.record(if spares_the_host { Event::StopRequested(None) } else { Event::ResetRequested });
        records.log_targets("Reset", &self.family);
        let outcome = self.end_everything().await;
        if spares_the_host && matches!(outcome, Err(ActionError::Refused(_))) {
            records.record(Event::InterruptFailed);
        } else if outcome.is_err() && agent.is_some_and(|agent| is_alive(&SystemTable, agent) != Some(false))
        {
            records.record(Event::ResetFailed);
        }
        records.log_outcome("Reset", &outcome);
        outcome
    }

    async fn end_everything(self) -> Result<Resume, ActionError> {
        let asked = match self.ask {
            Some(request) => ask_agent(request).await,
            None => Ok(()),
        };
        let mut survivors = Vec::new();
        if let Some(agent) = self.agent {
            // Asked through its wrapper, the agent exits in a way that its host takes for a normal end.
            if let (Some(handle), Some(socket)) = (Handle::pin(system_id(agent))?, self.wrapper) {
                match ask_wrapper(socket, Request::Reset).await {
                    // Signals follow, however the wait ends.
                    Ok(()) => _ = tokio::time::timeout(AGENT_GRACE, handle.exited()).await,
                    Err(error) => self.records.log_failed_request("Reset", &error),
                }
            }
            survivors = terminate_one(system_id(agent), AGENT_GRACE).await?;
        }
        survivors.extend(terminate(self.family, TASK_GRACE).await?);
        asked.and(unless_any_survive(&survivors)).map(|()| self.resume)
    }
}
