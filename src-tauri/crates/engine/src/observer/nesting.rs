//! An agent that descends from another session's process is that session's work, and does not alert by itself.

use trueidle_agents::adapter::live_agents;
use trueidle_agents::processes::{ancestors, leader_of};
use trueidle_lifecycle::{Event, Session, Time};
use trueidle_system::ProcessTable;

use super::Observer;

impl<Table: ProcessTable> Observer<Table> {
    /// Each session is judged once, since the end of the outer one may end it too.
    pub(super) fn find_nested_sessions(&mut self, now: Time) {
        // By an interactive one's first turn, the task that started it has a leader.
        let can_be_judged = |session: &Session| {
            let is_placed = self.state.reading(session.key()).is_placed;
            !is_placed
                && !session.identity().shared
                && (session.identity().headless || session.has_had_a_turn())
        };
        let due = live_agents(&self.state.lifecycle).filter(|(_, session)| can_be_judged(session));
        let judged: Vec<_> =
            due.map(|(pid, it)| (it.key().clone(), self.is_inside_another(pid, it))).collect();
        for (key, is_inside) in judged {
            self.state.readings.entry(key.clone()).or_default().is_placed = true;
            if is_inside {
                self.state.sink(&key, now).observe(Event::Nested);
            }
        }
    }

    /// An interactive one must descend from a task. The supervisor of the person's background sessions is
    /// a child of whichever agent first needed it.
    fn is_inside_another(&self, pid: u32, session: &Session) -> bool {
        let above: Vec<_> = ancestors(&self.table, pid).collect();
        let mut outer =
            live_agents(&self.state.lifecycle).filter(|(agent, _)| *agent != pid && above.contains(agent));
        outer.any(|(_, outer)| {
            session.identity().headless
                || outer.tasks().filter_map(leader_of).any(|it| above.contains(&it.pid))
        })
    }
}
