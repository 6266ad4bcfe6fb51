//! The tray menu as plain data.
//!
//! Stop sits in a submenu of its task and repeats the task's name. A list that shifts under the
//! pointer can therefore open the wrong submenu, but not stop the wrong task.

use std::time::Duration;

use trueidle_lifecycle::{TaskKind, Time};
use trueidle_view::text::short_line;
use trueidle_view::wording::{Action, Badge, Listed, Offer};
use trueidle_view::{Section, SessionView, Snapshot, TaskView, markdown};

use crate::controller::Click;
use crate::status::Status;

/// More would run off the screen, unless they all need the person. The window lists them all.
const MOST_SESSIONS: usize = 12;
const MOST_TASKS: usize = 12;
const NEED_CHARACTERS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// With no click it is greyed out.
    Row {
        label: String,
        click: Option<Click>,
    },
    Submenu {
        label: String,
        items: Vec<Item>,
    },
    Switch {
        label: &'static str,
        click: Click,
        is_on: bool,
    },
    Separator,
}

impl Item {
    /// Equal apart from the wording, which can be changed in place.
    pub fn has_same_targets(these: &[Self], those: &[Self]) -> bool {
        these.len() == those.len()
            && these.iter().zip(those).all(|pair| match pair {
                (Self::Row { click: one, .. }, Self::Row { click: other, .. }) => one == other,
                (Self::Submenu { items: one, .. }, Self::Submenu { items: other, .. }) => {
                    Self::has_same_targets(one, other)
                }
                (one, other) => one == other,
            })
    }
}

fn row(label: impl Into<String>, click: Click) -> Item {
    Item::Row {
        label: label.into(),
        click: Some(click),
    }
}

fn offered(offer: Offer) -> Item {
    Item::Row {
        label: offer.full_label,
        click: offer.action.map(Click::Act),
    }
}

fn note(text: &str) -> Item {
    Item::Row {
        label: short_line(text, 80),
        click: None,
    }
}

pub fn describe(status: &Status, starts_at_login: bool, now: Time) -> Vec<Item> {
    let snapshot = &status.snapshot;
    let mut items = vec![
        next_item(snapshot),
        row("Show list", Click::ShowList),
        Item::Separator,
    ];
    let offline = snapshot
        .machines
        .iter()
        .filter(|machine| machine.disconnected_since.is_some());
    items.extend(offline.map(|machine| note(&format!("{} is disconnected", machine.host))));
    if let Some(why) = status.why_empty() {
        items.extend([note(why), Item::Separator]);
    }
    let (idle, mut listed): (Vec<_>, Vec<_>) = snapshot
        .in_order()
        .into_iter()
        .partition(|listed| listed.section() == Section::Idle);
    let left_out = listed
        .split_off(
            listed
                .len()
                .min(MOST_SESSIONS.max(snapshot.needing_you() + snapshot.runaways())),
        )
        .len();
    for section in listed.chunk_by(|one, other| one.section() == other.section()) {
        items.push(note(section[0].section().heading()));
        for listed in section {
            items.push(session_item(*listed, now));
            items.extend(
                listed
                    .session()
                    .filter(|session| !hides_its_tasks(session))
                    .into_iter()
                    .flat_map(|session| task_items(session, now)),
            );
        }
        items.extend(section[0].section().offer().map(offered));
        items.push(Item::Separator);
    }
    items.extend(more(left_out + snapshot.more_ended, "sessions"));
    if let Some(label) = snapshot.idle_sessions() {
        let sessions = idle
            .iter()
            .take(MOST_SESSIONS)
            .map(|listed| session_item(*listed, now));
        let folded = sessions
            .chain(more(idle.len().saturating_sub(MOST_SESSIONS), "sessions"))
            .collect();
        items.extend([
            Item::Submenu {
                label,
                items: folded,
            },
            Item::Separator,
        ]);
    }
    // The menu reads no files, so it offers the plugin only for a task that lacks a Stop.
    let plugins = snapshot.plugin_offers(true).into_iter();
    items.extend(plugins.map(|plugin| offered(plugin.offer)));
    items.extend(snapshot.offer_stop_everything().map(offered));
    if snapshot.keeping_awake {
        items.push(note("Keeping the computer awake"));
    }
    let paused = snapshot.notifications_paused;
    items.push(row(
        if paused {
            "Resume notifications"
        } else {
            "Pause notifications"
        },
        Click::Pause(!paused),
    ));
    items.push(Item::Switch {
        label: "Start at login",
        click: Click::ToggleStartAtLogin,
        is_on: starts_at_login,
    });
    items.extend([
        row("Settings…", Click::ShowSettings),
        row("Quit", Click::Quit),
    ]);
    items
}

/// A session's tasks must not push another question off the screen, so they go in its submenu.
fn hides_its_tasks(session: &SessionView) -> bool {
    session.question.is_some() && !session.has_a_runaway()
}

fn more(count: usize, what: &str) -> Option<Item> {
    (count > 0).then(|| row(format!("More {what} ({count})…"), Click::ShowList))
}

/// The item is there even with nowhere to go, so that it moves no other row.
fn next_item(snapshot: &Snapshot) -> Item {
    let nowhere = if snapshot.runaways() > 0 {
        "A runaway needs you"
    } else {
        "Nothing needs you"
    };
    snapshot.next_to_visit().map_or(note(nowhere), |next| {
        row(
            format!("Go to {}", next.label()),
            Click::Act(Action::GoToTerminal(next.key().clone())),
        )
    })
}

fn session_item(listed: Listed, now: Time) -> Item {
    let question = listed
        .session()
        .and_then(|session| session.question.as_ref());
    // What it is doing changes too often for a menu.
    let words = match (question, listed.section()) {
        (Some(question), _) => question.text.clone(),
        (_, Section::Running) => None,
        _ if listed.session().is_some_and(SessionView::has_a_runaway) => None,
        _ => Some(markdown::join(&listed.gist())),
    };
    let words = words.filter(|words| !words.is_empty());
    // On GNOME a click on the icon opens this menu, and there is no tooltip.
    let need = words
        .as_ref()
        .filter(|_| listed.section() == Section::NeedsYou);
    let need = need
        .map(|words| format!(": {}", short_line(words, NEED_CHARACTERS)))
        .unwrap_or_default();
    let mut items = Vec::from_iter(words.map(|words| note(&words)));
    match listed.session() {
        Some(session) => {
            let if_possible = |offer: Offer| offer.action.is_some().then_some(offer);
            let interrupt = if_possible(session.offer_interrupt());
            let stop_all = if_possible(session.offer_stop_all());
            // Interrupt comes and goes with each turn, so it is after the others, where it moves
            // none of them.
            let offers = [
                if_possible(session.offer_terminal()),
                listed.offer_seen(),
                stop_all,
                Some(session.offer_reset()),
                interrupt,
            ];
            items.extend(offers.into_iter().flatten().map(offered));
            if hides_its_tasks(session) {
                items.extend(task_items(session, now));
            }
        }
        None => {
            items.push(row(
                "Resume…",
                Click::Act(Action::GoToTerminal(listed.key().clone())),
            ));
            items.extend(listed.offer_seen().map(offered));
        }
    }
    Item::Submenu {
        label: format!("{} · {}{need}", listed.label(), listed.state()),
        items,
    }
}

fn task_items(session: &SessionView, now: Time) -> impl Iterator<Item = Item> {
    let tasks = session
        .tasks
        .iter()
        .take(MOST_TASKS)
        .map(move |task| task_item(session, task, now));
    tasks.chain(more(
        session.tasks.len().saturating_sub(MOST_TASKS),
        "tasks",
    ))
}

fn task_item(session: &SessionView, task: &TaskView, now: Time) -> Item {
    // The first row is never Stop, since a submenu opens with its first row beside the pointer.
    let detail = task
        .command
        .as_deref()
        .or(task.schedule.as_deref())
        .unwrap_or(task.kind.name());
    let mut items = vec![
        note(detail),
        task.offer_stop(session).map_or_else(note, offered),
    ];
    items.extend(
        [task.offer_waiting(session), task.offer_rule(session)]
            .into_iter()
            .flatten()
            .map(offered),
    );
    let badge = task
        .badges()
        .find(|badge| !matches!(badge, Badge::Stopping | Badge::Woke(_) | Badge::Port(_)));
    let badge = badge.map(|badge| format!(" · {badge}")).unwrap_or_default();
    Item::Submenu {
        label: format!(
            "    {} · {}{badge}",
            task.short_name(),
            task.rough_timing(now)
        ),
        items,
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
    spans
        .min()
        .map(|shortest| Duration::from_secs(if shortest.as_secs() < 60 { 1 } else { 20 }))
}
