//! Which of the view's words go where in the rows of the list.

use serde::Serialize;
use trueidle_lifecycle::wording::{Badge, Hint, Offer};
use trueidle_lifecycle::{
    AlertKind, SessionKey, SessionState, SessionView, Setback, TaskKind, TaskRef, TaskView, Time,
};

const MOST_BADGES: usize = 2;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SessionRow {
    key: SessionKey,
    project: String,
    folder: Option<String>,
    agent: &'static str,
    title: Option<String>,
    /// These two choose its colour.
    state: SessionState,
    rest: Option<AlertKind>,
    state_label: String,
    state_with_time: String,
    is_asking: bool,
    question: Option<String>,
    last_words: Option<String>,
    setbacks: Vec<String>,
    terminal: Offer,
    interrupt: Offer,
    stop_all: Offer,
    reset: Offer,
    tasks: Vec<TaskRow>,
}

impl SessionRow {
    pub fn new(session: &SessionView, has_plugin: bool, now: Time) -> Self {
        let tasks = session.tasks.iter().zip(session.hints(has_plugin, now));
        Self {
            key: session.key.clone(),
            project: session.project(),
            folder: session.cwd.clone(),
            agent: session.profile.short_name,
            title: session.title.clone(),
            state: session.state,
            rest: session.rest().map(|rest| rest.kind),
            state_label: session.state_label(),
            state_with_time: session.state_with_time(now),
            is_asking: session.question.is_some(),
            question: session.question.as_ref().and_then(|question| question.text.clone()),
            last_words: session.last_words().map(str::to_owned),
            setbacks: session.setbacks.iter().map(Setback::label).collect(),
            terminal: session.offer_terminal(),
            interrupt: session.offer_interrupt(),
            stop_all: session.offer_stop_all(),
            reset: session.offer_reset(),
            tasks: tasks.map(|(task, hint)| TaskRow::new(session, task, hint, now)).collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct TaskRow {
    target: TaskRef,
    kind: TaskKind,
    name: String,
    detail: String,
    timing: String,
    badges: Vec<String>,
    has_warning: bool,
    is_nested: bool,
    is_ignored: bool,
    is_runaway: bool,
    button: Option<Offer>,
    is_stoppable: bool,
    alarm: Option<String>,
    why_not_stoppable: Option<String>,
    hint: Option<Hint>,
    /// The rest is for when the row is open.
    command: Option<String>,
    description: Option<String>,
    has_output: bool,
    has_readings: bool,
    waiting: Option<Offer>,
    rule: Option<Offer>,
}

impl TaskRow {
    fn new(session: &SessionView, task: &TaskView, hint: Option<Hint>, now: Time) -> Self {
        // The button and the alarm say these.
        let badges = task.badges().filter(|badge| !matches!(badge, Badge::Stopping | Badge::Runaway));
        Self {
            target: task.target(session),
            kind: task.kind,
            name: task.name().to_owned(),
            detail: task.detail().unwrap_or_else(|| task.kind.name().into()),
            timing: task.timing(now),
            badges: badges.take(MOST_BADGES).map(|badge| badge.to_string()).collect(),
            has_warning: task.badges().any(Badge::is_warning),
            is_nested: task.is_nested(session),
            is_ignored: task.ignored,
            is_runaway: task.runaway.is_some(),
            button: task.button(session),
            is_stoppable: task.stoppable,
            alarm: task.alarm(),
            // The hint says it in fewer words.
            why_not_stoppable: task.why_not_stoppable.clone().filter(|_| !task.needs_plugin),
            hint,
            command: task.command.clone(),
            description: task.description.clone(),
            has_output: task.has_output(session),
            has_readings: task.has_readings(),
            waiting: task.offer_waiting(session),
            rule: task.offer_rule(session),
        }
    }
}
