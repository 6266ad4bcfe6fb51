//! Stop, and Stop all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::task::JoinSet;
use trueidle_agents::plan::Target;
use trueidle_lifecycle::{Leader, ScheduleOwner, Session, SessionKey, Task, TaskId, TaskRef};
use trueidle_view::stoppable;

use super::action_log::ActionLog;
use super::asking::wrapper_of;
use super::kill_set::KillSet;
use super::plugin_requests::{PluginRequests, work_under};
use super::safety::Planner;
use super::stop_batch::StopBatch;
use crate::error::ActionError;
use crate::observe::Sessions;

/// A Stop that is ready to be carried out.
#[derive(Debug)]
pub struct Stop {
    task: TaskId,
    plugin_requests: PluginRequests,
    batch: StopBatch,
    /// What the plugin ends along with a subagent.
    subagents_work: Option<StopBatch>,
}

/// The Stops of all of a session's tasks, and the reasons for those that have none.
#[derive(Debug)]
pub struct StopAll {
    plugin_requests: PluginRequests,
    batches: Vec<StopBatch>,
    failures: Vec<String>,
}

fn batch_together(
    session: &Session,
    tasks: &[&Task],
    planner: &Planner,
) -> Result<StopBatch, ActionError> {
    let mut batch = plan_batch(Target::Tasks(session, tasks), tasks, true, planner)?;
    let mut task_of = BTreeMap::new();
    for (index, task) in tasks.iter().enumerate() {
        task_of.extend(
            Target::Task(session, task)
                .leaders()
                .iter()
                .map(|leader| (leader.pid, index)),
        );
    }
    let leaders = planner.leaders_above(
        &batch.kill_set.family,
        &task_of.keys().copied().collect::<BTreeSet<_>>(),
    );
    batch.owners = leaders
        .into_iter()
        .map(|(member, leader)| (member, task_of[&leader]))
        .collect();
    Ok(batch)
}

fn batch_of_twins(
    session: &Session,
    twins: &[&Task],
    planner: &Planner,
) -> Result<StopBatch, ActionError> {
    let mut batch = plan_batch(Target::Twins(session, twins[0]), twins, true, planner)?;
    if batch.kill_set.family.members().next().is_none() {
        batch.has_leader = false;
        if batch.ask.is_none() {
            require_stoppable(session, twins[0], planner)?;
            batch.has_leader = has_known_processes(session, twins[0]);
        }
    }
    Ok(batch)
}

fn plan_batch(
    target: Target,
    tasks: &[&Task],
    has_leader: bool,
    planner: &Planner,
) -> Result<StopBatch, ActionError> {
    let session = target.session();
    let plan = planner.safe_plan(target)?;
    let are_tasks = tasks
        .iter()
        .all(|task| !task.is_leftover() && task.facts.schedule.is_none());
    Ok(StopBatch {
        tasks: tasks
            .iter()
            .map(|task| (task.facts.id.clone(), task.name_for_alerts()))
            .collect(),
        kill_set: KillSet::of(planner, target, plan.family, plan.lookalikes)?,
        owners: BTreeMap::new(),
        has_leader,
        wrapper: wrapper_of(planner.sessions, session).filter(|_| are_tasks),
        ask: plan.ask,
        log: ActionLog::of(planner.sessions, session),
    })
}

fn require_stoppable(session: &Session, task: &Task, planner: &Planner) -> Result<(), ActionError> {
    if let Some(reason) = stoppable::why_not(session, task) {
        return Err(ActionError::Refused(reason));
    }
    require_unprotected(session, task, planner)
}

/// Whether signals alone can stop the task. A leader that is known to have gone counts too.
fn has_known_processes(session: &Session, task: &Task) -> bool {
    let has_leader = !Target::Task(session, task).leaders().is_empty();
    has_leader || (task.facts.kind.has_process() && task.leader == Leader::Gone)
}

fn require_unprotected(
    session: &Session,
    task: &Task,
    planner: &Planner,
) -> Result<(), ActionError> {
    planner.refuse_protected(task, &Target::Task(session, task).leaders())
}

impl Stop {
    pub fn plan(sessions: &Sessions, target: &TaskRef) -> Result<Self, ActionError> {
        let (session, task) = sessions.task(target)?;
        let planner = Planner::new(sessions)?;
        require_stoppable(session, task, &planner)?;
        let has_leader = has_known_processes(session, task);
        let subagents_work: Vec<_> = work_under(session, &task.facts.id)
            .filter(|_| session.helper().is_some())
            .collect();
        subagents_work
            .iter()
            .try_for_each(|task| require_unprotected(session, task, &planner))?;
        Ok(Self {
            task: task.facts.id.clone(),
            plugin_requests: PluginRequests::plan(
                sessions,
                session,
                &[&[task], &subagents_work[..]].concat(),
            ),
            batch: plan_batch(Target::Task(session, task), &[task], has_leader, &planner)?,
            subagents_work: (!subagents_work.is_empty())
                .then(|| batch_together(session, &subagents_work, &planner))
                .transpose()?,
        })
    }

    /// Returns once all of the task's processes are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        self.batch.announce();
        let answers = self.plugin_requests.make().await;
        let subagents_work = self
            .subagents_work
            .filter(|_| matches!(answers.get(&self.task), Some(Ok(()))));
        if let Some(batch) = &subagents_work {
            batch.announce();
        }
        let mut outcomes = self.batch.carry_out(&answers).await;
        if let Some(subagents_work) = subagents_work {
            outcomes.extend(subagents_work.carry_out(&answers).await);
        }
        outcomes.into_iter().try_for_each(|(_, outcome)| outcome)
    }
}

/// The tray logs it, so `task` holds no arguments.
fn failure(task: &str, error: &dyn std::error::Error) -> String {
    format!("\"{task}\" did not stop: {error}")
}

impl StopAll {
    /// A leftover or a durable cron goes only by its own Stop. The other schedules go too if it has
    /// the plugin.
    pub fn plan(sessions: &Sessions, key: &SessionKey) -> Result<Self, ActionError> {
        let session = sessions.session(key)?;
        let is_covered = |task: &&Task| match &task.facts.schedule {
            Some(schedule) => {
                session.helper().is_some() && schedule.owner == ScheduleOwner::Conversation
            }
            None => !task.is_leftover(),
        };
        let tasks = session.tasks().filter(is_covered);
        Ok(Self::of(session, tasks, &Planner::new(sessions)?))
    }

    pub(super) fn of<'a>(
        session: &'a Session,
        tasks: impl Iterator<Item = &'a Task>,
        planner: &Planner,
    ) -> Self {
        let mut all = Self {
            plugin_requests: PluginRequests::default(),
            batches: Vec::new(),
            failures: Vec::new(),
        };
        let mut with_leaders = Vec::new();
        let mut twins = BTreeMap::<_, Vec<_>>::new();
        for task in tasks {
            match require_stoppable(session, task, planner) {
                // A leftover's plan differs from a task's, so it has a batch of its own.
                Ok(()) if task.is_leftover() => all.add(
                    plan_batch(Target::Task(session, task), &[task], true, planner),
                    &[task],
                ),
                Ok(()) if has_known_processes(session, task) => with_leaders.push(task),
                // A task that cannot be told from its twins has no Stop of its own, but goes with
                // them.
                _ if matches!(task.leader, Leader::Unclear(_)) => {
                    twins.entry(&task.facts.command).or_default().push(task)
                }
                Ok(()) => all.add(
                    plan_batch(Target::Task(session, task), &[task], false, planner),
                    &[task],
                ),
                Err(error) => all.add(Err(error), &[task]),
            }
        }
        if !with_leaders.is_empty() {
            all.add(
                batch_together(session, &with_leaders, planner),
                &with_leaders,
            );
        }
        for twins in twins.values() {
            all.add(batch_of_twins(session, twins, planner), twins);
        }
        let covered = all
            .batches
            .iter()
            .flat_map(|batch| &batch.tasks)
            .filter_map(|(id, _)| session.task(id));
        all.plugin_requests =
            PluginRequests::plan(planner.sessions, session, &covered.collect::<Vec<_>>());
        all
    }

    fn add(&mut self, planned: Result<StopBatch, ActionError>, tasks: &[&Task]) {
        match planned {
            Ok(batch) => self.batches.push(batch),
            Err(error) => self.failures.extend(
                tasks
                    .iter()
                    .map(|task| failure(&task.name_for_alerts(), &error)),
            ),
        }
    }

    /// Returns how many were stopped.
    pub async fn carry_out(self) -> Result<usize, ActionError> {
        let (count, failures) = self.try_each().await;
        if failures.is_empty() {
            Ok(count)
        } else {
            Err(ActionError::Refused(failures.join(" ")))
        }
    }

    /// Returns how many were stopped, and a sentence for each that was not.
    pub(super) async fn try_each(mut self) -> (usize, Vec<String>) {
        for batch in &self.batches {
            batch.announce();
        }
        let answers = Arc::new(self.plugin_requests.make().await);
        let batches = self.batches.into_iter().zip(std::iter::repeat(answers));
        let batches =
            batches.map(|(batch, answers)| async move { batch.carry_out(&answers).await });
        let outcomes = batches.collect::<JoinSet<_>>().join_all().await;
        let count = outcomes
            .iter()
            .flatten()
            .filter(|(_, outcome)| outcome.is_ok())
            .count();
        let failed = outcomes
            .iter()
            .flatten()
            .filter_map(|(name, outcome)| Some(failure(name, outcome.as_ref().err()?)));
        self.failures.extend(failed);
        (count, self.failures)
    }
}
