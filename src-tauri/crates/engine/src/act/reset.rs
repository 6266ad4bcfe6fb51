//! Reset: the agent and all its work end, and the conversation is kept.

use std::path::PathBuf;
use std::time::Duration;

use trueidle_agents::plan::{Ask, Target};
use trueidle_agents::processes::is_alive;
use trueidle_lifecycle::{Event, PersonEvent, Process, Reach, SessionKey};
use trueidle_system::family::Family;
use trueidle_system::{Handle, SystemTable, terminate, terminate_one};

use super::action_log::ActionLog;
use super::asking::{ask_agent, ask_wrapper, wrapper_of};
use super::kill_set::{TASK_GRACE, unless_any_survive};
use super::resume::{Origin, PendingResume};
use super::resume_offer::ResumeCommand;
use super::safety::Planner;
use crate::Places;
use crate::act::launch::Launch;
use crate::error::ActionError;
use crate::observe::Sessions;
use crate::stream::control::WrapperRequest;
use crate::threads::on_a_thread;

const AGENT_GRACE: Duration = Duration::from_secs(5);

/// A Reset that is ready to be carried out.
#[derive(Debug)]
pub struct Reset {
    resume: ResumeCommand,
    /// `None` if only its orphans are left, or it is shared.
    agent: Option<Process>,
    launch: Option<Launch>,
    places: Places,
    wrapper: Option<PathBuf>,
    ask: Option<Box<dyn Ask>>,
    family: Family,
    log: ActionLog,
}

impl Reset {
    pub fn plan(sessions: &Sessions, key: &SessionKey) -> Result<Self, ActionError> {
        let session = sessions.session(key)?;
        let Reach::Local(agent) = session.identity().reach else {
            return Err(ActionError::Refused(
                "Its process is in another container, or cannot be proved to be this machine's."
                    .into(),
            ));
        };
        let planner = Planner::new(sessions)?;
        let agent = planner.is_alive(agent).then_some(agent);
        let target = Target::Reset { session, agent };
        let plan = planner.safe_plan(target)?;
        let own_process = agent.filter(|_| plan.ends_agent);
        let launch = own_process
            .and_then(|agent| Launch::of(session, agent, sessions.adapter_of(session)?.spec()));
        let mut resume = ResumeCommand::of(sessions, session);
        if let Some(launch) = &launch {
            resume.command = launch.command();
        }
        Ok(Reset {
            resume,
            launch,
            places: sessions.places.clone(),
            agent: own_process,
            ask: plan.ask,
            wrapper: wrapper_of(sessions, session),
            family: plan.family,
            log: ActionLog::of(sessions, session),
        })
    }

    /// Whether the agent's process serves other sessions too, so only its work is ended.
    fn keeps_the_agent(&self) -> bool {
        self.ask.is_some() && self.agent.is_none()
    }

    /// Returns once the session's work, and its agent unless that is shared, are gone.
    /// Looking for its tmux pane takes a moment, so that is done only if Resume is to be offered.
    pub async fn carry_out(
        self,
        offers_resume: bool,
    ) -> Result<(ResumeCommand, PendingResume), ActionError> {
        let agent = self.agent.filter(|_| offers_resume);
        let launch = self.launch.clone();
        let places = self.places.clone();
        let origin = on_a_thread(move || Origin::of(agent, launch)).await?;
        let command = self.end_and_note().await?;
        Ok((
            command,
            on_a_thread(move || PendingResume::of(origin, places)).await?,
        ))
    }

    async fn end_and_note(self) -> Result<ResumeCommand, ActionError> {
        // A session that lives on must be able to alert again.
        let log = self.log.clone();
        let agent = self.agent;
        let keeps_the_agent = self.keeps_the_agent();
        log.record(if keeps_the_agent {
            Event::Person(PersonEvent::InterruptRequested)
        } else {
            Event::Person(PersonEvent::ResetRequested)
        });
        log.log_targets("Reset", &self.family);
        let outcome = self.end_everything().await;
        if keeps_the_agent && matches!(outcome, Err(ActionError::Refused(_))) {
            log.record(Event::Person(PersonEvent::InterruptFailed));
        } else if outcome.is_err()
            && agent.is_some_and(|agent| is_alive(&SystemTable, agent) != Some(false))
        {
            log.record(Event::Person(PersonEvent::ResetFailed));
        }
        log.log_outcome("Reset", &outcome);
        outcome
    }

    async fn end_everything(self) -> Result<ResumeCommand, ActionError> {
        let asked = match self.ask {
            Some(request) => ask_agent(request).await,
            None => Ok(()),
        };
        let mut survivors = Vec::new();
        if let Some(agent) = self.agent {
            // Asked through its wrapper, the agent exits in a way that its host takes for a normal
            // end.
            if let (Some(handle), Some(socket)) = (Handle::pin(agent)?, self.wrapper) {
                match ask_wrapper(socket, WrapperRequest::Reset).await {
                    // Signals follow, however the wait ends.
                    Ok(()) => _ = tokio::time::timeout(AGENT_GRACE, handle.exited()).await,
                    Err(error) => self.log.log_failed_request("Reset", &error),
                }
            }
            survivors = terminate_one(agent, AGENT_GRACE).await?;
        }
        survivors.extend(terminate(self.family, TASK_GRACE).await?);
        asked
            .and(unless_any_survive(&survivors))
            .map(|()| self.resume)
    }
}
