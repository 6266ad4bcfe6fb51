//! Finds agents that are suspended, as by Ctrl+Z. No event tells of that, or of its end.

use std::time::Duration;

use trueidle_agents::live_agent;
use trueidle_lifecycle::{Event, Session, SessionEvent, Time};

use super::sessions::Sessions;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Suspensions {
    /// Set while an agent that has work is suspended.
    pub next_look: Option<Time>,
}

impl Suspensions {
    pub fn look(&mut self, sessions: &mut Sessions, now: Time) {
        // A turn holds its session anyway, and brings many rounds.
        let matters = |session: &&Session| {
            session.is_suspended()
                || (!session.is_at_rest()
                    && (sessions.state.is_starting || session.turn_began_at().is_none())
                    && session.may_owe_a_turn())
        };
        let mut changes = Vec::new();
        self.next_look = None;
        for session in sessions.state.lifecycle.sessions().filter(matters) {
            let is_suspended =
                live_agent(session).is_some_and(|agent| sessions.table.is_suspended(agent));
            if is_suspended && !session.is_at_rest() {
                self.next_look = Some(now + LOOK_INTERVAL);
            }
            if is_suspended != session.is_suspended() {
                changes.push((session.key().clone(), is_suspended));
            }
        }
        for (key, is_suspended) in changes {
            let event = Event::Session(SessionEvent::SuspensionChanged(is_suspended));
            sessions.sink(&key, now).observe(event);
        }
    }
}
