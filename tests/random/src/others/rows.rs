//! The rows are exactly the live work.

use serde_json::Value;
use trueidle_harness::other_agents::Agent;
use trueidle_harness::waiting::PATIENCE;

use super::truth::{Job, Kind, OpenTurn, Session, Task, Truth};
use crate::accident;
use crate::check::costs::Expected;
use crate::check::rows::{Unclaimed, Viewer, become_free_of};
use crate::product::{items, text};

/// Qwen drops the second of two calls that are alike in every way.
pub const SUFFIX_OF_A_TWIN: &str = " again";

pub fn become_true(truth: &Truth, viewer: Viewer, snapshot: impl Fn() -> Value) -> Value {
    // Copilot may keep the notice of a shell's end back for a minute.
    become_free_of(
        |snapshot| errors_in(snapshot, truth),
        PATIENCE * 2,
        viewer,
        snapshot,
    )
}

pub fn view_of<'a>(snapshot: &'a Value, session: &Session) -> Option<&'a Value> {
    items(&snapshot["sessions"])
        .iter()
        .find(|view| view["pid"] == session.host.pid && view["state"] != "ended")
}

/// To an engine that starts after its agent has gone, a job that has changed its arguments is a mere
/// leftover.
pub fn is_row_of(row: &Value, task: &Task) -> bool {
    text(&row["description"]).trim_end_matches(SUFFIX_OF_A_TWIN) == task.description
        || task
            .job
            .as_ref()
            .is_some_and(|job| is_row_of_remains(row, job))
}

pub fn is_row_of_remains(row: &Value, job: &Job) -> bool {
    let command = text(&row["command"]);
    let is_its = command.contains(&job.run.token) || command == job.command.text();
    row["leftover"] == true && is_its && !is_row_of_daemon(row, job)
}

pub fn is_row_of_daemon(row: &Value, job: &Job) -> bool {
    row["leftover"] == true && text(&row["command"]).contains(&job.run.daemon_name())
}

fn errors_in(snapshot: &Value, truth: &Truth) -> Vec<String> {
    let mut rest = Unclaimed::default();
    let mut views = Vec::new();
    for (index, session) in truth.running_sessions() {
        let Some(view) = view_of(snapshot, session) else {
            rest.errors.push(format!("session {index} is not listed"));
            continue;
        };
        rest.errors.extend(errors_in_state(view, truth, index));
        rest.errors.extend(errors_in_costs(view, truth, index));
        let mut own = Unclaimed::default();
        own.rows.extend(items(&view["tasks"]));
        for task in truth.tasks_of(index) {
            own.require(format!("task {task}"), |row| is_true_row(row, truth, task));
        }
        rest.rows.extend(own.rows);
        rest.errors.extend(own.errors);
        views.push(view);
    }
    for view in items(&snapshot["sessions"]) {
        if views.contains(&view) {
            continue;
        }
        if view["state"] != "ended" || items(&view["tasks"]).is_empty() {
            rest.errors
                .push(format!("session {} should not be listed", view["key"]));
        }
        rest.rows.extend(items(&view["tasks"]));
    }
    claim_remains(&mut rest, truth);
    let strangers = rest
        .rows
        .iter()
        .map(|row| format!("row {} is no live work", row["id"]));
    strangers
        .chain(accident::other_problems(snapshot, truth.accident))
        .chain(rest.errors.clone())
        .collect()
}

fn errors_in_state(view: &Value, truth: &Truth, session: usize) -> Vec<String> {
    let it = &truth.sessions[session];
    let state = match it.turn {
        Some(OpenTurn::Asking) => "needs_input",
        Some(_) => "working",
        None if truth.is_busy(session) => "background",
        None => "idle",
    };
    let only_has_schedules = it.turn.is_none()
        && truth.is_busy(session)
        && truth
            .tasks_of(session)
            .iter()
            .all(|task| truth.tasks[*task].kind == Kind::Schedule);
    let state = if only_has_schedules {
        "scheduled"
    } else {
        state
    };
    let mut errors = Vec::new();
    if view["state"] != state || view["at_rest"] == truth.is_busy(session) {
        errors.push(format!("session {session} should be {state}"));
    }
    if view["interruptible"] != truth.can_be_interrupted(session) {
        errors.push(format!(
            "whether session {session} can be interrupted is wrong"
        ));
    }
    errors
}

fn errors_in_costs(view: &Value, truth: &Truth, session: usize) -> Vec<String> {
    let id = text(&view["id"]);
    let mut calls = Vec::new();
    for (index, it) in truth.sessions.iter().enumerate() {
        let has_it_now = index == session || it.conversation == id;
        for mut call in it.script.calls() {
            call.is_recorded |= it.agent != Agent::OpenCode;
            if call
                .conversation
                .as_ref()
                .map_or(has_it_now, |own| own == id)
            {
                calls.push(call);
            }
        }
    }
    let total = Expected::of_conversation(calls.iter(), truth.shared.contains(id));
    let mut errors = Vec::from_iter(total.error_in(&format!("session {session}"), view));

    let calls = truth.sessions[session].script.calls();
    let token_of = |task: &Task| Some(task.job.as_ref()?.run.token.clone());
    for row in items(&view["tasks"])
        .iter()
        .filter(|row| row["orphaned"] == false)
    {
        let mut own = truth
            .tasks_of(session)
            .into_iter()
            .map(|task| &truth.tasks[task]);
        let expected = match own.find(|task| is_row_of(row, task)) {
            Some(task) if task.kind == Kind::Monitor => {
                let command = task.job.as_ref().map(|job| &job.command);
                let is_alike =
                    |other: &&Task| other.job.as_ref().map(|job| &job.command) == command;
                let alike = truth.tasks.iter().filter(is_alike);
                let mut namesakes: Vec<_> = alike.clone().filter_map(token_of).collect();
                namesakes.extend(alike.filter_map(|other| other.id.clone()));
                // Qwen's notice of a monitor's end names it only by its command.
                namesakes.extend(command.map(|command| format!("<command>{}<", command.text())));
                // Either of two twins may be this row's.
                let name = token_of(task).filter(|_| !task.has_a_twin());
                Expected::of_wakes(&calls, name.as_deref().unwrap_or("no name"), &namesakes)
            }
            // A subagent that runs still waits for its first reply, and no schedule has fired.
            _ => Expected::default(),
        };
        errors.extend(expected.error_in(&format!("row {}", row["id"]), row));
    }
    errors
}

fn is_true_row(row: &Value, truth: &Truth, task: usize) -> bool {
    let it = &truth.tasks[task];
    let kind = match it.kind {
        Kind::Monitor => "monitor",
        Kind::Subagent => "subagent",
        Kind::Schedule => "schedule",
        _ => "shell",
    };
    // Only its command and its start tie some tasks to a process.
    let may_be_mistaken = it.has_a_twin() || (truth.clock_is_off && it.job.is_some());
    is_row_of(row, it)
        && row["kind"] == kind
        && row["orphaned"] == false
        && (row["stoppable"] == truth.can_be_stopped(task) || may_be_mistaken)
}

/// What has outlived its task or its agent. It may be listed under any session of its conversation.
fn claim_remains(rest: &mut Unclaimed, truth: &Truth) {
    for (index, task) in truth.tasks.iter().enumerate() {
        let Some(job) = &task.job else {
            continue;
        };
        let is_held = task.is_running && truth.sessions[task.session].is_running;
        if !is_held && !job.body.is_empty() {
            rest.require(
                format!("what is left of task {index} ({})", job.run.token),
                |row| {
                    let can_be_stopped =
                        row["stoppable"] == true || job.has_a_twin || truth.clock_is_off;
                    is_row_of(row, task) && row["orphaned"] == true && can_be_stopped
                },
            );
        }
        if !job.daemon.is_empty() {
            let row = rest.claim(|row| {
                is_row_of_daemon(row, job) && row["stoppable"] != job.daemon_holds_a_terminal()
            });
            // Until its command is over it is not left over.
            if row.is_none() && job.body.is_empty() {
                rest.errors.push(format!(
                    "the daemon of task {index} ({}) has no true row",
                    job.run.token
                ));
            }
        }
    }
}
