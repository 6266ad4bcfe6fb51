//! A headless agent that descends from another session's process is that session's work, and does not
//! alert by itself. One with a person in front of it always does.

use trueidle_agents::adapter::live_agents;
use trueidle_agents::processes::ancestors;
use trueidle_lifecycle::{Event, Time};
use trueidle_system::ProcessTable;

use super::Observer;

impl<Table: ProcessTable> Observer<Table> {
    /// Each session is judged once, since the end of the outer one may end it too.
    pub(super) fn find_nested_sessions(&mut self, now: Time) {
        let lifecycle = &self.state.lifecycle;
        let headless =
            live_agents(lifecycle).filter(|(_, it)| it.identity().headless && !it.identity().shared);
        let mut nested = Vec::new();
        for (pid, session) in headless.filter(|(_, session)| !self.state.reading(session.key()).is_placed) {
            let is_inside = ancestors(&self.table, pid)
                .skip(1)
                .any(|it| live_agents(lifecycle).any(|(agent, _)| agent == it));
            nested.push((session.key().clone(), is_inside));
        }
        for (key, is_inside) in nested {
            self.state.readings.entry(key.clone()).or_default().is_placed = true;
            if is_inside {
                self.state.sink(&key, now).observe(Event::Nested);
            }
        }
    }
}
