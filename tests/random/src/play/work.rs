//! Work that ends or speaks by itself, and the person's own processes beside it.

use trueidle_harness::agent::Pane;
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::output_of;
use trueidle_harness::{eventually, until};

use super::World;
use crate::job::{self, Run, Shape, await_end, kill_all};
use crate::script::Asker;
use crate::step::Agent;
use crate::truth::{News, OpenTurn, subagent_name};

impl World {
    pub(super) fn end_turn(&mut self, session: usize) {
        let reply = match self.truth.sessions[session].turn.take().unwrap() {
            OpenTurn::Thinking(reply) => reply,
            OpenTurn::Asking(reply) => {
                let terminal = self.truth.sessions[session].terminals.last().unwrap();
                terminal.pane.agree(|| self.script.was_asked_for(reply));
                reply
            }
            OpenTurn::Foreground { job, reply } => {
                self.let_end(job, 0);
                self.truth.jobs[job].is_task = false;
                reply
            }
        };
        self.script.release(reply);
        until("the turn's reply", || self.script.was_given(reply));
        self.settle_with_alert(session);
    }

    pub(super) fn end_job(&mut self, job: usize, code: u8) {
        self.let_end(job, code);
        if self.truth.jobs[job].is_task {
            self.note_end_of_task(job);
            self.settle_with_alert(self.truth.jobs[job].session);
        }
    }

    pub(super) fn let_end(&mut self, job: usize, code: u8) {
        self.truth.jobs[job].run.tell(&code.to_string());
        let is_sandboxed = self.truth.is_sandboxed(self.truth.jobs[job].session);
        let it = &mut self.truth.jobs[job];
        let outlives = |process: &Process| {
            it.command.shape == Shape::DoubleFork && !is_sandboxed && job::is_part(process)
        };
        let (left, ending): (Vec<_>, Vec<_>) = it.body.iter().cloned().partition(outlives);
        await_end(&ending);
        it.body = left;
    }

    /// The agent itself is ending it.
    pub(super) fn await_end_of_body(&mut self, job: usize) {
        let it = &mut self.truth.jobs[job];
        await_end(&std::mem::take(&mut it.body));
        it.is_task = false;
    }

    /// Only Claude Code tells its model.
    pub(super) fn note_end_of_task(&mut self, job: usize) {
        let it = &mut self.truth.jobs[job];
        it.is_task = false;
        let session = &mut self.truth.sessions[it.session];
        if session.agent == Agent::Claude {
            session.news.push(News::EndOfJob(job));
        }
    }

    pub(super) fn tick(&mut self, job: usize) {
        let news = News::Tick {
            job,
            times_heard_before: self.ticks_heard(job),
        };
        let session = self.truth.jobs[job].session;
        self.truth.jobs[job].run.tell("tick");
        self.truth.sessions[session].news.push(news);
        self.settle(session);
    }

    pub(super) fn end_subagent(&mut self, subagent: usize) {
        let name = subagent_name(subagent);
        match self.truth.subagents[subagent].report() {
            Some(report) => self.script.release(report),
            None => job::write_to_pipe(&job::folder().join(&name), &format!("Exported {name}.")),
        }
        self.note_end_of_subagent(subagent);
        self.settle_with_alert(self.truth.subagents[subagent].session);
    }

    pub(super) fn note_end_of_subagent(&mut self, subagent: usize) {
        let it = &mut self.truth.subagents[subagent];
        it.is_running = false;
        let session = &mut self.truth.sessions[it.session];
        if session.agent == Agent::Claude {
            session.news.push(News::EndOfSubagent(subagent));
        } else {
            let report = || self.script.last_words(Asker::Subagent(subagent));
            until("the subagent to finish", || {
                report().is_some_and(|words| self.records.turn_ended_with(&words))
            });
        }
    }

    pub(super) fn end_daemon(&mut self, job: usize) {
        kill_all(&std::mem::take(&mut self.truth.jobs[job].daemon));
    }

    pub(super) fn bystand(&mut self, job: usize) {
        let it = &mut self.truth.jobs[job];
        let earlier = Run::all();
        let pane = Pane::open(&["bash", "-c", &it.command.text()]);
        let run = eventually("the person's own run", || {
            Run::all().difference(&earlier).next().cloned()
        });
        let (body, daemon) =
            run.processes(it.command.shape, Process::find(pane.pid).unwrap().parent);
        self.truth.bystanders.extend(body.into_iter().chain(daemon));
        if let Some(output) = it.run.output() {
            let reader = Pane::open(&["tail", "-f", output.to_str().unwrap()]);
            self.truth.bystanders.extend(Process::find(reader.pid));
        }
        if it.daemon_holds_a_terminal() {
            let server = it.run.daemon_name();
            let pid = output_of(&[
                "tmux",
                "-L",
                &server,
                "new-session",
                "-dP",
                "-F",
                "#{pane_pid}",
                "sleep",
                "infinity",
            ]);
            it.daemon.extend(Process::find(pid.trim().parse().unwrap()));
        }
    }
}
