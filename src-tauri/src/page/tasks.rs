//! Which of the view's words go where in the row of a task.

use serde::Serialize;
use trueidle_lifecycle::{SessionState, TaskKind, TaskRef, Time};
use trueidle_view::markdown::{self, Span};
use trueidle_view::wording::{Badge, Offer};
use trueidle_view::{SessionView, TaskView, text};

use super::usage::Cost;

const MOST_PORTS: usize = 2;
/// The row shows one line, and the open row all of it.
const DETAIL_CHARACTERS: usize = 300;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TaskRow {
    target: TaskRef,
    kind: TaskKind,
    name: String,
    detail: Vec<Span>,
    /// The most important first, since those that do not fit are left out.
    chips: Vec<Chip>,
    timing: String,
    /// What the filter looks in.
    search: String,
    is_nested: bool,
    is_ignored: bool,
    is_runaway: bool,
    stop: Option<Offer>,
    why_not_stoppable: Option<String>,
    /// "Don't wait", or its undoing.
    waiting: Option<Offer>,
    /// `waiting` is shown even without the pointer or the focus.
    suggests_waiting: bool,
    /// A second line, for a runaway or a Stop that failed.
    alarm: Option<String>,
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
    rule: Option<Offer>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Chip {
    text: String,
    /// For its tooltip.
    in_full: String,
    is_warning: bool,
}

impl Chip {
    fn plain(text: String) -> Self {
        Self {
            in_full: text.clone(),
            text,
            is_warning: false,
        }
    }
}

impl TaskRow {
    pub fn new(session: &SessionView, task: &TaskView, now: Time) -> Self {
        let firing = task.last_firing.as_ref();
        Self {
            target: task.target(session),
            kind: task.kind,
            name: task.name().to_owned(),
            detail: detail_of(session, task),
            chips: chips_of(session, task),
            timing: task.timing(now),
            search: search_text(task),
            is_nested: task.is_nested(session),
            is_ignored: task.ignored,
            is_runaway: task.runaway.is_some(),
            stop: task.offer_stop(session).ok(),
            why_not_stoppable: task.why_not_stoppable.clone(),
            waiting: task.offer_waiting(session),
            suggests_waiting: task.may_be_endless(session, now),
            alarm: alarm_of(task),
            cost: Cost::of(task.usage),
            command: task.command.clone(),
            description: task.description.clone(),
            prompt: task.prompt.clone(),
            last_firing: (task.kind == TaskKind::Schedule).then(|| match firing {
                Some(firing) => format!("Last fired {}", text::ago(now.since(firing.at))),
                None => "Not fired yet in this session".into(),
            }),
            last_firings_reply: markdown::spans(
                firing
                    .and_then(|firing| firing.reply.as_deref())
                    .unwrap_or_default(),
            ),
            has_output: task.has_output,
            has_readings: task.has_readings(),
            rule: task.offer_rule(session),
        }
    }
}

fn detail_of(session: &SessionView, task: &TaskView) -> Vec<Span> {
    let clipped = |span: Span| Span {
        text: span.text.chars().take(DETAIL_CHARACTERS).collect(),
        ..span
    };
    task.detail(session).into_iter().map(clipped).collect()
}

fn chips_of(session: &SessionView, task: &TaskView) -> Vec<Chip> {
    let mut chips = Vec::new();
    for port in task.ports.iter().take(MOST_PORTS) {
        chips.push(Chip {
            in_full: format!("Listens on port {port}"),
            ..Chip::plain(format!(":{port}"))
        });
    }
    // A runaway's cost is in its alarm.
    if let (Some(cost), None) = (task.usage.in_brief(), &task.runaway) {
        chips.push(Chip {
            in_full: task.usage.in_words().unwrap_or_default(),
            ..Chip::plain(cost)
        });
    }
    chips.extend(task.notable_load().map(Chip::plain));
    for badge in task.badges() {
        let is_said_elsewhere = match badge {
            Badge::Stopping | Badge::Runaway | Badge::Port(_) | Badge::Woke(_) => true,
            Badge::LeftOver => session.state == SessionState::Ended,
            Badge::Inherited | Badge::Restarted | Badge::NotWaitedFor => false,
        };
        if !is_said_elsewhere {
            chips.push(Chip {
                is_warning: badge.is_warning(),
                ..Chip::plain(badge.to_string())
            });
        }
    }
    chips
}

/// A runaway's reason, and then whatever it has cost that the reason leaves out.
fn alarm_of(task: &TaskView) -> Option<String> {
    let alarm = task.alarm()?;
    let cost = if alarm.contains("tokens") {
        task.usage.cost_usd.map(text::dollars)
    } else {
        task.usage.in_words()
    };
    Some(match cost {
        _ if task.stop_error.is_some() => alarm,
        Some(cost) => format!("{alarm} So far: {cost}."),
        None => format!("{alarm} It is still running."),
    })
}

fn search_text(task: &TaskView) -> String {
    let mut parts = vec![task.name().to_owned()];
    if let Some(command) = &task.command {
        parts.push(command.chars().take(DETAIL_CHARACTERS).collect());
    }
    parts.extend(task.ports.iter().map(|port| format!(":{port}")));
    parts.join("\n")
}
