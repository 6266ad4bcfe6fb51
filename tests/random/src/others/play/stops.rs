//! Stop, Stop all, Interrupt and Reset, as the person asks TrueIdle for them. The rests that they
//! cause owe no alert.

use serde_json::Value;
use trueidle_harness::waiting::{PATIENCE, within};

use super::World;
use crate::check::{fault, processes};
use crate::job::kill_all;
use crate::others::rows::{is_row_of, is_row_of_daemon};
use crate::others::truth::OpenTurn;
use crate::product::{self, items, must_succeed, text};
use crate::tally::count;

fn must_refuse(arguments: &[&str], what: &str) {
    if product::run(arguments).is_ok() {
        fault(format!(
            "`trueidle {}` reported success",
            arguments.join(" ")
        ));
    }
    count("refusals", what);
}

impl World {
    /// The names by which `stop` takes the rows that fit.
    fn rows(&self, fits: impl Fn(&Value) -> bool) -> Vec<String> {
        let mut names = Vec::new();
        for view in items(&self.listed["sessions"]) {
            let rows = items(&view["tasks"]).iter().filter(|row| fits(row));
            names.extend(rows.map(|row| format!("{}/{}", text(&view["key"]), text(&row["id"]))));
        }
        names
    }

    pub(super) fn stop(&mut self, task: usize) {
        let session = self.truth.tasks[task].session;
        // Or the rest after the Stop would also be the rest after other news.
        self.hear_all_news(session);
        self.stop_row_of(task);
        self.settle(session);
    }

    fn stop_row_of(&mut self, task: usize) {
        let it = &self.truth.tasks[task];
        if it.is_running && self.truth.sessions[it.session].is_running {
            must_succeed(&[
                "stop",
                &self.rows(|row| row["description"] == it.description)[0],
            ]);
        } else if let [row] = &self.rows(|row| is_row_of(row, it))[..] {
            must_succeed(&["stop", row]);
        } else {
            // Leftovers with one command look alike, so the person could not tell which to click.
            kill_all(&it.job.as_ref().unwrap().body);
        }
        self.note_stopped(task);
    }

    fn note_stopped(&mut self, task: usize) {
        let it = &mut self.truth.tasks[task];
        let session = it.session;
        let was_a_task = std::mem::take(&mut it.is_running);
        if let Some(job) = &mut it.job {
            processes::have_ended(&std::mem::take(&mut job.body));
            if was_a_task {
                self.note_news(session);
            }
            return;
        }
        let script = &self.truth.sessions[session].script;
        if within(PATIENCE, || (!script.serves_subagent(task)).then_some(())).is_none() {
            fault("it reported success, and the subagent still waits for the model".into());
        }
    }

    pub(super) fn fail_to_stop(&mut self, task: usize) {
        let rows = self.rows(|row| is_row_of(row, &self.truth.tasks[task]));
        must_refuse(&["stop", &rows[0]], "subagent");
        self.end_task(task, 0);
    }

    pub(super) fn stop_during_a_wake(&mut self, ended: usize, stopped: usize) {
        let session = self.truth.tasks[ended].session;
        self.truth.sessions[session].script.take_over("");
        self.let_end(ended, 0);
        self.note_news(session);
        let it = &mut self.truth.sessions[session];
        it.script.await_request();
        it.turn = Some(OpenTurn::Thinking);
        self.stop_row_of(stopped);
        self.end_turn(session);
    }

    pub(super) fn stop_leftover(&mut self, task: usize) {
        let job = self.truth.tasks[task].job.as_ref().unwrap();
        if !job.body.is_empty() {
            return self.stop_row_of(task);
        }
        let row = &self.rows(|row| is_row_of_daemon(row, job))[0];
        if job.daemon_holds_a_terminal() {
            return must_refuse(&["stop", row], "tmux");
        }
        must_succeed(&["stop", row]);
        let job = self.truth.tasks[task].job.as_mut().unwrap();
        processes::have_ended(&std::mem::take(&mut job.daemon));
    }

    pub(super) fn interrupt(&mut self, session: usize) {
        let arguments = ["interrupt", &self.truth.sessions[session].key];
        if !self.truth.can_be_interrupted(session) {
            return must_refuse(&arguments, "interrupt");
        }
        must_succeed(&arguments);
        self.await_end_of_cut_turn(session);
    }

    pub(super) fn stop_all(&mut self, session: usize) {
        self.hear_all_news(session);
        let tasks = self.truth.tasks_of(session);
        let (stopped, spared): (Vec<_>, Vec<_>) = tasks
            .into_iter()
            .partition(|task| self.truth.can_be_stopped(*task));
        let arguments = ["stop", "--all", &self.truth.sessions[session].key];
        if spared.is_empty() {
            must_succeed(&arguments);
        } else {
            must_refuse(&arguments, "subagent");
        }
        for task in stopped {
            self.note_stopped(task);
        }
        self.settle(session);
    }

    pub(super) fn reset(&mut self, session: usize) {
        let it = &self.truth.sessions[session];
        must_succeed(&["reset", "--yes", &it.key]);
        processes::have_ended(std::slice::from_ref(&it.host));
        for task in &mut self.truth.tasks {
            if task.session == session
                && std::mem::take(&mut task.is_running)
                && let Some(job) = &mut task.job
            {
                processes::have_ended(&std::mem::take(&mut job.body));
            }
        }
        self.note_exit(session);
    }
}
