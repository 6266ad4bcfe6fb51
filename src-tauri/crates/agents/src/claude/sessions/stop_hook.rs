//! Holds a lead's turn while its Stop hook runs. A lead with a teammate in a pane reports busy all
//! the time, so only the hook's process shows that its turn is not over.

use std::time::Duration;

use trueidle_lifecycle::{Activity, Deadline, Event, Process, Time, TurnEvent};

use crate::claude::processes::child::{Child, inspect_all};
use crate::processes::Processes;
use crate::sink::Sink;

/// A hook's process starts within this of the reply.
const STARTS_WITHIN: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct StopHook {
    /// The reply after which we look, or have looked.
    replied_at: Option<Time>,
    pub next_look: Option<Deadline>,
    is_running: bool,
}

impl StopHook {
    pub fn review(&mut self, sink: &Sink) {
        let lead = sink
            .session()
            .filter(|session| session.activity() == Some(Activity::Masked));
        let replied_at = lead.and_then(|session| session.unconfirmed_reply_at());
        if std::mem::replace(&mut self.replied_at, replied_at) != replied_at {
            let wait = if sink.is_past() {
                Duration::ZERO
            } else {
                STARTS_WITHIN
            };
            self.next_look = replied_at.map(|at| {
                Deadline::after(sink.now, wait.min((at + STARTS_WITHIN).since(sink.now)))
            });
            self.is_running = false;
        }
    }

    pub fn is_look_due(&self, now: Time) -> bool {
        self.next_look.is_some_and(|look| look.has_passed(now))
    }

    pub fn look(&mut self, agent: Process, processes: &Processes, sink: &mut Sink) {
        let Some(replied_at) = self.replied_at.filter(|_| self.is_look_due(sink.now)) else {
            return;
        };
        let is_a_hook = |child: &Child| {
            let began_with_the_reply = replied_at - STARTS_WITHIN..=replied_at + 2 * STARTS_WITHIN;
            !child.is_tool() && began_with_the_reply.contains(&child.started_at)
        };
        let (children, _) = inspect_all(processes.table, processes.children_of(agent).into_iter());
        let is_running = children.iter().any(is_a_hook);
        self.next_look = is_running.then(|| Deadline::after(sink.now, LOOK_INTERVAL));
        if std::mem::replace(&mut self.is_running, is_running) != is_running {
            sink.observe(Event::Turn(if is_running {
                TurnEvent::Prolonged
            } else {
                TurnEvent::Released
            }));
        }
    }

    /// The processes could not be listed.
    pub fn put_off(&mut self, now: Time) {
        self.next_look = self.next_look.map(|_| Deadline::after(now, LOOK_INTERVAL));
    }
}
