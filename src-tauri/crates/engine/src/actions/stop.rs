//! Stop, and Stop all.

use std::path::PathBuf;

use trueidle_agents::plan::{Ask, Plan, Target};
use trueidle_lifecycle::{Event, Leader, Session, SessionKey, Task, TaskId, TaskRef, text};
use trueidle_system::family::Family;
use trueidle_system::terminate;

use super::safety::Planner;
use super::{ActionError, Records, TASK_GRACE, ask_agent, ask_wrapper, unless_any_survive};
use crate::stream::control::Request;
use crate::{Observer, process_of};

/// A Stop that is ready to be carried out.
#[derive(Debug)]
pub struct Stop {
    pub task: TaskId,
    pub name: String,
    family: Family,
    /// Its processes are known, so it can be stopped without the agent's help.
    has_leader: bool,
    wrapper: Option<PathBuf>,
    ask: Option<Box<dyn Ask>>,
    records: Records,
}

/// The Stops of all of a session's tasks, and the reasons for those that have none.
#[derive(Debug)]
pub struct StopAll {
    stops: Vec<Stop>,
    failures: Vec<String>,
}

impl Observer {
    pub fn plan_stop(&self, id: &str) -> Result<Stop, ActionError> {
        self.plan_stop_task(&self.resolve_task(id)?)
    }

    pub(crate) fn plan_stop_task(&self, target: &TaskRef) -> Result<Stop, ActionError> {
        let (session, task) = self.task(target)?;
        self.plan_stop_of(session, task, &self.planner()?)
    }

    /// Schedules are not running, and a leftover goes only by its own Stop.
    pub fn plan_stop_all(&self, id: &str) -> Result<StopAll, ActionError> {
        self.plan_stop_tasks(self.find_session(id)?.key())
    }

    pub(crate) fn plan_stop_tasks(&self, key: &SessionKey) -> Result<StopAll, ActionError> {
        let (session, mut plan) = (self.session(key)?, StopAll { stops: Vec::new(), failures: Vec::new() });
        let planner = self.planner()?;
        for task in session.tasks().filter(|task| !task.leftover && task.facts.schedule.is_none()) {
            let together = |error| self.plan_stop_of_twins(session, task, &planner).ok_or(error);
            match self.plan_stop_of(session, task, &planner).or_else(together) {
                Ok(stop) => plan.stops.push(stop),
                Err(error) => plan.failures.push(failure(task.name(), &error)),
            }
        }
        Ok(plan)
    }

    fn plan_stop_of(&self, session: &Session, task: &Task, planner: &Planner) -> Result<Stop, ActionError> {
        if let Some(reason) = session.why_not_stoppable(task) {
            return Err(ActionError::Refused(reason));
        }
        let target = Target::Task(session, task);
        let leaders = target.leaders();
        planner.refuse_protected(task, &leaders)?;
        let has_leader =
            !leaders.is_empty() || (task.facts.kind.has_process() && task.leader == Leader::Gone);
        Ok(self.stop_by(planner.safe_plan(target)?, has_leader, session, task))
    }

    /// Each twin gets a Stop of its own, and all of them end the same processes.
    fn plan_stop_of_twins(&self, session: &Session, task: &Task, planner: &Planner) -> Option<Stop> {
        matches!(task.leader, Leader::Unclear(_)).then_some(())?;
        let plan = planner.safe_plan(Target::Twins(session, task)).ok()?;
        let is_found = plan.family.members().next().is_some();
        is_found.then(|| self.stop_by(plan, true, session, task))
    }

    fn stop_by(&self, plan: Plan, has_leader: bool, session: &Session, task: &Task) -> Stop {
        Stop {
            task: task.facts.id.clone(),
            name: task.name().to_owned(),
            family: plan.family,
            has_leader,
            wrapper: self.wrapper_of(session).filter(|_| !task.leftover),
            ask: plan.ask,
            records: self.records_of(session),
        }
    }
}

impl Stop {
    /// Returns once all of the task's processes are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        self.records.record(Event::StopRequested(Some(self.task.clone())));
        let action = format!("Stop of {}", self.task);
        self.records.log_targets(&action, &self.family);
        // An agent that stops a task itself tells the model why. Signals then only clear up after it.
        let asked = match (self.ask, self.wrapper) {
            (Some(request), _) => ask_agent(request).await,
            (None, Some(socket)) => ask_wrapper(socket, Request::Stop(self.task.clone())).await,
            (None, None) if self.has_leader => Ok(()),
            (None, None) => Err(ActionError::Refused("it has no wrapper".into())),
        };
        let ended = match asked {
            Err(error) if !self.has_leader => Err(error),
            asked => {
                asked.unwrap_or_else(|error| self.records.log_failed_request(&action, &error));
                terminate(self.family, TASK_GRACE).await.map_err(ActionError::from)
            }
        };
        let survivors = ended.iter().flatten().map(|survivor| process_of(survivor.id)).collect();
        let result = ended.and_then(|survivors| unless_any_survive(&survivors));
        let error = result.as_ref().err().map(ToString::to_string);
        self.records.record(Event::StopFinished { task: self.task, survivors, error });
        self.records.log_outcome(&action, &result);
        result
    }
}

fn failure(task: &str, error: &dyn std::error::Error) -> String {
    format!("\"{}\" did not stop: {error}", text::one_line(task, 80))
}

impl StopAll {
    /// Returns how many were stopped.
    pub async fn carry_out(mut self) -> Result<usize, ActionError> {
        let count = self.stops.len();
        let stop = |stop: Stop| {
            let name = stop.name.clone();
            async move { stop.carry_out().await.map_err(|error| failure(&name, &error)) }
        };
        let outcomes = self.stops.into_iter().map(stop).collect::<tokio::task::JoinSet<_>>().join_all().await;
        self.failures.extend(outcomes.into_iter().filter_map(Result::err));
        if self.failures.is_empty() { Ok(count) } else { Err(ActionError::Refused(self.failures.join(" "))) }
    }
}
