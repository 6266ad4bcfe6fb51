//! "Go to terminal" and "Show list" bring the right window to the front, whatever is there now.

mod list;
mod multiplexers;
mod windows;

use std::fs;
use std::process::{Child, Command};

use serde_json::json;
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::cli::{Outcome, trueidle};
use trueidle_tests::desktop::active_window;
use trueidle_tests::sandbox::{self, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{eventually, until};

/// Gives the process that runs `command` a session, and returns its id.
fn agent_running(command: &str) -> (StandIn, String) {
    let pid = eventually(command, || sandbox::pids_running(command).pop());
    let mut agent = StandIn::start("shop");
    fs::remove_file(&agent.entry_path).unwrap();
    agent.entry["pid"] = pid.into();
    agent.entry["procStart"] = json!(SystemTable.find(pid).unwrap().unwrap().id.start.to_string());
    agent.entry_path.set_file_name(format!("{pid}.json"));
    agent.set_status("idle");
    let session = agent.session.clone();
    (agent, session)
}

/// A child that is ended when it is dropped.
struct Running(Child);

impl Running {
    fn start(command: &[&str]) -> Self {
        Self(
            Command::new(command[0])
                .args(&command[1..])
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        sandbox::kill(&mut self.0);
    }
}

fn open_xterm(title: &str, command: &str) -> Running {
    let terminal = Running::start(&["xterm", "-T", title, "-e", "sh", "-c", command]);
    until(title, || active_window() == title);
    terminal
}

fn await_window(title: &str) {
    until(title, || {
        Command::new("xdotool")
            .args(["search", "--onlyvisible", "--name", title])
            .run()
            .status
            .success()
    });
}

fn sway(words: &[&str]) -> String {
    let socket = output_of(&["sh", "-c", "ls /tmp/run/sway-ipc.*"]);
    output_of(&[&["swaymsg", "-s", socket.trim()], words].concat())
}

/// Checks that "Go to terminal" fails for this reason, and advises no resume.
#[track_caller]
fn misses(session: &str, reason: &str) -> Outcome {
    let outcome = trueidle(&["goto", session]);
    assert!(
        outcome.code == 1 && outcome.err.contains(reason) && !outcome.out.contains("resume"),
        "{outcome:?}"
    );
    outcome
}
