//! What a Stop asks of the plugin, before anything else is tried.

use std::collections::{BTreeMap, BTreeSet};

use tokio::task::JoinSet;
use trueidle_agents::live_agent;
use trueidle_lifecycle::{Process, Session, Task, TaskId, TaskKind};

use super::asking::helper_of;
use crate::helper::{Helper, HelperRequest};
use crate::observe::Sessions;

/// A process that lacks this variable has had its environment cleared, as by `env -i`.
const ALWAYS_INHERITED: &str = "SHELL";

/// Whether the plugin stopped each task that it was asked to, and if not, why.
pub(super) type Answers = BTreeMap<TaskId, Result<(), String>>;

#[derive(Debug, Default)]
pub(super) struct PluginRequests {
    requests: Vec<(Helper, HelperRequest)>,
    /// The tasks that go with a subagent, and that subagent.
    owned_tasks: Vec<(TaskId, TaskId)>,
}

/// What ends with a subagent, at any depth.
pub(super) fn work_under<'a>(
    session: &'a Session,
    subagent: &'a TaskId,
) -> impl Iterator<Item = &'a Task> {
    let work = session
        .tasks()
        .filter(|task| task.facts.kind != TaskKind::Schedule);
    work.filter(move |task| {
        session
            .owners_of(&task.facts.id)
            .any(|owner| owner == subagent)
    })
}

/// Whether a process of the agent's may have outlived the shell in whose process session it is.
/// Claude Code kills such a process with the subagent that ran the shell, and nothing says whose
/// shell it was. It may have no row, so this asks the process table, and says yes in doubt.
fn may_have_remains_of_a_shell(sessions: &Sessions, session: &Session, agent: Process) -> bool {
    let adapter = sessions.adapter_of(session);
    let pid_tag = adapter.and_then(|adapter| adapter.spec().commands.agent_pid_tag);
    let (Some(pid_tag), Ok(entries)) = (pid_tag, sessions.table.list()) else {
        return true;
    };
    let pids: BTreeSet<_> = entries.iter().map(|entry| entry.id.pid).collect();
    let agents_tag = (pid_tag.to_owned(), agent.pid.to_string());
    let may_be_the_agents =
        |process: Process| match sessions.table.tags(process, &[pid_tag, ALWAYS_INHERITED]) {
            Ok(Some(tags)) => tags.is_empty() || tags.contains(&agents_tag),
            Ok(None) | Err(_) => true,
        };
    entries
        .iter()
        .filter(|entry| entry.id.start >= agent.start && !pids.contains(&entry.session))
        .any(|entry| may_be_the_agents(entry.id))
}

impl PluginRequests {
    /// The plan is empty for a session that has no helper.
    pub fn plan(sessions: &Sessions, session: &Session, tasks: &[&Task]) -> PluginRequests {
        let mut planned = PluginRequests::default();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let Some(agent) = session.helper().and(live_agent(session)) else {
            return planned;
        };
        let targets: BTreeSet<_> = tasks.iter().map(|task| &task.facts.id).collect();
        for task in tasks.iter().filter(|task| !task.is_leftover()) {
            let id = task.facts.id.clone();
            let runner = sessions
                .records_of(session)
                .and_then(|records| records.runner(session, task))
                .unwrap_or(agent);
            let topmost = session
                .owners_of(&id)
                .filter(|owner| targets.contains(owner))
                .last();
            match (&task.facts.schedule, topmost) {
                (Some(schedule), _) => {
                    let request = HelperRequest::DeleteSchedule {
                        task: id,
                        wakeup: schedule.wakeup,
                    };
                    planned
                        .requests
                        .extend(helper_of(sessions, runner).map(|helper| (helper, request)));
                }
                (None, Some(subagent)) => planned.owned_tasks.push((id, subagent.clone())),
                (None, None) => groups
                    .entry((runner, task.facts.parent.clone()))
                    .or_default()
                    .push(id),
            }
        }
        for ((runner, owner), tasks) in groups {
            let are_all_its_work = owner.as_ref().is_some_and(|owner| {
                work_under(session, owner).all(|work| targets.contains(&work.facts.id))
                    && !may_have_remains_of_a_shell(sessions, session, runner)
            });
            let request = HelperRequest::StopTasks {
                tasks,
                owner,
                are_all_its_work,
            };
            planned
                .requests
                .extend(helper_of(sessions, runner).map(|helper| (helper, request)));
        }
        planned
    }

    pub async fn make(self) -> Answers {
        let asks = self
            .requests
            .into_iter()
            .map(|(helper, request)| answers_to(helper, request));
        let mut answers: Answers = asks
            .collect::<JoinSet<_>>()
            .join_all()
            .await
            .into_iter()
            .flatten()
            .collect();
        for (task, subagent) in self.owned_tasks {
            answers.extend(answers.get(&subagent).cloned().map(|answer| (task, answer)));
        }
        answers
    }
}

async fn answers_to(helper: Helper, request: HelperRequest) -> Answers {
    let tasks = request.tasks();
    let report = helper.ask(request).await;
    let answer = |task: TaskId| {
        let has_ended = report.wakeups_cancelled || report.ended.contains(&task);
        (
            task,
            has_ended
                .then_some(())
                .ok_or_else(|| report.error.clone().unwrap_or_default()),
        )
    };
    tasks.into_iter().map(answer).collect()
}
