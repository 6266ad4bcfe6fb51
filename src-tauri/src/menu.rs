//! The tray menu as plain data.
//!
//! Stop sits in a submenu of its task and repeats the task's name. A list that shifts under the
//! pointer can therefore open the wrong submenu, but not stop the wrong task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueidle_engine::Ignore;
use trueidle_lifecycle::text::one_line;
use trueidle_lifecycle::{SessionKey, SessionView, Snapshot, TaskId, TaskKind, TaskState, TaskView, Time};

const NAME_CHARACTERS: usize = 44;
/// More would run off the screen. The window lists them all.
const MOST_SESSIONS: usize = 12;
const MOST_TASKS: usize = 12;

/// Written into the menu item's id, so that a click names its target and never a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Stop(TaskId),
    Ignore(TaskId, Ignore),
    StopAll(SessionKey),
    GoToTerminal(SessionKey),
    AskToReset(SessionKey),
    Pause(bool),
    /// It switches to the opposite of what is on disk, which a desktop's own settings may have changed.
    ToggleStartAtLogin,
    ShowSettings,
    ShowList,
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// With no action it is greyed out.
    Row {
        label: String,
        action: Option<Action>,
    },
    Submenu {
        label: String,
        items: Vec<Item>,
    },
    Switch {
        label: &'static str,
        action: Action,
        is_on: bool,
    },
    Separator,
}

impl Item {
    /// Equal apart from the wording, which can be changed in place.
    pub fn has_same_targets(these: &[Self], those: &[Self]) -> bool {
        these.len() == those.len()
            && these.iter().zip(those).all(|pair| match pair {
                (Self::Row { action: one, .. }, Self::Row { action: other, .. }) => one == other,
                (Self::Submenu { items: one, .. }, Self::Submenu { items: other, .. }) => {
                    Self::has_same_targets(one, other)
                }
                (one, other) => one == other,
            })
    }
}

fn row(label: impl Into<String>, action: Action) -> Item {
    Item::Row { label: label.into(), action: Some(action) }
}

fn note(text: &str) -> Item {
    Item::Row { label: one_line(text, 80), action: None }
}

pub fn describe(snapshot: &Snapshot, starts_at_login: bool, now: Time) -> Vec<Item> {
    let mut items = vec![row("Show list", Action::ShowList), Item::Separator];
    if snapshot.sessions.is_empty() {
        items.extend([note("No agent is running"), Item::Separator]);
    }
    let mut sessions: Vec<_> = snapshot.sessions.iter().collect();
    if sessions.len() > MOST_SESSIONS {
        sessions.sort_by_key(|session| session.tasks.is_empty() && !session.busy);
    }
    for session in sessions.iter().take(MOST_SESSIONS) {
        items.push(session_item(session));
        items.extend(session.tasks.iter().take(MOST_TASKS).map(|task| task_item(task, now)));
        items.extend(more(session.tasks.len().saturating_sub(MOST_TASKS), "tasks"));
        items.push(Item::Separator);
    }
    items.extend(more(sessions.len().saturating_sub(MOST_SESSIONS), "sessions"));
    let paused = snapshot.notifications_paused;
    items.push(row(
        if paused { "Resume notifications" } else { "Pause notifications" },
        Action::Pause(!paused),
    ));
    items.push(Item::Switch {
        label: "Start at login",
        action: Action::ToggleStartAtLogin,
        is_on: starts_at_login,
    });
    items.extend([row("Settings…", Action::ShowSettings), row("Quit", Action::Quit)]);
    items
}

fn more(count: usize, what: &str) -> Option<Item> {
    (count > 0).then(|| row(format!("More {what} ({count})…"), Action::ShowList))
}

fn session_item(session: &SessionView) -> Item {
    let reset = Item::Row {
        label: "Reset…".into(),
        action: session.resettable.then(|| Action::AskToReset(session.key.clone())),
    };
    let mut items = vec![row("Go to terminal", Action::GoToTerminal(session.key.clone()))];
    if session.tasks.iter().any(|task| task.stoppable && !task.leftover) {
        items.push(row(format!("Stop all in {}", session.project()), Action::StopAll(session.key.clone())));
    }
    items.push(reset);
    Item::Submenu { label: format!("{} · {}", session.project(), session.state_label()), items }
}

fn task_item(task: &TaskView, now: Time) -> Item {
    let name = one_line(task.name(), NAME_CHARACTERS);
    let stop = match (&task.why_not_stoppable, task.state) {
        (Some(reason), _) => note(reason),
        (None, TaskState::Stopping) => note("Stopping…"),
        (None, TaskState::Running) => row(format!("Stop “{name}”"), Action::Stop(task.id.clone())),
    };
    // The first row is never Stop, since a submenu opens with its first row beside the pointer.
    let detail = task.command.as_deref().or(task.schedule.as_deref()).unwrap_or(task.kind.name());
    let ignore = |label, how| row(label, Action::Ignore(task.id.clone(), how));
    let mut items = vec![note(detail), stop];
    match (task.leftover, task.ignored) {
        (true, _) => {}
        (_, true) => items.push(ignore("Wait for this again", Ignore::Undo)),
        _ => items.push(ignore("Don’t wait for this", Ignore::Once)),
    }
    if !task.ignored_by_rule && !task.leftover && (task.command.is_some() || task.schedule.is_some()) {
        items.push(ignore("Never wait for it in this project", Ignore::Always));
    }
    let marks = [
        (task.runaway.is_some(), " · runaway"),
        (task.orphaned, " · orphaned"),
        (task.ignored, " · not waited for"),
    ];
    let mark = marks.iter().find(|(is_set, _)| *is_set).map_or("", |(_, mark)| mark);
    Item::Submenu { label: format!("    {name} · {}{mark}", timing(task, now)), items }
}

fn timing(task: &TaskView, now: Time) -> String {
    match (task.kind, task.next_fire_at) {
        (TaskKind::Schedule, Some(due)) if due >= now => format!("in {}", rough(due.since(now))),
        (TaskKind::Schedule, _) => task.timing(now),
        _ => rough(now.since(task.started_at)),
    }
}

fn rough(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// How soon a time in the menu will be out of date. Seconds are shown for a minute only, so that a
/// tray beside long-running work hardly ever wakes.
pub fn next_tick(snapshot: &Snapshot, now: Time) -> Option<Duration> {
    let tasks = snapshot.sessions.iter().flat_map(|session| &session.tasks);
    let spans = tasks.filter_map(|task| match task.kind {
        TaskKind::Schedule => task
            .next_fire_at
            .filter(|due| *due >= now)
            .map(|due| due.since(now).saturating_sub(Duration::from_secs(20))),
        _ => Some(now.since(task.started_at)),
    });
    spans.min().map(|shortest| Duration::from_secs(if shortest.as_secs() < 60 { 1 } else { 20 }))
}
