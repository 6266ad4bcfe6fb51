//! Interrupt: the running turn ends, with the commands that it waits for. The agent and its tasks stay.

use trueidle_agents::adapter::live_agent;
use trueidle_agents::plan::{Ask, Target};
use trueidle_lifecycle::{Event, SessionKey, SessionState, TaskId, text};

use super::remains::Remains;
use super::{ActionError, Records, ask_agent, unless_any_survive};
use crate::helper::{Helper, Request};
use crate::{Observer, process_of};

/// An Interrupt that is ready to be carried out.
#[derive(Debug)]
pub struct Interrupt {
    pub project: String,
    route: Route,
    remains: Remains,
    commands: Vec<TaskId>,
    records: Records,
}

#[derive(Debug)]
enum Route {
    Agent(Box<dyn Ask>),
    Helper(Helper),
}

impl Observer {
    pub fn plan_interrupt(&self, id: &str) -> Result<Interrupt, ActionError> {
        self.plan_interrupt_turn(self.find_session(id)?.key())
    }

    pub(crate) fn plan_interrupt_turn(&self, key: &SessionKey) -> Result<Interrupt, ActionError> {
        let (session, planner) = (self.session(key)?, self.planner()?);
        // The agent reports that it is busy before the rows of its turn are written.
        let view = session.view();
        if !view.turn_running && view.state != SessionState::Working {
            return Err(ActionError::Refused("no turn is running".into()));
        }
        if let Some(reason) = session.interrupt_would_harm() {
            return Err(ActionError::Refused(reason.into()));
        }
        let plan = planner.safe_plan(Target::Turn(session))?;
        let helper = || Some(Route::Helper(self.helper_of(live_agent(session)?)?));
        let route = plan.ask.map(Route::Agent).or_else(helper);
        Ok(Interrupt {
            project: text::project_name(session.cwd()),
            route: route.ok_or_else(|| ActionError::Refused("its agent cannot be asked".into()))?,
            remains: planner.remains(Target::Turn(session), plan.family, plan.lookalikes)?,
            commands: plan.commands,
            records: self.records_of(session),
        })
    }
}

impl Interrupt {
    /// Returns once the turn has ended, and its commands are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        let records = self.records.clone();
        records.record(Event::StopRequested(None));
        records.log_targets("Interrupt", &self.remains.family);
        let outcome = self.end_turn().await;
        records.log_outcome("Interrupt", &outcome);
        outcome
    }

    async fn end_turn(self) -> Result<(), ActionError> {
        let Self { route, remains, commands, records, .. } = self;
        let survivors = match route {
            Route::Helper(helper) => {
                let report = helper.ask(Request::AbortTurn).await;
                if let Some(reason) = report.error {
                    records.record(Event::InterruptFailed);
                    return Err(ActionError::Refused(reason));
                }
                remains.end_after_the_agent().await?
            }
            Route::Agent(request) => {
                ask_agent(request).await.inspect_err(|_| records.record(Event::InterruptFailed))?;
                // Only a Stop that is asked for after the turn explains the rest that follows it.
                commands.iter().for_each(|task| records.record(Event::StopRequested(Some(task.clone()))));
                remains.end().await?
            }
        };
        let outcome = unless_any_survive(&survivors);
        for task in commands {
            let survivors = survivors.iter().map(|survivor| process_of(survivor.id)).collect();
            records.record(Event::StopFinished {
                task,
                survivors,
                error: outcome.as_ref().err().map(ToString::to_string),
            });
        }
        outcome
    }
}
