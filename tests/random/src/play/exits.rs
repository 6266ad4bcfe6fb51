//! Agents that leave, or are killed.

use std::fs;

use rustix::process::Signal;
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::signal;
use trueidle_harness::until;

use super::World;
use crate::job::{self, Shape, await_end, kill_all};
use crate::step::Agent;
use crate::truth::{Life, OpenTurn};

/// Until its last thread has gone, its children are still its own.
fn await_last_thread(agent: &Process) {
    let threads = || fs::read_dir(format!("/proc/{}/task", agent.pid)).map_or(0, Iterator::count);
    until("the agent to be gone", || {
        !agent.is_running() && threads() <= 1
    });
}

impl World {
    pub(super) fn quit(&mut self, session: usize) {
        let it = &self.truth.sessions[session];
        if it.agent == Agent::Claude {
            // As when its terminal is closed. `/exit` would first ask about the work.
            signal(it.host.pid, Signal::HUP);
        } else {
            it.terminals[0].submit("/quit", || !it.host.is_running());
        }
        await_last_thread(&it.host);
        self.end_remains_of_terminals(session);
        let jobs: Vec<_> = self.truth.tasks_of(session).map(|(job, _)| job).collect();
        // Codex ends only a command's process group, where Claude Code ends its descendants too.
        let spares_setsid = self.truth.sessions[session].agent != Agent::Claude
            && !self.truth.is_sandboxed(session);
        for job in jobs {
            let it = &mut self.truth.jobs[job];
            let is_spared = spares_setsid && it.command.shape == Shape::Setsid;
            let left = it
                .body
                .extract_if(.., |process| is_spared && job::is_part(process))
                .collect();
            self.await_end_of_body(job);
            self.truth.jobs[job].body = left;
        }
        self.note_exit(session, Life::Left);
    }

    /// Codex's daemon takes all its sessions with it.
    pub(super) fn kill(&mut self, session: usize) {
        let host = self.truth.sessions[session].host.clone();
        let hosted = self
            .truth
            .running_sessions()
            .filter(|(_, other)| other.host.pid == host.pid);
        let hosted: Vec<_> = hosted.map(|(session, _)| session).collect();
        kill_all(std::slice::from_ref(&host));
        await_last_thread(&host);
        for session in hosted {
            if self.truth.is_at_work(session) {
                self.owed.push(("unfinished", session));
            }
            if self.truth.sessions[session].agent != Agent::Claude {
                self.await_fall_of_terminals(session);
            }
            self.note_exit(session, Life::Killed);
        }
    }

    /// The leader of each of Codex's commands dies with it, and a sandbox dies with its leader.
    fn await_fall_of_terminals(&mut self, session: usize) {
        for job in self
            .truth
            .jobs
            .iter_mut()
            .filter(|job| job.session == session && job.is_task)
        {
            let falling = if self.truth.setup.codex_is_sandboxed {
                job.body.len()
            } else {
                1
            };
            await_end(&job.body.drain(..falling).collect::<Vec<_>>());
        }
    }

    /// When Codex ends a thread's terminals, it kills the process groups of the finished ones that
    /// it still remembers. Which those are is its own affair, so what is left in any of them goes
    /// now.
    pub(super) fn end_remains_of_terminals(&mut self, session: usize) {
        if self.truth.sessions[session].agent != Agent::Claude {
            let finished = self
                .truth
                .jobs
                .iter_mut()
                .filter(|job| job.session == session && !job.is_task);
            for job in finished {
                kill_all(&std::mem::take(&mut job.body));
            }
        }
    }

    pub(super) fn note_exit(&mut self, session: usize, life: Life) {
        let it = &mut self.truth.sessions[session];
        it.life = life;
        it.news.clear();
        it.schedules.clear();
        if let Some(
            OpenTurn::Thinking(reply)
            | OpenTurn::Asking(reply)
            | OpenTurn::Foreground { reply, .. },
        ) = it.turn.take()
        {
            self.script.cancel(reply);
        }
        // A client that has lost its daemon would join the next one.
        let panes: Vec<_> = it
            .terminals
            .drain(..)
            .map(|terminal| terminal.pane.pid)
            .collect();
        let is_client =
            |process: &Process| panes.contains(&process.pid) || panes.contains(&process.parent);
        if it.agent == Agent::CodexInDaemon {
            kill_all(
                &Process::all()
                    .into_iter()
                    .filter(is_client)
                    .collect::<Vec<_>>(),
            );
        }
        for job in self
            .truth
            .jobs
            .iter_mut()
            .filter(|job| job.session == session)
        {
            job.is_task = false;
        }
        for subagent in self
            .truth
            .subagents
            .iter_mut()
            .filter(|subagent| subagent.session == session)
        {
            subagent.is_running = false;
            if let Some(report) = subagent.report() {
                self.script.cancel(report);
            }
        }
    }
}
