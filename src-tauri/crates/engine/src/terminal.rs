//! "Go to terminal": the agent's tmux pane, and the window that shows it.

use std::process::{Command, Stdio};

use trueidle_lifecycle::{Process, Reach, SessionKey};
use trueidle_system::family::ancestry;
use trueidle_system::{ProcessTable, SystemTable, raise_window};

use crate::{ActionError, Observer, Resume, system_id};

/// The way to a session's terminal.
#[derive(Debug)]
pub struct Route {
    agent: Option<Process>,
    /// To offer if the terminal cannot be reached.
    pub resume: Resume,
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
        Ok(Route { agent, resume: self.resume_of(session)? })
    }
}

fn variable(pid: u32, name: &str) -> Option<String> {
    let process = SystemTable.find(pid).ok()??.id;
    SystemTable.tags(process, &[name]).ok()?.pop().map(|(_, value)| value)
}

impl Route {
    /// Returns whether the terminal is now in view. It blocks while it talks to tmux and the X server.
    pub fn follow(&self) -> bool {
        let table = SystemTable.list().inspect_err(|error| tracing::warn!("Cannot list processes: {error}"));
        let Ok(table) = table else { return false };
        let Some(agent) = self.agent.filter(|agent| table.iter().any(|entry| entry.id == system_id(*agent)))
        else {
            return false;
        };
        let raise = |pid| {
            raise_window(&ancestry(pid, &table), variable(pid, "WINDOWID").and_then(|id| id.parse().ok()))
        };
        match (variable(agent.pid, "TMUX"), variable(agent.pid, "TMUX_PANE")) {
            (Some(server), Some(pane)) => show_pane(server.split(',').next().unwrap_or_default(), &pane)
                .is_some_and(|client| raise(client) || std::env::var_os("TMUX").is_some()),
            _ => raise(agent.pid),
        }
    }
}

/// Returns the pid of a tmux client that now shows the pane.
fn show_pane(socket: &str, pane: &str) -> Option<u32> {
    pane.strip_prefix('%')?.parse::<u32>().ok()?;
    let tmux = |arguments: &[&str]| {
        let output = Command::new("tmux")
            .args(["-N", "-S", socket])
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .inspect_err(|error| tracing::warn!("Cannot run tmux: {error}"))
            .ok()?;
        if !output.status.success() {
            tracing::warn!("tmux {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
        }
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane])?;
    let latest_client = |filter: &[&str]| {
        let clients = tmux(
            &[&["list-clients", "-F", "#{client_activity} #{client_pid} #{client_name}"], filter].concat(),
        )?;
        let mut fields = clients.lines().max()?.splitn(3, ' ').skip(1);
        Some((fields.next()?.parse().ok()?, fields.next()?.to_owned()))
    };
    let (pid, name) = latest_client(&["-t", pane]).or_else(|| latest_client(&[]))?;
    tmux(&["switch-client", "-c", &name, "-t", pane]).map(|_| pid)
}
