//! An agent that descends from another session's process is that session's work, and does not alert
//! by itself.

use trueidle_agents::processes::leader_of;
use trueidle_agents::{Nesting, live_agents};
use trueidle_lifecycle::{Event, Session, SessionEvent, Time};

use super::sessions::Sessions;

/// Each session is judged once, since the end of the outer one may end it too.
pub(super) fn find_nested_sessions(sessions: &mut Sessions, now: Time) {
    let mut judged = Vec::new();
    for session in sessions.state.lifecycle.sessions() {
        // By an interactive one's first turn, the task that started it has a leader.
        let can_be_judged =
            !is_in_a_daemon(session) && (session.identity().headless || session.has_had_a_turn());
        let reading = sessions.state.readings.get(session.key());
        if let Some(Nesting::Unchecked { ancestors }) = reading.map(|reading| &reading.nesting)
            && can_be_judged
        {
            let is_inside = is_inside_another(sessions, session, ancestors);
            judged.push((session.key().clone(), is_inside));
        }
    }
    for (key, is_inside) in judged {
        sessions
            .state
            .readings
            .entry(key.clone())
            .or_default()
            .nesting = Nesting::Checked;
        if is_inside {
            sessions
                .sink(&key, now)
                .observe(Event::Session(SessionEvent::Nested));
        }
    }
}

/// A daemon serves the person too, whoever first needed it.
fn is_in_a_daemon(session: &Session) -> bool {
    session.identity().shared && session.identity().takes_requests
}

/// An interactive one must descend from a task. The supervisor of the person's background sessions
/// is a child of whichever agent first needed it.
fn is_inside_another(sessions: &Sessions, session: &Session, above: &[u32]) -> bool {
    let mut outer =
        live_agents(&sessions.state.lifecycle).filter(|(agent, _)| above.contains(agent));
    outer.any(|(_, outer)| {
        let identity = session.identity();
        if identity.shared {
            return identity.agent != outer.identity().agent;
        }
        identity.headless
            || identity.serves_an_editor
            || outer
                .tasks()
                .filter_map(leader_of)
                .any(|leader| above.contains(&leader.pid))
    })
}
