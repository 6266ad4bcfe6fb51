//! The reducer's effects as alerts and history entries.

use std::collections::BTreeMap;

use trueidle_lifecycle::{DueAlert, Effects, EndedWork, Lifecycle, Session, SessionKey, Task};

use crate::{Alert, EndedTask, Finished, labels, text};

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
    };
    alert.headline = alert.headline();
    alert
}

fn entry(session: &Session, label: String, work: EndedWork) -> Finished {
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
        tasks: work.tasks.iter().filter_map(ended_task).collect(),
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
        profile: *session.profile(),
    }
}

fn ended_task(task: &Task) -> Option<EndedTask> {
    Some(EndedTask {
        id: task.facts.id.clone(),
        description: text::one_line(task.name(), DESCRIPTION_CHARACTERS),
        outcome: task.bad_ending()?,
        kind: task.facts.kind,
        started_at: task.started_at(),
        ended_at: task.ended_at(),
        output: task.last_output.clone(),
    })
}
