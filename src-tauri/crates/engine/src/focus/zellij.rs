//! One zellij session. Version 0.43 cannot focus a pane by its id, so we go through them until it
//! has the focus.

use std::collections::BTreeSet;
use std::path::Path;

use trueidle_system::{Entry, terminal_of};

use super::location::{TerminalLocation, arguments};
use super::tool::Tool;

pub(super) struct Zellij {
    tool: Tool,
    socket: String,
    session: String,
    /// As `list-clients` names it.
    pane: String,
}

/// `None` for a client.
fn socket_of(process: &Entry) -> Option<String> {
    let arguments = Some(process)
        .filter(|process| process.name == "zellij")
        .map(arguments)?;
    arguments
        .windows(2)
        .find(|pair| pair[0] == "--server")
        .map(|pair| pair[1].clone())
}

pub(super) fn is_a_server(process: &Entry) -> bool {
    socket_of(process).is_some()
}

impl Zellij {
    pub fn of(server: &Entry, inside: &TerminalLocation) -> Option<Self> {
        let socket = socket_of(server)?;
        // The socket's folder is named after the version, and a session that is renamed leaves its
        // arguments behind.
        let session = Path::new(&socket).file_name()?.to_str()?.to_owned();
        let sockets = Path::new(&socket).ancestors().nth(2)?;
        let tool = Tool::new("zellij", &[])
            .beside(server.id.pid)
            .with_variable("ZELLIJ_SOCKET_DIR", sockets.to_str()?.into());
        Some(Self {
            tool,
            pane: format!("terminal_{}", inside.variable("ZELLIJ_PANE_ID")?),
            session,
            socket,
        })
    }

    fn act(&self, action: &[&str]) -> Option<String> {
        self.tool
            .run(&[&["--session", &self.session, "action"], action].concat())
    }

    /// The pane that each client has the focus on.
    pub fn focused_panes(&self) -> Option<Vec<String>> {
        let list = self.act(&["list-clients"])?;
        Some(
            list.lines()
                .skip(1)
                .filter_map(|line| Some(line.split_whitespace().nth(1)?.to_owned()))
                .collect(),
        )
    }

    /// Goes once around the tab's panes, and ends where it began unless ours is among them.
    fn seek_in_this_tab(&self) -> Option<bool> {
        let mut seen = BTreeSet::new();
        loop {
            let focused = self.focused_panes()?;
            if focused.contains(&self.pane) || !seen.insert(focused.clone()) {
                return Some(focused.contains(&self.pane));
            }
            self.act(&["focus-next-pane"])?;
        }
    }

    /// Returns false for a floating pane that is out of sight, which that round passes by. It needs
    /// a client.
    pub fn focus(&self) -> Option<bool> {
        let mut is_found = self.seek_in_this_tab()?;
        // As many steps as there are tabs lead back to this one.
        for _ in self.act(&["query-tab-names"])?.lines() {
            if !is_found {
                self.act(&["go-to-next-tab"])?;
                is_found = self.seek_in_this_tab()?;
            }
        }
        Some(is_found)
    }

    /// The client's pid, if there is just one. Only the kernel knows which session each is
    /// connected to.
    pub fn client(&self, table: &[Entry]) -> Option<u32> {
        let is_a_client = |process: &&Entry| {
            process.name == "zellij"
                && terminal_of(process.id.pid).is_some()
                && !arguments(process).contains(&"action".into())
        };
        let mut clients: Vec<_> = table
            .iter()
            .filter(is_a_client)
            .map(|process| process.id.pid)
            .collect();
        if clients.len() > 1 {
            let connected = connected_to(&self.socket, &Tool::new("ss", &[]).run(&["-xpH"])?);
            clients.retain(|pid| connected.contains(pid));
        }
        clients.pop().filter(|_| clients.is_empty())
    }

    pub fn attach_command(&self) -> String {
        self.tool.line(&["attach", &self.session])
    }
}

/// Each line of `ss` ends in `PATH INODE * PEER users:(("name",pid=PID,fd=7))`.
fn connected_to(socket: &str, sockets: &str) -> Vec<u32> {
    let ends = sockets.lines().filter_map(|line| {
        let (before, users) = line.split_once(" users:")?;
        let mut words = before.split_whitespace().rev();
        let peer = words.next()?;
        let inode = words.nth(1)?;
        let pid: u32 = users
            .split_once("pid=")?
            .1
            .split(',')
            .next()?
            .parse()
            .ok()?;
        Some((before.contains(&format!(" {socket} ")), inode, peer, pid))
    });
    let ends: Vec<_> = ends.collect();
    let is_a_peer = |inode| {
        ends.iter()
            .any(|(is_the_servers, _, peer, _)| *is_the_servers && *peer == inode)
    };
    ends.iter()
        .filter(|(_, inode, ..)| is_a_peer(*inode))
        .map(|(.., pid)| *pid)
        .collect()
}
