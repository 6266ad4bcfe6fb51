//! Reset: the agent and all its work end, and the conversation is kept.

use std::path::PathBuf;
use std::time::Duration;

use trueidle_agents::plan::{Ask, Target};
use trueidle_agents::processes::is_alive;
use trueidle_lifecycle::{Event, Process, Reach, Session, SessionKey, text};
use trueidle_system::family::Family;
use trueidle_system::{Handle, SystemTable, terminate, terminate_one};

use super::way_back::{Origin, Resume, WayBack};
use super::{ActionError, Records, TASK_GRACE, ask_agent, ask_wrapper, unless_any_survive};
use crate::handle::on_a_thread;
use crate::resume::Launch;
use crate::stream::control::Request;
use crate::{Observer, Places, system_id};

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
    launch: Option<Launch>,
    places: Places,
    wrapper: Option<PathBuf>,
    ask: Option<Box<dyn Ask>>,
    family: Family,
    records: Records,
}

impl Observer {
    pub(crate) fn resume_of(&self, session: &Session) -> Result<Resume, ActionError> {
        let agent = self.acting_adapter(session)?.about().agent;
        let command =
            self.resume_command(agent, session.key(), session.id(), session.cwd()).unwrap_or_default();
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
        let own_process = agent.filter(|_| plan.ends_agent);
        let launch = own_process.and_then(|agent| Launch::of(session, agent, self.adapter_of(session)?));
        let mut resume = self.resume_of(session)?;
        if let Some(launch) = &launch {
            resume.command = launch.command();
        }
        Ok(Reset {
            project: text::project_name(session.cwd()),
            tasks: target.tasks().len(),
            resume,
            launch,
            places: self.places().clone(),
            key: session.key().clone(),
            agent: own_process,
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
        let (agent, launch, places) = (self.agent, self.launch.clone(), self.places.clone());
        let origin = on_a_thread(move || Origin::of(agent, launch)).await?;
        let resume = self.carry_out().await?;
        on_a_thread(move || WayBack::from_origin(resume, origin, places)).await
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
