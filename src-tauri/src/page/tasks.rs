//! Which of the view's words go where in the row of a task.

use serde::Serialize;
use trueidle_lifecycle::{TaskKind, TaskRef, Time};
use trueidle_view::markdown::{self, Span};
use trueidle_view::wording::{Badge, Hint, Offer};
use trueidle_view::{SessionView, TaskView, text};

use super::usage::Cost;

const MOST_BADGES: usize = 2;
/// The row shows one line, and the open row all of it.
const DETAIL_CHARACTERS: usize = 300;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TaskRow {
    target: TaskRef,
    kind: TaskKind,
    name: String,
    detail: Vec<Span>,
    timing: String,
    figures: Option<String>,
    badges: Vec<String>,
    has_warning: bool,
    is_nested: bool,
    is_ignored: bool,
    is_runaway: bool,
    button: Option<Offer>,
    release: Option<Offer>,
    is_stoppable: bool,
    alarm: Option<String>,
    why_not_stoppable: Option<String>,
    hint: Option<Hint>,
    /// The rest is for when the row is open.
    command: Option<String>,
    description: Option<String>,
    /// A schedule's.
    prompt: Option<String>,
    last_firing: Option<String>,
    last_firings_reply: Vec<Span>,
    cost: Option<Cost>,
    has_output: bool,
    has_readings: bool,
    waiting: Option<Offer>,
    rule: Option<Offer>,
}

impl TaskRow {
    pub fn new(session: &SessionView, task: &TaskView, hint: Option<Hint>, now: Time) -> Self {
        // The button and the alarm say these.
        let badges = task
            .badges()
            .filter(|badge| !matches!(badge, Badge::Stopping | Badge::Runaway));
        let firing = task.last_firing.as_ref();
        Self {
            target: task.target(session),
            kind: task.kind,
            name: task.name().to_owned(),
            detail: detail_of(session, task),
            timing: task.timing(now),
            figures: task.figures(),
            cost: Cost::of(task.usage),
            badges: badges
                .take(MOST_BADGES)
                .map(|badge| badge.to_string())
                .collect(),
            has_warning: task.badges().any(Badge::is_warning),
            is_nested: task.is_nested(session),
            is_ignored: task.ignored,
            is_runaway: task.runaway.is_some(),
            button: task.button(session),
            release: task.offer_release(session),
            is_stoppable: task.stoppable,
            alarm: task.alarm(),
            // The hint says it in fewer words.
            why_not_stoppable: task
                .why_not_stoppable
                .clone()
                .filter(|_| !task.needs_plugin),
            hint,
            command: task.command.clone(),
            description: task.description.clone(),
            prompt: task.prompt.clone(),
            last_firing: (task.kind == TaskKind::Schedule).then(|| match firing {
                Some(firing) => format!("Last fired {}", text::ago(now.since(firing.at))),
                None => "It has not fired in this session".into(),
            }),
            last_firings_reply: markdown::spans(
                firing
                    .and_then(|firing| firing.reply.as_deref())
                    .unwrap_or_default(),
            ),
            has_output: task.has_output,
            has_readings: task.has_readings(),
            waiting: task.offer_waiting(session),
            rule: task.offer_rule(session),
        }
    }
}

fn detail_of(session: &SessionView, task: &TaskView) -> Vec<Span> {
    let clipped = |span: Span| Span {
        text: span.text.chars().take(DETAIL_CHARACTERS).collect(),
        ..span
    };
    let detail: Vec<_> = task.detail(session).into_iter().map(clipped).collect();
    if detail.is_empty() {
        vec![Span::words(task.kind.name())]
    } else {
        detail
    }
}
