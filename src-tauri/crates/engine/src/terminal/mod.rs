//! A session's terminal. This is "Go to terminal": the agent's tmux pane, and the window that shows it.

mod presence;
mod prompt;
mod tmux;

pub(crate) use presence::idle_time_at;
pub(crate) use prompt::{Pane, Prompt};
use tmux::Tmux;

use trueidle_lifecycle::{Process, Reach, SessionKey};
use trueidle_system::family::ancestry;
use trueidle_system::{ProcessTable, SystemTable, has_window, raise_window};

use crate::{ActionError, Observer, Resume, Sighting, system_id};

/// The way to a session's terminal.
#[derive(Debug)]
pub struct Route {
    agent: Option<Process>,
    /// To offer if the terminal cannot be reached.
    pub resume: Resume,
    sighting: Sighting,
}

impl Observer {
    pub fn plan_route(&self, id: &str) -> Result<Route, ActionError> {
        self.route_to(self.find_session(id)?.key())
    }

    pub(crate) fn route_to(&self, key: &SessionKey) -> Result<Route, ActionError> {
        let session = self.session(key)?;
        let agent = match session.identity().reach {
            // A server runs in no terminal, and its environment names whichever one started it.
            Reach::Local(agent) if !session.has_exited() && !session.identity().shared => Some(agent),
            _ => None,
        };
        Ok(Route { agent, resume: self.resume_of(session)?, sighting: self.plan_sighting(Some(key.clone())) })
    }
}

fn variable(pid: u32, name: &str) -> Option<String> {
    let process = SystemTable.find(pid).ok()??.id;
    SystemTable.tags(process, &[name]).ok()?.pop().map(|(_, value)| value)
}

impl Route {
    /// Returns whether the terminal is now in view, and its session therefore seen. It blocks while it talks to tmux and the X server.
    pub fn follow(&self) -> bool {
        self.follow_from(std::env::var("TMUX").ok().as_deref())
    }

    /// `own_tmux` is the `TMUX` of the terminal that the person is looking at, if they are at one.
    pub(crate) fn follow_from(&self, own_tmux: Option<&str>) -> bool {
        let is_in_view = self.bring_into_view(own_tmux);
        if is_in_view && let Err(error) = self.sighting.record() {
            tracing::warn!("Cannot mark a session as seen: {error:#}");
        }
        is_in_view
    }

    fn bring_into_view(&self, own_tmux: Option<&str>) -> bool {
        let table = SystemTable.list().inspect_err(|error| tracing::warn!("Cannot list processes: {error}"));
        let Ok(table) = table else { return false };
        let Some(agent) = self.agent.filter(|agent| table.iter().any(|entry| entry.id == system_id(*agent)))
        else {
            return false;
        };
        let window_of = |pid| variable(pid, "WINDOWID").and_then(|id| id.parse().ok());
        let raise = |pid| raise_window(&ancestry(pid, &table), window_of(pid));
        let Some(tmux) = variable(agent.pid, "TMUX").map(|it| Tmux::of(&it)) else { return raise(agent.pid) };

        // An editor that was launched from a pane hands the pane's variables on, so they prove nothing.
        let lineage = ancestry(agent.pid, &table);
        match tmux.pane_among(&lineage).filter(|(_, depth)| !has_window(&lineage[..=*depth])) {
            Some((pane, _)) => tmux
                .show(&pane)
                .is_some_and(|client| raise(client) || own_tmux.is_some_and(|own| Tmux::of(own) == tmux)),
            None => has_window(&lineage) && raise(agent.pid),
        }
    }
}
