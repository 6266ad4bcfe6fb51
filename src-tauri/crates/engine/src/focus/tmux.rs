//! One tmux server.

use trueidle_system::Entry;

use super::location::{TerminalLocation, arguments};
use super::tool::Tool;

/// None of the commands that it is given would start a server.
#[derive(Debug)]
pub(super) struct Tmux(Box<Tool>);

pub(super) struct Client {
    pub pid: u32,
    name: String,
}

/// Linux shows the name that the server gives itself.
pub(super) fn is_a_server(process: &Entry) -> bool {
    process.name == "tmux" || process.name.starts_with("tmux: server")
}

impl Tmux {
    /// The one that a process runs in.
    pub fn around(location: &TerminalLocation) -> Option<Self> {
        let server = location
            .lineage
            .iter()
            .skip(1)
            .find(|process| is_a_server(process))?;
        // The variable holds the socket, the server's pid and a session's number.
        let variable = location
            .inside(server.id.pid)
            .variable("TMUX")
            .unwrap_or_default();
        let started_with = arguments(server);
        let named = started_with
            .windows(2)
            .find(|pair| ["-L", "-S"].contains(&pair[0].as_str()));
        let options = match variable.rsplitn(3, ',').collect::<Vec<_>>()[..] {
            [_, pid, socket] if pid == server.id.pid.to_string() => ["-S", socket],
            _ => named.map_or(["-L", "default"], |pair| [&pair[0], &pair[1]]),
        };
        Some(Self(Box::new(
            Tool::new("tmux", &options).beside(server.id.pid),
        )))
    }

    /// The pane whose first process is one of these.
    pub fn pane_among(&self, pids: &[u32]) -> Option<String> {
        self.run(&["list-panes", "-a", "-F", "#{pane_id} #{pane_pid}"])?
            .lines()
            .find_map(|line| {
                let (pane, pid) = line.split_once(' ')?;
                pids.contains(&pid.parse().ok()?).then(|| pane.to_owned())
            })
    }

    /// The clients that show the pane's session come first, and among them the latest to be used.
    pub fn clients_for(&self, pane: &str) -> Vec<Client> {
        let list = |filter: &[&str]| {
            let list = [
                "list-clients",
                "-F",
                "#{client_activity} #{client_pid} #{client_name}",
            ];
            let printed = self.run(&[&list, filter].concat()).unwrap_or_default();
            let mut lines: Vec<_> = printed.lines().collect();
            lines.sort_unstable_by(|one, other| other.cmp(one));
            let client = |line: &str| {
                let mut fields = line.splitn(3, ' ').skip(1);
                Some(Client {
                    pid: fields.next()?.parse().ok()?,
                    name: fields.next()?.to_owned(),
                })
            };
            lines.into_iter().filter_map(client).collect::<Vec<_>>()
        };
        list(&["-t", pane]).into_iter().chain(list(&[])).collect()
    }

    pub fn show(&self, pane: &str, client: &Client) -> Option<()> {
        let select = [
            "select-window",
            "-t",
            pane,
            ";",
            "select-pane",
            "-t",
            pane,
            ";",
        ];
        self.run(
            &[
                &select[..],
                &["switch-client", "-c", &client.name, "-t", pane],
            ]
            .concat(),
        )
        .map(drop)
    }

    pub fn attach_command(&self, pane: &str) -> String {
        self.0.line(&["attach", "-t", pane])
    }

    /// The pid of each client, and that of its active pane. One that is scrolled back shows nothing
    /// new.
    pub fn clients_and_their_panes(&self) -> Vec<(u32, u32)> {
        let list = self.run(&[
            "list-clients",
            "-F",
            "#{pane_in_mode} #{client_pid} #{pane_pid}",
        ]);
        let pids = |line: &str| {
            let (client, pane) = line.strip_prefix("0 ")?.split_once(' ')?;
            Some((client.parse().ok()?, pane.parse().ok()?))
        };
        list.unwrap_or_default().lines().filter_map(pids).collect()
    }

    pub fn run(&self, arguments: &[&str]) -> Option<String> {
        self.0.run(arguments)
    }
}
