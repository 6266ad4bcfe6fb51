//! An agent that descends from another session's process is that session's work, and does not alert
//! by itself.

use trueidle_agents::live_agents;
use trueidle_agents::processes::{ancestors, leader_of};
use trueidle_lifecycle::{Event, Session, SessionEvent, Time};

use super::sessions::Sessions;

/// Each session is judged once, since the end of the outer one may end it too.
pub(super) fn find_nested_sessions(sessions: &mut Sessions, now: Time) {
    // By an interactive one's first turn, the task that started it has a leader.
    let can_be_judged = |session: &Session| {
        let is_checked_for_nesting = sessions.state.reading(session.key()).is_checked_for_nesting;
        !is_checked_for_nesting
            && !is_in_a_daemon(session)
            && (session.identity().headless || session.has_had_a_turn())
    };
    let due = live_agents(&sessions.state.lifecycle).filter(|(_, session)| can_be_judged(session));
    let judged: Vec<_> = due
        .map(|(pid, session)| {
            (
                session.key().clone(),
                is_inside_another(sessions, pid, session),
            )
        })
        .collect();
    for (key, is_inside) in judged {
        sessions
            .state
            .readings
            .entry(key.clone())
            .or_default()
            .is_checked_for_nesting = true;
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
fn is_inside_another(sessions: &Sessions, pid: u32, session: &Session) -> bool {
    let above: Vec<_> = ancestors(&*sessions.table, pid).collect();
    let mut outer = live_agents(&sessions.state.lifecycle)
        .filter(|(agent, _)| *agent != pid && above.contains(agent));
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
