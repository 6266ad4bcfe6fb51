//! The reducer's effects as alerts and history entries.

use std::collections::BTreeMap;

use trueidle_lifecycle::{
    Costs, DueAlert, Effects, EndedWork, Lifecycle, Session, SessionKey, Task,
};

use crate::usage_report::WorkCost;
use crate::{Alert, EndedTask, Finished, labels, stoppable, text};

const DESCRIPTION_CHARACTERS: usize = 200;
const TITLE_CHARACTERS: usize = 200;

#[derive(Debug, Default)]
pub struct News {
    pub alerts: Vec<Alert>,
    pub finished: Vec<Finished>,
    /// What had finished before we looked. None of it has alerted.
    pub finished_earlier: Vec<Finished>,
}

impl News {
    /// `effects` must be the latest of `lifecycle`.
    pub fn of(effects: Effects, lifecycle: &Lifecycle) -> Self {
        let mut news = Self::default();
        if effects.alerts.is_empty()
            && effects.finished.is_empty()
            && effects.finished_earlier.is_empty()
        {
            return news;
        }
        let all = || lifecycle.sessions().chain(&effects.dropped);
        let sessions: BTreeMap<_, _> = all().map(|session| (session.key(), session)).collect();
        let labels: BTreeMap<_, _> = labels::labelled(sessions.values().copied())
            .map(|(session, label)| (session.key(), label))
            .collect();
        let label_of = |key: &SessionKey| labels.get(key).cloned().unwrap_or_default();
        let as_entry =
            |work: EndedWork| Some(entry(sessions.get(&work.key)?, label_of(&work.key), work));
        let as_alert =
            |due: DueAlert| Some(alert(sessions.get(&due.key)?, label_of(&due.key), due));
        news.alerts
            .extend(effects.alerts.into_iter().filter_map(as_alert));
        news.finished
            .extend(effects.finished.into_iter().filter_map(as_entry));
        news.finished_earlier
            .extend(effects.finished_earlier.into_iter().filter_map(as_entry));
        news
    }
}

fn alert(session: &Session, label: String, due: DueAlert) -> Alert {
    let task = due.task.as_ref().and_then(|id| session.task(id));
    let mut alert = Alert {
        kind: due.kind,
        at: due.at,
        session: session.id().clone(),
        text: due.text,
        key: due.key,
        cwd: session.cwd().map(str::to_owned),
        title: session.title().map(str::to_owned),
        work_started_at: due.work_started_at,
        cause_at: due.cause_at,
        label,
        machine: None,
        headline: String::new(),
        held_by: due.held_by,
        task: due.task,
        task_name: task.map(Task::name_for_alerts),
        task_stoppable: task.is_some_and(|task| stoppable::why_not(session, task).is_none()),
    };
    alert.headline = alert.headline();
    alert
}

fn entry(session: &Session, label: String, work: EndedWork) -> Finished {
    let cost = WorkCost::of(work.bill, session);
    Finished {
        at: work.ended_at,
        kind: work.kind,
        session: work.conversation,
        agent: session.identity().agent,
        label,
        machine: None,
        cwd: session.cwd().map(str::to_owned),
        text: work.text,
        unseen: work.is_news,
        tasks: work
            .tasks
            .iter()
            .filter_map(|task| ended_task(session, task))
            .collect(),
        key: work.key,
        title: session
            .title()
            .map(|title| text::one_line(title, TITLE_CHARACTERS)),
        branch: session
            .checkout()
            .and_then(|checkout| checkout.branch.clone()),
        reply: work.reply,
        prompt_reply: work.prompt_reply,
        resume: None,
        work_started_at: work.started_at,
        duration_seconds: work.ended_at.since(work.started_at).as_secs(),
        cause_at: work.cause_at,
        routine: work.is_routine,
        usage: cost.usage,
        background_usage: cost.background_usage,
        costliest_tasks: cost.costliest_tasks,
        profile: *session.profile(),
    }
}

fn ended_task(session: &Session, task: &Task) -> Option<EndedTask> {
    Some(EndedTask {
        id: task.facts.id.clone(),
        description: text::one_line(task.name(), DESCRIPTION_CHARACTERS),
        outcome: task.bad_ending()?,
        kind: task.facts.kind,
        started_at: task.started_at(),
        ended_at: task.ended_at(),
        output: task.last_output.clone(),
        usage: Costs::of(session).of_task(task).into(),
    })
}
