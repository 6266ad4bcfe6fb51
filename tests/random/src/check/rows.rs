//! The rows are exactly the live work.

use std::time::Duration;

use serde_json::Value;
use trueidle_harness::waiting::{PATIENCE, within};

use super::costs::{Call, Expected};
use super::fault;
use crate::accident;
use crate::product::{self, items, text};
use crate::tally::count;
use crate::truth::{Job, Role, Session, Truth, subagent_name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Viewer {
    Status,
    Watch,
}

/// Waits for a snapshot that is true, and returns it. The agents write their files late, so one may
/// lag.
pub fn become_true(truth: &Truth, viewer: Viewer, snapshot: impl Fn() -> Value) -> Value {
    become_free_of(
        |snapshot| errors_in(snapshot, truth),
        PATIENCE,
        viewer,
        snapshot,
    )
}

/// Waits for a snapshot in which `errors_in` finds nothing, and returns it.
pub fn become_free_of(
    errors_in: impl Fn(&Value) -> Vec<String>,
    patience: Duration,
    viewer: Viewer,
    snapshot: impl Fn() -> Value,
) -> Value {
    let mut last = (Value::Null, Vec::new());
    within(patience, || {
        let snapshot = snapshot();
        let errors = errors_in(&snapshot);
        last = (snapshot, errors);
        last.1.is_empty().then_some(())
    });
    let (snapshot, errors) = last;
    if !errors.is_empty() {
        if matches!(viewer, Viewer::Status) {
            product::keep_debug_log_of_status();
        }
        fault(format!(
            "in {viewer:?}, {}\n{}",
            errors.join("; "),
            summary(&snapshot)
        ));
    }
    accident::check_settings(&snapshot);
    count("checks", &format!("rows in {viewer:?}").to_lowercase());
    snapshot
}

pub fn view_of<'a>(snapshot: &'a Value, session: &Session) -> Option<&'a Value> {
    let is_its =
        |view: &&Value| view["id"] == session.conversation && view["pid"] == session.host.pid;
    items(&snapshot["sessions"])
        .iter()
        .filter(|view| view["state"] != "ended")
        .find(is_its)
}

pub fn all_rows(snapshot: &Value) -> impl Iterator<Item = &Value> {
    items(&snapshot["sessions"])
        .iter()
        .flat_map(|view| items(&view["tasks"]))
}

pub fn is_row_of_daemon(row: &Value, job: &Job) -> bool {
    row["leftover"] == true && text(&row["command"]).contains(&job.run.daemon_name())
}

/// By the agent's id for it, or by the token in a process's arguments.
pub fn is_row_of_body(row: &Value, job: &Job) -> bool {
    row["id"] == job.id
        || (text(&row["command"]).contains(&job.run.token) && !is_row_of_daemon(row, job))
}

/// A leftover that shows the command of the agent's shell could be any twin's.
pub fn may_be_row_of_body(row: &Value, job: &Job) -> bool {
    row["leftover"] == true && row["command"] == job.command.text()
}

/// The rows that nothing has accounted for yet.
#[derive(Default)]
pub struct Unclaimed<'a> {
    pub rows: Vec<&'a Value>,
    pub errors: Vec<String>,
}

impl<'a> Unclaimed<'a> {
    pub fn claim(&mut self, fits: impl Fn(&Value) -> bool) -> Option<&'a Value> {
        Some(
            self.rows
                .remove(self.rows.iter().position(|row| fits(row))?),
        )
    }

    pub fn require(&mut self, what: String, fits: impl Fn(&Value) -> bool) {
        if self.claim(fits).is_none() {
            self.errors.push(format!("{what} has no true row"));
        }
    }
}

fn errors_in(snapshot: &Value, truth: &Truth) -> Vec<String> {
    let mut rest = Unclaimed::default();
    let mut views = Vec::new();
    let calls = truth.script.calls();
    for (index, session) in truth.running_sessions() {
        let Some(view) = view_of(snapshot, session) else {
            rest.errors.push(format!("session {index} is not listed"));
            continue;
        };
        let is_busy = truth.is_busy(index);
        if view["busy"] != is_busy || view["at_rest"] == is_busy {
            rest.errors.push(format!(
                "session {index} should be {}",
                if is_busy { "busy" } else { "at rest" }
            ));
        }
        if (view["state"] == "needs_input") != session.is_asking() {
            rest.errors
                .push(format!("whether session {index} needs input is wrong"));
        }
        if view["interruptible"] != (session.turn.is_some() && truth.can_be_asked(index)) {
            rest.errors.push(format!(
                "whether session {index} can be interrupted is wrong"
            ));
        }
        rest.errors
            .extend(errors_in_costs(view, truth, index, &calls));
        let mut own = Unclaimed {
            rows: items(&view["tasks"]).iter().collect(),
            errors: rest.errors,
        };
        claim_work(&mut own, truth, index);
        rest = Unclaimed {
            rows: [rest.rows, own.rows].concat(),
            errors: own.errors,
        };
        views.push(view);
    }
    for view in items(&snapshot["sessions"])
        .iter()
        .filter(|view| !views.contains(view))
    {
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

fn errors_in_costs(view: &Value, truth: &Truth, session: usize, calls: &[Call]) -> Vec<String> {
    let conversation = &truth.sessions[session].conversation;
    let own = calls
        .iter()
        .filter(|call| call.conversation.as_ref() == Some(conversation));
    let total = Expected::of_conversation(own, truth.shared.contains(conversation));
    let mut errors = Vec::from_iter(total.error_in(&format!("session {session}"), view));
    let notice_of = |job: &Job| format!("<task-id>{}<", job.id);
    for row in items(&view["tasks"]) {
        let mut jobs = truth.tasks_of(session).map(|(_, job)| job);
        let mut subagents = truth.subagents_of(session);
        let expected = if let Some(job) = jobs.find(|job| row["id"] == job.id) {
            let is_alike =
                |other: &&Job| other.role == Role::Monitor && other.command == job.command;
            let namesakes: Vec<_> = truth.jobs.iter().filter(is_alike).map(notice_of).collect();
            Expected::of_wakes(calls, &notice_of(job), &namesakes)
        } else if let Some((subagent, _)) =
            subagents.find(|(index, _)| row["description"] == subagent_name(*index))
        {
            let own = calls.iter().filter(|call| call.subagent == Some(subagent));
            Expected::of_conversation(own, false)
        } else if row["orphaned"] == true {
            continue;
        } else {
            // No schedule that is listed has fired yet.
            Expected::default()
        };
        errors.extend(expected.error_in(&format!("row {}", row["id"]), row));
    }
    errors
}

fn claim_work(own: &mut Unclaimed, truth: &Truth, session: usize) {
    let is_live = |row: &Value, kind: &str| {
        row["kind"] == kind && row["state"] == "running" && row["orphaned"] == false
    };
    for (index, job) in truth
        .tasks_of(session)
        .filter(|(_, job)| job.is_background_task())
    {
        let kind = if job.role == Role::Monitor {
            "monitor"
        } else {
            "shell"
        };
        own.require(
            format!("job {index} ({}, {})", job.id, job.run.token),
            |row| {
                row["id"] == job.id
                    && is_live(row, kind)
                    && (row["stoppable"] == true || truth.may_be_mistaken(index))
            },
        );
    }
    for (index, subagent) in truth.subagents_of(session) {
        let (kind, description) = subagent.kind_and_description(index);
        own.require(format!("subagent {index}"), |row| {
            is_live(row, kind)
                && row["description"] == description
                && row["stoppable"] == truth.can_be_asked(session)
        });
    }
    for schedule in &truth.sessions[session].schedules {
        own.require(schedule.prompt.clone(), |row| {
            is_live(row, "schedule")
                && row["description"] == schedule.prompt
                && row["stoppable"] == truth.has_module(session)
        });
    }
}

/// What has outlived its task or its agent. It may be listed under any session of its conversation.
fn claim_remains(rest: &mut Unclaimed, truth: &Truth) {
    for (index, job) in truth.jobs.iter().enumerate() {
        if job.has_left_remains() {
            let is_orphaned = |row: &Value| row["orphaned"] == true && row["stoppable"] == true;
            let row = rest.claim(|row| is_orphaned(row) && is_row_of_body(row, job));
            let row =
                row.or_else(|| rest.claim(|row| is_orphaned(row) && may_be_row_of_body(row, job)));
            if row.is_none() {
                rest.errors.push(format!(
                    "what is left of job {index} ({}) has no true row",
                    job.run.token
                ));
            }
        }
        if !job.daemon.is_empty() {
            let row = rest.claim(|row| {
                is_row_of_daemon(row, job) && row["stoppable"] != job.daemon_holds_a_terminal()
            });
            // Until its command is over it is not left over, though only Codex says whose it is.
            if row.is_none() && job.body.is_empty() {
                rest.errors.push(format!(
                    "the daemon of job {index} ({}) has no true row",
                    job.run.token
                ));
            }
        }
    }
}

fn summary(snapshot: &Value) -> String {
    let fields = |object: &Value, names: &[&str]| {
        names
            .iter()
            .map(|name| format!("{name}={}", object[name]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut lines = Vec::new();
    for view in items(&snapshot["sessions"]) {
        lines.push(fields(
            view,
            &[
                "key",
                "id",
                "pid",
                "state",
                "turn_running",
                "busy",
                "at_rest",
            ],
        ));
        let names = [
            "id",
            "kind",
            "description",
            "command",
            "state",
            "orphaned",
            "leftover",
            "why_not_stoppable",
        ];
        lines.extend(
            items(&view["tasks"])
                .iter()
                .map(|row| format!("    {}", fields(row, &names))),
        );
    }
    lines.join("\n")
}
