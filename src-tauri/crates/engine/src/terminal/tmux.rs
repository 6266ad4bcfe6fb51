//! One tmux server.

use std::process::{Command, Stdio};

/// None of the commands that it is given would start a server.
#[derive(Debug, PartialEq)]
pub(super) struct Tmux {
    socket: String,
}

impl Tmux {
    /// The variable holds the socket, the server's pid and a session's number.
    pub fn of(variable: &str) -> Self {
        Self { socket: variable.rsplitn(3, ',').last().unwrap_or_default().to_owned() }
    }

    /// The pane whose first process is in `lineage`, and that process's index.
    pub fn pane_among(&self, lineage: &[u32]) -> Option<(String, usize)> {
        self.run(&["list-panes", "-a", "-F", "#{pane_id} #{pane_pid}"])?.lines().find_map(|line| {
            let (pane, pid) = line.split_once(' ')?;
            Some((pane.to_owned(), lineage.iter().position(|it| pid.parse() == Ok(*it))?))
        })
    }

    /// Returns the pid of a client that now shows the pane.
    pub fn show(&self, pane: &str) -> Option<u32> {
        self.run(&["select-window", "-t", pane, ";", "select-pane", "-t", pane])?;
        let latest_client = |filter: &[&str]| {
            let list = ["list-clients", "-F", "#{client_activity} #{client_pid} #{client_name}"];
            let clients = self.run(&[&list, filter].concat())?;
            let mut fields = clients.lines().max()?.splitn(3, ' ').skip(1);
            Some((fields.next()?.parse().ok()?, fields.next()?.to_owned()))
        };
        let (pid, name) = latest_client(&["-t", pane]).or_else(|| latest_client(&[]))?;
        self.run(&["switch-client", "-c", &name, "-t", pane]).map(|_| pid)
    }

    /// The pid of each client, and that of its active pane. One that is scrolled back shows nothing new.
    pub fn clients_and_their_panes(&self) -> Vec<(u32, u32)> {
        let list = self.run(&["list-clients", "-F", "#{pane_in_mode} #{client_pid} #{pane_pid}"]);
        let pids = |line: &str| {
            let (client, pane) = line.strip_prefix("0 ")?.split_once(' ')?;
            Some((client.parse().ok()?, pane.parse().ok()?))
        };
        list.unwrap_or_default().lines().filter_map(pids).collect()
    }

    pub fn run(&self, arguments: &[&str]) -> Option<String> {
        let output = Command::new("tmux")
            .args(["-S", &self.socket])
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .inspect_err(|error| tracing::warn!("Cannot run tmux: {error}"))
            .ok()?;
        if !output.status.success() {
            tracing::warn!("tmux {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
        }
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
