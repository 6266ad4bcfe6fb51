//! "Go to terminal" through a terminal program's tabs and the desktop's windows.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use trueidle_tests::cli::{command, succeeds};
use trueidle_tests::desktop::{MUTTER, active_window};
use trueidle_tests::sandbox::{self, DESKTOP_WITHOUT_TRAY, WAYLAND, output_of};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{eventually, sandboxed, until};

use super::{Running, agent_running, await_window, misses, open_xterm, sway};

#[sandboxed(rig(MUTTER))]
fn on_mutter_go_to_terminal_switches_to_the_terminals_workspace() {
    let _terminal = open_xterm("terminal", "sleep 900");
    let (_agent, session) = agent_running("sleep 900");
    let workspace = || output_of(&["xdotool", "get_desktop"]).trim().to_owned();
    output_of(&["xdotool", "set_desktop", "1"]);
    until("the other workspace", || workspace() == "1");
    succeeds(&["goto", &session]);
    assert_eq!(
        (active_window(), workspace()),
        ("terminal".into(), "0".into())
    );
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_window_with_tabs_that_cannot_be_selected_is_raised_and_no_success_is_claimed() {
    let tabs = [
        "-T",
        "first",
        "-e",
        "sleep 900",
        "--tab",
        "-T",
        "second",
        "-e",
        "sleep 901",
    ];
    let _terminal = Running::start(&[&["xfce4-terminal", "--disable-server"], &tabs[..]].concat());
    await_window("second");
    eventually("the other tab", || sandbox::pids_running("sleep 901").pop());
    let _cover = open_xterm("cover", "cat");
    let (_agent, session) = agent_running("sleep 900");
    misses(
        &session,
        "Its window is in front, but xfce4-terminal does not let TrueIdle select the tab.",
    );
    assert_eq!(active_window(), "second");
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn kitty_selects_the_tab_if_its_remote_control_is_on() {
    for (number, options) in [
        (
            0,
            &[
                "-o",
                "allow_remote_control=socket-only",
                "--listen-on",
                "unix:/tmp/kitty",
            ][..],
        ),
        (1, &[]),
    ] {
        let tabs = format!(
            "launch --title agent{number} sleep 90{number}\nnew_tab\nlaunch --title other{number} cat\nfocus\n"
        );
        fs::write("/tmp/tabs", tabs).unwrap();
        let _kitty = Running::start(&[&["kitty", "--session", "/tmp/tabs"], options].concat());
        until("the other tab", || {
            active_window() == format!("other{number}")
        });
        let _cover = open_xterm("cover", "cat");
        let (_agent, session) = agent_running(&format!("/usr/bin/sleep 90{number}"));
        if options.is_empty() {
            misses(&session, "allow_remote_control");
            assert_eq!(active_window(), "other1");
        } else {
            succeeds(&["goto", &session]);
            until("its tab", || active_window() == "agent0");
        }
    }
}

/// Neither Debian nor conda-forge has WezTerm, so an xterm bears its name, and a script answers as
/// its manual says.
#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn wezterm_is_asked_for_the_pane_that_its_variables_name() {
    let cli = "#!/bin/sh\necho \"$WEZTERM_UNIX_SOCKET $*\" >>/tmp/asked\necho '[{\"window_id\": 0, \"pane_id\": 7}]'\n";
    fs::write("/tmp/home/wezterm", cli).unwrap();
    fs::set_permissions("/tmp/home/wezterm", Permissions::from_mode(0o755)).unwrap();
    fs::copy("/usr/bin/xterm", "/tmp/home/wezterm-gui").unwrap();
    let variables = ["env", "WEZTERM_UNIX_SOCKET=/tmp/gui-sock", "WEZTERM_PANE=7"];
    let _terminal = Running::start(
        &[
            &variables[..],
            &[
                "/tmp/home/wezterm-gui",
                "-T",
                "terminal",
                "-e",
                "sleep",
                "900",
            ],
        ]
        .concat(),
    );
    await_window("terminal");
    let _cover = open_xterm("cover", "cat");
    let (_agent, session) = agent_running("sleep 900");
    succeeds(&["goto", &session]);
    assert!(
        fs::read_to_string("/tmp/asked")
            .unwrap()
            .ends_with("/tmp/gui-sock cli --no-auto-start activate-pane --pane-id 7\n")
    );
    assert_eq!(active_window(), "terminal");
}

#[sandboxed(rig(WAYLAND))]
fn sway_focuses_the_window_on_its_workspace_and_another_wayland_desktop_says_that_it_cannot() {
    output_of(&["tmux", "new-session", "-d", "sleep 900", ";", "new-window"]);
    let _terminal = Running::start(&["foot", "tmux", "attach"]);
    let (_agent, session) = agent_running("sleep 900");
    until("its window", || {
        sway(&["-t", "get_tree"]).contains("\"foot\"")
            && !output_of(&["tmux", "list-clients"]).is_empty()
    });
    sway(&["workspace", "2"]);
    let reason = "Its tmux pane is selected. This desktop lets no program raise another's window.";
    assert!(misses(&session, reason).out.ends_with("attach -t '%0'\n"));

    let socket = output_of(&["sh", "-c", "ls /tmp/run/sway-ipc.*"]);
    assert!(
        command(&["goto", &session])
            .env("SWAYSOCK", socket.trim())
            .run()
            .status
            .success()
    );
    let workspaces: Vec<Value> = serde_json::from_str(&sway(&["-t", "get_workspaces"])).unwrap();
    assert!(
        workspaces
            .iter()
            .any(|workspace| workspace["focused"] == true && workspace["name"] == "1")
    );
}
