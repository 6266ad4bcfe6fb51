//! Stop, and Stop all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::task::JoinSet;
use trueidle_agents::plan::Target;
use trueidle_lifecycle::{Leader, Session, SessionKey, Task, TaskId, TaskRef};

use super::ActionError;
use super::appeal::{Appeal, work_under};
use super::halt::Halt;
use super::safety::Planner;
use crate::Observer;

/// A Stop that is ready to be carried out.
#[derive(Debug)]
pub struct Stop {
    pub task: TaskId,
    pub name: String,
    appeal: Appeal,
    halt: Halt,
    /// What the plugin ends along with a subagent.
    under: Option<Halt>,
}

/// The Stops of all of a session's tasks, and the reasons for those that have none.
#[derive(Debug)]
pub struct StopAll {
    appeal: Appeal,
    halts: Vec<Halt>,
    failures: Vec<String>,
}

impl Observer {
    pub fn plan_stop(&self, id: &str) -> Result<Stop, ActionError> {
        self.plan_stop_task(&self.resolve_task(id)?)
    }

    pub(crate) fn plan_stop_task(&self, target: &TaskRef) -> Result<Stop, ActionError> {
        let ((session, task), planner) = (self.task(target)?, self.planner()?);
        let has_leader = require_stoppable(session, task, &planner)?;
        let under: Vec<_> =
            work_under(session, &task.facts.id).filter(|_| session.helper().is_some()).collect();
        under.iter().try_for_each(|task| require_unprotected(session, task, &planner))?;
        Ok(Stop {
            task: task.facts.id.clone(),
            name: task.name().to_owned(),
            appeal: self.appeal(session, &[&[task], &under[..]].concat()),
            halt: self.halt(Target::Task(session, task), &[task], has_leader, &planner)?,
            under: (!under.is_empty()).then(|| self.halt_together(session, &under, &planner)).transpose()?,
        })
    }

    /// A leftover or a durable cron goes only by its own Stop. The other schedules go too if it has the plugin.
    pub fn plan_stop_all(&self, id: &str) -> Result<StopAll, ActionError> {
        self.plan_stop_tasks(self.find_session(id)?.key())
    }

    pub(crate) fn plan_stop_tasks(&self, key: &SessionKey) -> Result<StopAll, ActionError> {
        let (session, planner) = (self.session(key)?, self.planner()?);
        let mut all = StopAll { appeal: Appeal::default(), halts: Vec::new(), failures: Vec::new() };
        let (mut led, mut twins) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let is_covered = |task: &&Task| match &task.facts.schedule {
            Some(schedule) => {
                session.helper().is_some() && !(schedule.durable || schedule.built_in || schedule.ours)
            }
            None => !task.leftover,
        };
        for task in session.tasks().filter(is_covered) {
            match require_stoppable(session, task, &planner) {
                Ok(true) => led.push(task),
                _ if matches!(task.leader, Leader::Unclear(_)) => {
                    twins.entry(&task.facts.command).or_default().push(task)
                }
                Ok(false) => {
                    all.add(self.halt(Target::Task(session, task), &[task], false, &planner), &[task])
                }
                Err(error) => all.add(Err(error), &[task]),
            }
        }
        if !led.is_empty() {
            all.add(self.halt_together(session, &led, &planner), &led);
        }
        for twins in twins.values() {
            all.add(self.halt_of_twins(session, twins, &planner), twins);
        }
        let halted = all.halts.iter().flat_map(|halt| &halt.tasks).filter_map(|(id, _)| session.task(id));
        all.appeal = self.appeal(session, &halted.collect::<Vec<_>>());
        Ok(all)
    }

    fn halt_together(
        &self,
        session: &Session,
        tasks: &[&Task],
        planner: &Planner,
    ) -> Result<Halt, ActionError> {
        let mut halt = self.halt(Target::Tasks(session, tasks), tasks, true, planner)?;
        let mut task_of = BTreeMap::new();
        for (index, task) in tasks.iter().enumerate() {
            task_of.extend(Target::Task(session, task).leaders().iter().map(|leader| (leader.pid, index)));
        }
        let leaders =
            planner.leaders_above(&halt.remains.family, &task_of.keys().copied().collect::<BTreeSet<_>>());
        halt.owners = leaders.into_iter().map(|(member, leader)| (member, task_of[&leader])).collect();
        Ok(halt)
    }

    fn halt_of_twins(
        &self,
        session: &Session,
        twins: &[&Task],
        planner: &Planner,
    ) -> Result<Halt, ActionError> {
        let mut halt = self.halt(Target::Twins(session, twins[0]), twins, true, planner)?;
        if halt.remains.family.members().next().is_none() {
            halt.has_leader = halt.ask.is_none() && require_stoppable(session, twins[0], planner)?;
        }
        Ok(halt)
    }

    fn halt(
        &self,
        target: Target,
        tasks: &[&Task],
        has_leader: bool,
        planner: &Planner,
    ) -> Result<Halt, ActionError> {
        let (session, plan) = (target.session(), planner.safe_plan(target)?);
        let are_tasks = tasks.iter().all(|task| !task.leftover && task.facts.schedule.is_none());
        Ok(Halt {
            tasks: tasks.iter().map(|task| (task.facts.id.clone(), task.name_for_alerts())).collect(),
            remains: planner.remains(target, plan.family, plan.lookalikes)?,
            owners: BTreeMap::new(),
            has_leader,
            wrapper: self.wrapper_of(session).filter(|_| are_tasks),
            ask: plan.ask,
            records: self.records_of(session),
        })
    }
}

/// Returns whether its processes are known.
fn require_stoppable(session: &Session, task: &Task, planner: &Planner) -> Result<bool, ActionError> {
    if let Some(reason) = session.why_not_stoppable(task) {
        return Err(ActionError::Refused(reason));
    }
    require_unprotected(session, task, planner)?;
    let has_leader = !Target::Task(session, task).leaders().is_empty();
    Ok(has_leader || (task.facts.kind.has_process() && task.leader == Leader::Gone))
}

fn require_unprotected(session: &Session, task: &Task, planner: &Planner) -> Result<(), ActionError> {
    planner.refuse_protected(task, &Target::Task(session, task).leaders())
}

impl Stop {
    /// Returns once all of the task's processes are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        self.halt.announce();
        let answers = self.appeal.make().await;
        let under = self.under.filter(|_| matches!(answers.get(&self.task), Some(Ok(()))));
        under.iter().for_each(Halt::announce);
        let mut outcomes = self.halt.carry_out(&answers).await;
        if let Some(under) = under {
            outcomes.extend(under.carry_out(&answers).await);
        }
        outcomes.into_iter().try_for_each(|(_, outcome)| outcome)
    }
}

/// The tray logs it, so `task` holds no arguments.
fn failure(task: &str, error: &dyn std::error::Error) -> String {
    format!("\"{task}\" did not stop: {error}")
}

impl StopAll {
    fn add(&mut self, planned: Result<Halt, ActionError>, tasks: &[&Task]) {
        match planned {
            Ok(halt) => self.halts.push(halt),
            Err(error) => {
                self.failures.extend(tasks.iter().map(|task| failure(&task.name_for_alerts(), &error)))
            }
        }
    }

    /// Returns how many were stopped.
    pub async fn carry_out(mut self) -> Result<usize, ActionError> {
        self.halts.iter().for_each(Halt::announce);
        let answers = Arc::new(self.appeal.make().await);
        let halts = self.halts.into_iter().zip(std::iter::repeat(answers));
        let halts = halts.map(|(halt, answers)| async move { halt.carry_out(&answers).await });
        let outcomes = halts.collect::<JoinSet<_>>().join_all().await;
        let count = outcomes.iter().map(Vec::len).sum();
        let failed =
            outcomes.iter().flatten().filter_map(|(name, it)| Some(failure(name, it.as_ref().err()?)));
        self.failures.extend(failed);
        if self.failures.is_empty() { Ok(count) } else { Err(ActionError::Refused(self.failures.join(" "))) }
    }
}
