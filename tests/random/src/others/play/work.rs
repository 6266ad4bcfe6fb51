//! Work that ends or speaks by itself, and the person's own processes beside it.

use trueidle_harness::agent::Pane;
use trueidle_harness::{eventually, until};

use super::World;
use crate::job::{self, Run, Shape, await_end, kill_all};
use crate::others::truth::OpenTurn;

impl World {
    pub(super) fn end_turn(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        match it.turn.take().unwrap() {
            OpenTurn::Thinking => {}
            OpenTurn::Asking => it.pane.agree(|| it.script.is_asked()),
            OpenTurn::Foreground { task } => self.let_end(task, 0),
        }
        self.truth.sessions[session].script.end_turn(None);
        self.settle_with_alert(session);
    }

    pub(super) fn end_task(&mut self, task: usize, code: u8) {
        let session = self.truth.tasks[task].session;
        self.let_end(task, code);
        self.note_news(session);
        self.settle_with_alert(session);
    }

    pub(super) fn let_end(&mut self, task: usize, code: u8) {
        let it = &mut self.truth.tasks[task];
        it.is_running = false;
        let Some(job) = &mut it.job else {
            return self.truth.sessions[it.session]
                .script
                .release_subagent(task);
        };
        job.run.tell(&code.to_string());
        let leaves_its_part = job.command.shape == Shape::DoubleFork;
        let ending = job
            .body
            .extract_if(.., |process| !(leaves_its_part && job::is_part(process)));
        await_end(&ending.collect::<Vec<_>>());
    }

    /// Whether the agent ends the job's part too is its own affair, so that goes now.
    pub(super) fn await_end_by_the_agent(&mut self, task: usize) {
        let it = &mut self.truth.tasks[task];
        it.is_running = false;
        let body = std::mem::take(&mut it.job.as_mut().unwrap().body);
        let (parts, scripts): (Vec<_>, Vec<_>) = body.into_iter().partition(job::is_part);
        await_end(&scripts);
        kill_all(&parts);
    }

    pub(super) fn note_news(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        it.ends += 1;
        it.has_news = true;
    }

    pub(super) fn tick(&mut self, task: usize) {
        let session = self.truth.tasks[task].session;
        let run = &self.truth.tasks[task].job.as_ref().unwrap().run;
        let script = &self.truth.sessions[session].script;
        let last_reply = script.last_reply();
        run.tell("tick");
        until("the wake", || script.last_reply() != last_reply);
        self.settle(session);
    }

    pub(super) fn end_leftover(&mut self, task: usize) {
        let job = self.truth.tasks[task].job.as_mut().unwrap();
        kill_all(&std::mem::take(&mut job.body));
        kill_all(&std::mem::take(&mut job.daemon));
    }

    pub(super) fn bystand(&mut self, task: usize) {
        let command = self.truth.tasks[task].job.as_ref().unwrap().command;
        let earlier = Run::all();
        Pane::open(&["bash", "-c", &command.text()]);
        let run = eventually("the person's own run", || {
            Run::all().difference(&earlier).next().cloned()
        });
        let (body, daemon) = run.marked_processes(command.shape);
        self.truth.bystanders.extend(body.into_iter().chain(daemon));
    }
}
