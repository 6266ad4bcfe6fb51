//! Other programs' windows, where the desktop lets us raise them: on X11, and in sway.

use serde_json::Value;
use trueidle_system::{raise_window, windows_of};

use super::location::TerminalLocation;
use super::tool::Tool;

pub(super) struct Window {
    pub owner: u32,
    pub x11_id: Option<u32>,
    /// Sway's socket, and its name for the window.
    in_sway: Option<(String, u64)>,
}

fn sway(socket: &str) -> Tool {
    Tool::new("swaymsg", &["--socket", socket])
}

fn collect(node: &Value, socket: &str, all: &mut Vec<Window>) {
    let number = |field: &str| {
        node[field]
            .as_u64()
            .and_then(|value| u32::try_from(value).ok())
    };
    let in_sway = node["id"].as_u64().map(|id| (socket.to_owned(), id));
    all.extend(number("pid").map(|owner| Window {
        owner,
        x11_id: number("window"),
        in_sway,
    }));
    for child in ["nodes", "floating_nodes"]
        .iter()
        .filter_map(|kind| node[kind].as_array())
        .flatten()
    {
        collect(child, socket, all);
    }
}

impl Window {
    /// The windows of a process and of all that it runs inside.
    pub fn around(location: &TerminalLocation) -> Vec<Self> {
        let pids = location.pids();
        let mut all = Vec::new();
        let socket = std::env::var("SWAYSOCK")
            .ok()
            .or_else(|| location.variable("SWAYSOCK"));
        match socket.and_then(|socket| Some((sway(&socket).ask(&["--type", "get_tree"])?, socket)))
        {
            Some((tree, socket)) => collect(&tree, &socket, &mut all),
            None => all.extend(windows_of(&pids).into_iter().map(|(owner, id)| Self {
                owner,
                x11_id: Some(id),
                in_sway: None,
            })),
        }
        all.retain(|window| pids.contains(&window.owner));
        all
    }

    /// Returns whether it is in front.
    pub fn raise(&self) -> bool {
        match &self.in_sway {
            Some((socket, id)) => sway(socket)
                .run(&[&format!("[con_id={id}] focus")])
                .is_some(),
            None => raise_window(&[self.owner], self.x11_id),
        }
    }
}
