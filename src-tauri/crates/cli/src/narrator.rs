//! Tells each change as a sentence.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueidle_engine::Update;
use trueidle_lifecycle::{TaskKind, Time};
use trueidle_view::text::{clock, one_line};
use trueidle_view::{MachineState, SessionView, Snapshot, TaskState, TaskView};

use crate::output::{self, BOLD, DIM, alert_style, local_time, state_style};

#[derive(Default)]
pub struct Narrator {
    pub last: Option<Arc<Snapshot>>,
}

impl Narrator {
    pub fn tell(&mut self, update: &Update) {
        match update {
            Update::Alert(alert) => {
                let style = alert_style(alert.kind).bold();
                let text = alert.excerpt().unwrap_or_default();
                say(
                    alert.at,
                    format!("{style}{}.{style:#} {text}", alert.headline()).trim_end(),
                );
            }
            Update::Snapshot(snapshot) => {
                let before = self.last.replace(snapshot.clone());
                tell_changes(
                    &before.unwrap_or_else(|| {
                        Snapshot::new(snapshot.at, Vec::new(), Vec::new()).into()
                    }),
                    snapshot,
                );
            }
        }
    }
}

fn tell_changes(before: &Snapshot, snapshot: &Snapshot) {
    let tell = |subject: &str, sentence: &str| {
        say(snapshot.at, &format!("{BOLD}{subject}{BOLD:#}: {sentence}"))
    };
    for machine in snapshot
        .machines
        .iter()
        .filter(|machine| machine.state == MachineState::Connected)
    {
        if !before.machines.contains(machine) {
            tell(&machine.host, "connected");
        }
    }
    for session in &snapshot.sessions {
        tell_session(
            before.sessions.iter().find(|old| old.key == session.key),
            session,
            snapshot.at,
        );
    }
    for gone in before.sessions.iter().filter(|old| {
        snapshot
            .sessions
            .iter()
            .all(|session| session.key != old.key)
    }) {
        let is_watched = gone.machine.as_ref().is_none_or(|host| {
            snapshot
                .machines
                .iter()
                .any(|machine| machine.host == *host)
        });
        tell(
            &gone.label,
            if is_watched {
                "the session has ended"
            } else {
                "its machine was removed"
            },
        );
    }
    for problem in snapshot
        .problems
        .iter()
        .filter(|problem| !before.problems.contains(problem))
    {
        output::warn(problem);
    }
}

fn tell_session(before: Option<&SessionView>, session: &SessionView, at: Time) {
    let tell = |sentence: String| say(at, &format!("{BOLD}{}{BOLD:#}: {sentence}", session.label));
    let named = |task: &TaskView| format!("{} \"{}\"", task.kind.name(), one_line(task.name(), 60));
    let old_tasks = before.map_or(&[][..], |before| &before.tasks);
    let [old_by_id, new_by_id] = [old_tasks, &session.tasks].map(|tasks| {
        tasks
            .iter()
            .map(|task| (&task.id, task))
            .collect::<BTreeMap<_, _>>()
    });
    for task in old_tasks
        .iter()
        .filter(|old| !new_by_id.contains_key(&old.id))
    {
        tell(format!(
            "{} ended after {}",
            named(task),
            clock(at.since(task.started_at))
        ));
    }
    for task in &session.tasks {
        let id = one_line(task.id.as_str(), 40);
        match old_by_id.get(&task.id) {
            None if task.kind == TaskKind::Schedule => {
                tell(format!("{} was set {DIM}({id}){DIM:#}", named(task)))
            }
            None => tell(format!("{} started {DIM}({id}){DIM:#}", named(task))),
            Some(old) if old.state != task.state && task.state == TaskState::Stopping => {
                tell(format!("stopping {}", named(task)))
            }
            Some(_) => {}
        }
    }
    if before.is_none_or(|before| before.state != session.state) {
        let style = state_style(session);
        tell(format!(
            "{style}{}{style:#}",
            session.state_label().to_lowercase()
        ));
    }
}

fn say(at: Time, sentence: &str) {
    output::line(&format!(
        "{DIM}{}{DIM:#} {sentence}",
        local_time(at, "%H:%M:%S")
    ));
}
