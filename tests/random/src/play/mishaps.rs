//! Stops that fail, or come at an awkward moment.

use rustix::process::Signal;
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::signal;
use trueidle_harness::until;

use super::World;
use crate::check::fault;
use crate::product;
use crate::truth::OpenTurn;

impl World {
    pub(super) fn fail_to_stop(&mut self, subagent: usize) {
        let session = self.truth.subagents[subagent].session;
        let (_, description) = self.truth.subagents[subagent].kind_and_description(subagent);
        let its_helper = format!("trueidle helper {}", self.truth.sessions[session].host.pid);
        let helpers: Vec<_> = Process::all()
            .into_iter()
            .filter(|process| process.command.ends_with(&its_helper))
            .collect();
        for helper in &helpers {
            signal(helper.pid, Signal::STOP);
        }
        let outcome = product::run(&["stop", &self.row_in(session, &description)]);
        for helper in &helpers {
            signal(helper.pid, Signal::CONT);
        }
        if outcome.is_ok() {
            fault("Stop reported success, and the plugin never heard of it".into());
        }
        self.end_subagent(subagent);
    }

    pub(super) fn stop_during_a_wake(&mut self, ended: usize, stopped: usize) {
        let session = self.truth.jobs[ended].session;
        let reply = self.script.add(
            &format!("<task-id>{}", self.truth.jobs[ended].id),
            Vec::new(),
            true,
        );
        self.let_end(ended, 0);
        self.truth.jobs[ended].is_task = false;
        until("the wake", || self.script.is_awaited(reply));
        self.truth.sessions[session].turn = Some(OpenTurn::Thinking(reply));
        self.stop(stopped);
        self.end_turn(session);
    }
}
