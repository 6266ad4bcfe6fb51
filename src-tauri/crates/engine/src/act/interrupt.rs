//! Interrupt: the running turn ends, with the commands that it waits for. The agent and its tasks
//! stay.

use trueidle_agents::live_agent;
use trueidle_agents::plan::{Ask, Target};
use trueidle_lifecycle::{Activity, Event, PersonEvent, Session, SessionKey, SessionState, TaskId};
use trueidle_view::stoppable;

use super::action_log::ActionLog;
use super::asking::{ask_agent, helper_of};
use super::kill_set::{KillSet, unless_any_survive};
use super::safety::Planner;
use crate::error::ActionError;
use crate::helper::{Helper, HelperRequest};
use crate::observe::Sessions;

/// An Interrupt that is ready to be carried out.
#[derive(Debug)]
pub struct Interrupt {
    route: Route,
    kill_set: KillSet,
    commands: Vec<TaskId>,
    log: ActionLog,
}

#[derive(Debug)]
enum Route {
    AgentId(Box<dyn Ask>),
    Helper(Helper),
}

/// The agent reports that it is busy before the rows of its turn are written. A subagent keeps it
/// busy too, and then only its plugin can tell whether a turn has begun.
fn may_have_a_turn(session: &Session) -> bool {
    let view = trueidle_view::view_of(session);
    let plugin_can_tell = session.activity() == Some(Activity::Busy) && session.helper().is_some();
    view.turn_running || view.state == SessionState::Working || plugin_can_tell
}

impl Interrupt {
    pub fn plan(sessions: &Sessions, key: &SessionKey) -> Result<Interrupt, ActionError> {
        let session = sessions.session(key)?;
        let planner = Planner::new(sessions)?;
        if !may_have_a_turn(session) {
            return Err(ActionError::Refused("no turn is running".into()));
        }
        if let Some(reason) = stoppable::interrupt_would_harm(session) {
            return Err(ActionError::Refused(reason.into()));
        }
        let plan = planner.safe_plan(Target::Turn(session))?;
        let helper = || Some(Route::Helper(helper_of(sessions, live_agent(session)?)?));
        let route = plan.ask.map(Route::AgentId).or_else(helper);
        Ok(Interrupt {
            route: route.ok_or_else(|| ActionError::Refused("its agent cannot be asked".into()))?,
            kill_set: KillSet::of(
                &planner,
                Target::Turn(session),
                plan.family,
                plan.lookalikes,
            )?,
            commands: plan.commands,
            log: ActionLog::of(sessions, session),
        })
    }

    /// Returns once the turn has ended, and its commands are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        let log = self.log.clone();
        log.record(Event::Person(PersonEvent::InterruptRequested));
        log.log_targets("Interrupt", &self.kill_set.family);
        let outcome = self.end_turn().await;
        log.log_outcome("Interrupt", &outcome);
        outcome
    }

    async fn end_turn(self) -> Result<(), ActionError> {
        let Self {
            route,
            kill_set,
            commands,
            log,
            ..
        } = self;
        let survivors = match route {
            Route::Helper(helper) => {
                let report = helper.ask(HelperRequest::AbortTurn).await;
                if let Some(reason) = report.error {
                    log.record(Event::Person(PersonEvent::InterruptFailed));
                    return Err(ActionError::Refused(reason));
                }
                kill_set.end_after_the_agent().await?
            }
            Route::AgentId(request) => {
                ask_agent(request)
                    .await
                    .inspect_err(|_| log.record(Event::Person(PersonEvent::InterruptFailed)))?;
                // Only a Stop that is asked for after the turn explains the rest that follows it.
                for task in &commands {
                    log.record(Event::Person(PersonEvent::StopRequested(task.clone())));
                }
                kill_set.end().await?
            }
        };
        let outcome = unless_any_survive(&survivors);
        for task in commands {
            let survivors = survivors.iter().map(|survivor| survivor.id).collect();
            log.record(Event::Person(PersonEvent::StopFinished {
                task,
                survivors,
                error: outcome.as_ref().err().map(ToString::to_string),
            }));
        }
        outcome
    }
}
