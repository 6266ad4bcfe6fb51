//! Stop, Stop all, Interrupt and Reset, as the person asks TrueIdle for them. The rests that they
//! cause owe no alert.

use serde_json::Value;
use trueidle_harness::waiting::{PATIENCE, within};

use super::World;
use crate::check::rows::{all_rows, is_row_of_body, is_row_of_daemon, may_be_row_of_body, view_of};
use crate::check::{fault, processes};
use crate::job::kill_all;
use crate::product::{self, items, must_succeed, text};
use crate::script::Line;
use crate::step::Agent;
use crate::tally::count;
use crate::truth::{Job, Life, News, OpenTurn, Truth};

impl World {
    fn row_id(&self, fits: impl Fn(&Value) -> bool) -> Option<String> {
        all_rows(&self.listed)
            .find(|row| fits(row))
            .map(|row| text(&row["id"]).to_owned())
    }

    /// Two sessions of one conversation can list the same schedule.
    pub(super) fn row_in(&self, session: usize, description: &str) -> String {
        let view =
            view_of(&self.listed, &self.truth.sessions[session]).expect("a true snapshot lists it");
        let row = items(&view["tasks"])
            .iter()
            .find(|row| row["description"] == description);
        format!(
            "{}/{}",
            self.keys[&session],
            text(&row.expect("a true snapshot lists it")["id"])
        )
    }

    /// The session's conversation's id, unless another process has that too.
    fn name_of(&self, session: usize) -> String {
        let id = &self.truth.sessions[session].conversation;
        let is_shared = self
            .truth
            .running_sessions()
            .any(|(other, running)| other != session && running.conversation == *id);
        if is_shared {
            self.keys[&session].clone()
        } else {
            id.clone()
        }
    }

    pub(super) fn stop(&mut self, job: usize) {
        let facts = &self.truth.jobs[job];
        let has_twin = self
            .truth
            .jobs
            .iter()
            .filter(|other| other.command == facts.command && !other.body.is_empty())
            .count()
            > 1;
        let row = self.row_id(|row| is_row_of_body(row, facts));
        let Some(row) =
            row.or_else(|| self.row_id(|row| may_be_row_of_body(row, facts) && !has_twin))
        else {
            // The person could not tell which row to click.
            return kill_all(&std::mem::take(&mut self.truth.jobs[job].body));
        };
        if !self.truth.may_be_mistaken(job) {
            must_succeed(&["stop", &row]);
        } else if product::run(&["stop", &row]).is_err() {
            count("refusals", "twin");
            processes::are_spared(self.truth.processes());
            // Whether twins can be told apart depends on timing, and the steps that follow must
            // not.
            kill_all(&std::mem::take(&mut self.truth.jobs[job].body));
            self.note_end_of_task(job);
            return self.settle(self.truth.jobs[job].session);
        }
        self.note_stopped(job);
        self.finish_stop(self.truth.jobs[job].session);
    }

    pub(super) fn stop_daemon(&mut self, job: usize) {
        let facts = &self.truth.jobs[job];
        let row = self
            .row_id(|row| is_row_of_daemon(row, facts))
            .expect("a true snapshot lists facts");
        if !facts.daemon_holds_a_terminal() {
            must_succeed(&["stop", &row]);
            processes::have_ended(&std::mem::take(&mut self.truth.jobs[job].daemon));
        } else if product::run(&["stop", &row]).is_ok() {
            fault("it agreed to stop a tmux server".into());
        } else {
            count("refusals", "tmux");
        }
        processes::are_spared(self.truth.processes());
    }

    pub(super) fn stop_subagent(&mut self, subagent: usize) {
        let facts = &self.truth.subagents[subagent];
        let session = self.truth.subagents[subagent].session;
        let (kind, description) = facts.kind_and_description(subagent);
        must_succeed(&["stop", &self.row_in(session, &description)]);
        count("subagents stopped", kind);
        self.note_interrupted(subagent);
        self.finish_stop(session);
    }

    pub(super) fn stop_schedule(&mut self, session: usize, schedule: usize) {
        let prompt = self.truth.sessions[session]
            .schedules
            .remove(schedule)
            .prompt;
        must_succeed(&["stop", &self.row_in(session, &prompt)]);
        self.truth.sessions[session].deleted.push(prompt);
        self.finish_stop(session);
    }

    pub(super) fn interrupt(&mut self, session: usize) {
        let arguments = ["interrupt", &self.name_of(session)];
        if !self.truth.can_be_asked(session) {
            if product::run(&arguments).is_ok() {
                fault("Interrupt reported success, and it has no way to the agent".into());
            }
            return count("refusals", "interrupt");
        }
        must_succeed(&arguments);
        match self.truth.sessions[session].turn.take().unwrap() {
            OpenTurn::Thinking(reply) => self.require_hang_up(reply),
            OpenTurn::Asking(_) => unreachable!("a question is only ever answered"),
            OpenTurn::Foreground { job, reply } => {
                self.script.cancel(reply);
                processes::have_ended(&std::mem::take(&mut self.truth.jobs[job].body));
                self.truth.jobs[job].is_task = false;
            }
        }
        self.finish_stop(session);
    }

    pub(super) fn stop_all(&mut self, session: usize) {
        let arguments = ["stop", "--all", &self.name_of(session)];
        if self.truth.can_be_asked(session) || self.truth.subagents_of(session).count() == 0 {
            must_succeed(&arguments);
        } else if product::run(&arguments).is_ok() {
            fault("Stop all reported success, and work inside the agent goes on".into());
        }
        self.note_all_stopped(session);
        self.finish_stop(session);
    }

    pub(super) fn reset(&mut self, session: usize) {
        must_succeed(&["reset", "--yes", &self.name_of(session)]);
        if self.truth.sessions[session].agent == Agent::CodexInDaemon {
            self.end_remains_of_terminals(session);
            self.note_all_stopped(session);
            if let Some(OpenTurn::Thinking(reply) | OpenTurn::Asking(reply)) =
                self.truth.sessions[session].turn.take()
            {
                self.require_hang_up(reply);
            }
        } else {
            processes::have_ended(&[self.truth.sessions[session].host.clone()]);
            for job in self
                .truth
                .jobs
                .iter_mut()
                .filter(|job| job.session == session && job.is_task)
            {
                processes::have_ended(&std::mem::take(&mut job.body));
            }
            self.note_exit(session, Life::Left);
        }
        self.finish_stop(session);
    }

    fn note_stopped(&mut self, job: usize) {
        processes::have_ended(&std::mem::take(&mut self.truth.jobs[job].body));
        let facts = &self.truth.jobs[job];
        let session = self.truth.jobs[job].session;
        if !facts.is_task {
            return;
        }
        if !self.truth.has_module(session) {
            return self.note_end_of_task(job);
        }
        // Only a subagent hears of it. One that had nothing else to wait for is stopped too, unless
        // that could kill what another shell has left.
        let has_remains = |other: &Job| other.session == session && other.has_left_remains();
        let has_more = |subagent| {
            self.truth.jobs.iter().any(has_remains)
                || self
                    .truth
                    .tasks_of(session)
                    .any(|(other, task)| other != job && task.subagent == Some(subagent))
        };
        match facts.subagent {
            Some(subagent) if self.truth.subagents[subagent].is_running || has_more(subagent) => {
                self.note_end_of_task(job)
            }
            subagent => {
                self.truth.jobs[job].is_task = false;
                if let Some(subagent) = subagent {
                    self.forget_news_for(subagent);
                }
            }
        }
    }

    fn forget_news_for(&mut self, subagent: usize) {
        let Truth {
            sessions,
            jobs,
            subagents,
            ..
        } = &mut self.truth;
        let is_its = |news: &News| matches!(news, News::EndOfJob(job) if jobs[*job].subagent == Some(subagent));
        sessions[subagents[subagent].session]
            .news
            .retain(|news| !is_its(news));
    }

    fn note_all_stopped(&mut self, session: usize) {
        let jobs: Vec<_> = self
            .truth
            .tasks_of(session)
            .filter(|(_, job)| job.is_background_task())
            .map(|(job, _)| job)
            .collect();
        for job in jobs {
            self.note_stopped(job);
        }
        if self.truth.can_be_asked(session) {
            let subagents: Vec<_> = self
                .truth
                .subagents_of(session)
                .map(|(subagent, _)| subagent)
                .collect();
            for subagent in subagents {
                self.note_interrupted(subagent);
            }
        }
        if self.truth.has_module(session) {
            let facts = &mut self.truth.sessions[session];
            facts
                .deleted
                .extend(facts.schedules.drain(..).map(|schedule| schedule.prompt));
        }
    }

    fn note_interrupted(&mut self, subagent: usize) {
        self.truth.subagents[subagent].is_running = false;
        if let Some(report) = self.truth.subagents[subagent].report() {
            self.require_hang_up(report);
        }
        // In Codex a subagent's terminals stay.
        let session = self.truth.subagents[subagent].session;
        if self.truth.has_module(session) {
            for job in 0..self.truth.jobs.len() {
                let facts = &mut self.truth.jobs[job];
                if facts.subagent != Some(subagent) {
                    continue;
                }
                if std::mem::take(&mut facts.is_task) {
                    processes::have_ended(&std::mem::take(&mut facts.body));
                }
                // Claude Code itself kills what the subagent's finished shells have left.
                self.await_end_of_body(job);
            }
            self.forget_news_for(subagent);
        }
    }

    fn require_hang_up(&self, reply: Line) {
        if within(PATIENCE, || (!self.script.is_awaited(reply)).then_some(())).is_none() {
            fault("it reported success, and the agent still waits for the model".into());
        }
        self.script.cancel(reply);
    }

    fn finish_stop(&mut self, session: usize) {
        processes::are_spared(self.truth.processes());
        let reports = self
            .truth
            .subagents
            .iter()
            .filter(|subagent| subagent.is_running)
            .filter_map(|subagent| subagent.report());
        if let Some(report) = reports
            .into_iter()
            .find(|report| !self.script.is_awaited(*report))
        {
            fault(format!(
                "a subagent that should still run has hung up on {report:?}"
            ));
        }
        self.must_not_wake =
            self.truth.has_module(session) && self.truth.sessions[session].news.is_empty();
        self.settle(session);
    }
}
