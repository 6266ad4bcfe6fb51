//! What the person does at an agent's terminal, apart from giving orders.

use trueidle_harness::until;

use super::World;
use super::orders::{CRON, WAKE_UP};
use crate::step::{Agent, Order};
use crate::truth::{Life, OpenTurn, Session};

impl World {
    pub(super) fn open(&mut self, agent: Agent, resumed: Option<String>, order: &Order) {
        let terminal = self.launcher.open(agent, resumed.as_deref());
        let index = self.truth.sessions.len();
        let host = terminal.host();
        println!("       session {index} is in process {}", host.pid);
        let deleted = self
            .truth
            .sessions
            .iter()
            .flat_map(|session| &session.deleted)
            .filter(|prompt| prompt.starts_with(CRON));
        let deleted = deleted.filter(|_| resumed.is_some()).cloned().collect();
        self.truth.sessions.push(Session {
            agent,
            // Codex's is learnt from its first prompt.
            conversation: if agent == Agent::Claude {
                terminal.claude_conversation()
            } else {
                String::new()
            },
            is_saved: false,
            host,
            terminals: vec![terminal],
            life: Life::Running,
            turn: None,
            schedules: Vec::new(),
            deleted,
            news: Vec::new(),
        });
        self.prompt(index, order);
    }

    pub(super) fn resume(&mut self, session: usize, order: &Order) {
        let it = &self.truth.sessions[session];
        self.open(it.agent, Some(it.conversation.clone()), order);
    }

    /// For Claude Code that is another session. In Codex's daemon it is another view of the same
    /// one.
    pub(super) fn open_twice(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        if it.agent == Agent::Claude {
            self.truth.shared.insert(it.conversation.clone());
            self.resume(session, &Order::NOTHING);
        } else {
            it.terminals
                .push(self.launcher.open(it.agent, Some(&it.conversation)));
        }
    }

    pub(super) fn escape(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        it.terminals.last().unwrap().pane.press("Escape");
        match it.turn.take().unwrap() {
            OpenTurn::Thinking(reply) => {
                until("the agent to hang up", || !self.script.is_awaited(reply));
                self.script.cancel(reply);
            }
            OpenTurn::Asking(_) => unreachable!("a question is only ever answered"),
            OpenTurn::Foreground { job, reply } => {
                self.script.cancel(reply);
                self.await_end_of_body(job);
                until("the interrupt", || {
                    self.records.mention("[Request interrupted by user")
                });
            }
        }
        // Esc can cancel a wake-up, and the agent says nothing of that before its next turn.
        if self.truth.sessions[session]
            .schedules
            .iter()
            .any(|schedule| schedule.prompt.starts_with(WAKE_UP))
        {
            self.prompt(session, &Order::NOTHING);
        }
    }

    pub(super) fn clear(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        let terminal = it.terminals.last().unwrap();
        terminal.submit("/clear", || {
            terminal.claude_conversation() != it.conversation
        });
        // Or the next `/clear` would seem to be typed already.
        until("the prompt to be drawn empty", || {
            !terminal.shows_at_the_prompt("/clear")
        });
        it.conversation = terminal.claude_conversation();
        it.is_saved = false;
    }
}
