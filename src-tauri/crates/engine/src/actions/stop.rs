//! Stop, and Stop all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use tokio::task::JoinSet;
use trueidle_agents::plan::{Ask, Plan, Target};
use trueidle_lifecycle::{Event, Leader, Session, SessionKey, Task, TaskId, TaskRef, text};
use trueidle_system::family::Family;
use trueidle_system::{ProcessId, Survivor, terminate};

use super::safety::Planner;
use super::{ActionError, Records, TASK_GRACE, ask_agent, ask_wrapper, unless_any_survive};
use crate::stream::control::Request;
use crate::{Observer, process_of};

/// A Stop that is ready to be carried out.
#[derive(Debug)]
pub struct Stop {
    pub task: TaskId,
    pub name: String,
    halt: Halt,
}

/// The Stops of all of a session's tasks, and the reasons for those that have none.
#[derive(Debug)]
pub struct StopAll {
    halts: Vec<Halt>,
    failures: Vec<String>,
}

/// Tasks whose processes are ended together, since each look for them reads the whole process table.
#[derive(Debug)]
struct Halt {
    /// Each with its name. There is at least one.
    tasks: Vec<(TaskId, String)>,
    family: Family,
    /// Which of the tasks each process belongs to. Any other counts as the first's.
    owners: BTreeMap<ProcessId, usize>,
    /// Their processes are known, so they can be stopped without the agent's help.
    has_leader: bool,
    wrapper: Option<PathBuf>,
    ask: Option<Box<dyn Ask>>,
    records: Records,
}

impl Observer {
    pub fn plan_stop(&self, id: &str) -> Result<Stop, ActionError> {
        self.plan_stop_task(&self.resolve_task(id)?)
    }

    pub(crate) fn plan_stop_task(&self, target: &TaskRef) -> Result<Stop, ActionError> {
        let ((session, task), planner) = (self.task(target)?, self.planner()?);
        let has_leader = require_stoppable(session, task, &planner)?;
        let halt = self.halt(planner.safe_plan(Target::Task(session, task))?, has_leader, session, &[task]);
        Ok(Stop { task: task.facts.id.clone(), name: task.name().to_owned(), halt })
    }

    /// Schedules are not running, and a leftover goes only by its own Stop.
    pub fn plan_stop_all(&self, id: &str) -> Result<StopAll, ActionError> {
        self.plan_stop_tasks(self.find_session(id)?.key())
    }

    pub(crate) fn plan_stop_tasks(&self, key: &SessionKey) -> Result<StopAll, ActionError> {
        let (session, planner) = (self.session(key)?, self.planner()?);
        let mut all = StopAll { halts: Vec::new(), failures: Vec::new() };
        let (mut led, mut twins) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for task in session.tasks().filter(|task| !task.leftover && task.facts.schedule.is_none()) {
            match require_stoppable(session, task, &planner) {
                Ok(true) => led.push(task),
                Ok(false) => {
                    let plan = planner.safe_plan(Target::Task(session, task));
                    all.add(plan.map(|plan| self.halt(plan, false, session, &[task])), &[task]);
                }
                Err(_) if matches!(task.leader, Leader::Unclear(_)) => {
                    twins.entry(&task.facts.command).or_default().push(task)
                }
                Err(error) => all.add(Err(error), &[task]),
            }
        }
        if !led.is_empty() {
            all.add(self.plan_halt_of_led(session, &led, &planner), &led);
        }
        for twins in twins.values() {
            all.add(self.plan_halt_of_twins(session, twins, &planner), twins);
        }
        Ok(all)
    }

    fn plan_halt_of_led(
        &self,
        session: &Session,
        tasks: &[&Task],
        planner: &Planner,
    ) -> Result<Halt, ActionError> {
        let mut halt = self.halt(planner.safe_plan(Target::Tasks(session, tasks))?, true, session, tasks);
        let mut task_of = BTreeMap::new();
        for (index, task) in tasks.iter().enumerate() {
            task_of.extend(Target::Task(session, task).leaders().iter().map(|leader| (leader.pid, index)));
        }
        let leaders = planner.leaders_above(&halt.family, &task_of.keys().copied().collect::<BTreeSet<_>>());
        halt.owners = leaders.into_iter().map(|(member, leader)| (member, task_of[&leader])).collect();
        Ok(halt)
    }

    fn plan_halt_of_twins(
        &self,
        session: &Session,
        twins: &[&Task],
        planner: &Planner,
    ) -> Result<Halt, ActionError> {
        let plan = planner.safe_plan(Target::Twins(session, twins[0]))?;
        if plan.family.members().next().is_none() {
            require_stoppable(session, twins[0], planner)?;
        }
        Ok(self.halt(plan, true, session, twins))
    }

    fn halt(&self, plan: Plan, has_leader: bool, session: &Session, tasks: &[&Task]) -> Halt {
        Halt {
            tasks: tasks.iter().map(|task| (task.facts.id.clone(), task.name().to_owned())).collect(),
            family: plan.family,
            owners: BTreeMap::new(),
            has_leader,
            wrapper: self.wrapper_of(session).filter(|_| tasks.iter().all(|task| !task.leftover)),
            ask: plan.ask,
            records: self.records_of(session),
        }
    }
}

/// Returns whether its processes are known.
fn require_stoppable(session: &Session, task: &Task, planner: &Planner) -> Result<bool, ActionError> {
    if let Some(reason) = session.why_not_stoppable(task) {
        return Err(ActionError::Refused(reason));
    }
    let leaders = Target::Task(session, task).leaders();
    planner.refuse_protected(task, &leaders)?;
    Ok(!leaders.is_empty() || (task.facts.kind.has_process() && task.leader == Leader::Gone))
}

impl Halt {
    /// Returns each task's name and outcome, once all of their processes are gone.
    async fn carry_out(mut self) -> Vec<(String, Result<(), ActionError>)> {
        let ids: Vec<_> = self.tasks.iter().map(|(id, _)| id.as_str()).collect();
        let action = format!("Stop of {}", ids.join(", "));
        self.tasks.iter().for_each(|(id, _)| self.records.record(Event::StopRequested(Some(id.clone()))));
        self.records.log_targets(&action, &self.family);
        let ended = match self.ask_first().await {
            Err(error) if !self.has_leader => Err(error),
            asked => {
                asked.unwrap_or_else(|error| self.records.log_failed_request(&action, &error));
                terminate(self.family, TASK_GRACE).await.map_err(ActionError::from)
            }
        };
        let mut outcomes: Vec<Result<Vec<Survivor>, _>> = self.tasks.iter().map(|_| Ok(Vec::new())).collect();
        match ended {
            Ok(survivors) => {
                for survivor in survivors {
                    let owner = self.owners.get(&survivor.id).copied().unwrap_or(0);
                    if let Ok(its_survivors) = &mut outcomes[owner] {
                        its_survivors.push(survivor);
                    }
                }
            }
            Err(error) => {
                outcomes.fill_with(|| Err(ActionError::Refused(error.to_string())));
                outcomes[0] = Err(error);
            }
        }
        let finish = |((task, name), ended): ((TaskId, String), Result<Vec<Survivor>, ActionError>)| {
            let survivors = ended.iter().flatten().map(|survivor| process_of(survivor.id)).collect();
            let result = ended.and_then(|survivors| unless_any_survive(&survivors));
            let (action, error) = (format!("Stop of {task}"), result.as_ref().err().map(ToString::to_string));
            self.records.record(Event::StopFinished { task, survivors, error });
            self.records.log_outcome(&action, &result);
            (name, result)
        };
        self.tasks.into_iter().zip(outcomes).map(finish).collect()
    }

    /// An agent that stops a task itself tells the model why. Signals then only clear up after it.
    async fn ask_first(&mut self) -> Result<(), ActionError> {
        match (self.ask.take(), &self.wrapper) {
            (Some(request), _) => ask_agent(request).await,
            (None, Some(socket)) => {
                let asks =
                    self.tasks.iter().map(|(id, _)| ask_wrapper(socket.clone(), Request::Stop(id.clone())));
                asks.collect::<JoinSet<_>>().join_all().await.into_iter().collect()
            }
            (None, None) if self.has_leader => Ok(()),
            (None, None) => Err(ActionError::Refused("it has no wrapper".into())),
        }
    }
}

impl Stop {
    /// Returns once all of the task's processes are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        self.halt.carry_out().await.into_iter().try_for_each(|(_, outcome)| outcome)
    }
}

fn failure(task: &str, error: &dyn std::error::Error) -> String {
    format!("\"{}\" did not stop: {error}", text::one_line(task, 80))
}

impl StopAll {
    fn add(&mut self, planned: Result<Halt, ActionError>, tasks: &[&Task]) {
        match planned {
            Ok(halt) => self.halts.push(halt),
            Err(error) => self.failures.extend(tasks.iter().map(|task| failure(task.name(), &error))),
        }
    }

    /// Returns how many were stopped.
    pub async fn carry_out(mut self) -> Result<usize, ActionError> {
        let outcomes = self.halts.into_iter().map(Halt::carry_out).collect::<JoinSet<_>>().join_all().await;
        let count = outcomes.iter().map(Vec::len).sum();
        let failed =
            outcomes.iter().flatten().filter_map(|(name, it)| Some(failure(name, it.as_ref().err()?)));
        self.failures.extend(failed);
        if self.failures.is_empty() { Ok(count) } else { Err(ActionError::Refused(self.failures.join(" "))) }
    }
}
