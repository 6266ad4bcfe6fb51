//! "Go to terminal" and "Show list" bring the right window to the front, whatever is there now.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_system::{ProcessTable, SystemTable, raise_window};
use trueidle_tests::cli::{succeeds, trueidle};
use trueidle_tests::desktop::{self, MUTTER, TrayMenu, active_window, start_tray};
use trueidle_tests::processes::Process;
use trueidle_tests::sandbox::{self, DESKTOP, DESKTOP_WITHOUT_TRAY, WAYLAND, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{RunsInTime, within};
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

/// It is ended when it is dropped.
struct Running(Child);

impl Running {
    fn start(command: &[&str]) -> Self {
        Self(Command::new(command[0]).args(&command[1..]).spawn().unwrap())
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

/// `line` runs in tmux's window 0, and the terminal shows window 1.
fn tmux_with(line: &str) -> Running {
    output_of(&["tmux", "new-session", "-d", line, ";", "new-window"]);
    let terminal = Running::start(&["xterm", "-T", "terminal", "-e", "tmux", "attach"]);
    until("a tmux client", || !output_of(&["tmux", "list-clients"]).is_empty());
    terminal
}

fn tmux_window() -> String {
    output_of(&["tmux", "display", "-p", "#{window_index}"]).trim().to_owned()
}

fn await_window(title: &str) {
    until(title, || {
        Command::new("xdotool").args(["search", "--onlyvisible", "--name", title]).run().status.success()
    });
}

#[test]
fn go_to_terminal_works_with_a_tmux_from_before_3_2_and_a_pane_variable_that_is_wrong() {
    sandbox::run(DESKTOP_WITHOUT_TRAY, || {
        let old_tmux = "#!/bin/sh\ncase \" $* \" in *' -N '*) exit 1 ;; esac\nexec /usr/bin/tmux \"$@\"\n";
        fs::write("/tmp/bin/tmux", old_tmux).unwrap();
        fs::set_permissions("/tmp/bin/tmux", Permissions::from_mode(0o755)).unwrap();
        let _terminal = tmux_with("TMUX_PANE=%1 sleep 900");
        await_window("terminal");
        let (_cover, (_agent, session)) = (open_xterm("cover", "cat"), agent_running("sleep 900"));
        succeeds(&["goto", &session]);
        assert_eq!((active_window(), tmux_window()), ("terminal".into(), "0".into()));
    });
}

#[test]
fn an_editor_that_was_launched_from_tmux_is_raised_and_its_pane_is_left_alone() {
    sandbox::run(DESKTOP_WITHOUT_TRAY, || {
        // Unlike an editor, xterm takes tmux's variables out of the environment.
        let run = "-e env TMUX=$TMUX TMUX_PANE=$TMUX_PANE sleep";
        let _terminal =
            tmux_with(&format!("setsid -f xterm -T detached {run} 900; xterm -T child {run} 901; cat"));
        ["terminal", "detached", "child"].into_iter().for_each(await_window);
        let _cover = open_xterm("cover", "cat");
        for (editor, command) in [("detached", "sleep 900"), ("child", "sleep 901")] {
            let (_agent, session) = agent_running(command);
            succeeds(&["goto", &session]);
            assert_eq!((active_window(), tmux_window()), (editor.into(), "1".into()));
        }
    });
}

/// So is an editor on Wayland, as far as X11 can tell.
#[test]
fn an_agent_with_no_window_is_not_looked_for_where_its_inherited_variables_point() {
    sandbox::run(DESKTOP_WITHOUT_TRAY, || {
        let _cover = open_xterm("cover", "cat");
        let window = output_of(&["xdotool", "getactivewindow"]);
        let _terminal = tmux_with(&format!("WINDOWID={} setsid -f sleep 900; cat", window.trim()));
        let (_agent, session) = agent_running("sleep 900");
        let outcome = trueidle(&["goto", &session]);
        assert!(outcome.code == 1 && outcome.out.contains("--resume"), "{outcome:?}");
        assert_eq!(tmux_window(), "1");
    });
}

#[test]
fn a_tray_that_was_launched_from_tmux_says_when_it_cannot_raise_the_terminal() {
    sandbox::run(DESKTOP, || {
        output_of(&["tmux", "new-session", "-d", "sleep 900"]);
        let _windowless =
            Running::start(&["socat", "EXEC:tmux attach,pty,setsid,ctty", "SYSTEM:cat >/dev/null"]);
        until("a tmux client", || !output_of(&["tmux", "list-clients"]).is_empty());
        let _agent = agent_running("sleep 900");
        output_of(&["tmux", "new-window", sandbox::program("trueidle-tray").to_str().unwrap()]);
        TrayMenu::find().click("Go to terminal");
        eventually("the offer to resume", desktop::window);
    });
}

#[test]
fn on_mutter_go_to_terminal_switches_to_the_terminals_workspace() {
    sandbox::run(MUTTER, || {
        let (_terminal, (_agent, session)) =
            (open_xterm("terminal", "sleep 900"), agent_running("sleep 900"));
        let workspace = || output_of(&["xdotool", "get_desktop"]).trim().to_owned();
        output_of(&["xdotool", "set_desktop", "1"]);
        until("the other workspace", || workspace() == "1");
        succeeds(&["goto", &session]);
        assert_eq!((active_window(), workspace()), ("terminal".into(), "0".into()));
    });
}

#[test]
fn on_mutter_the_list_comes_in_front_of_a_window_that_was_used_since() {
    sandbox::run(MUTTER, || {
        let (mut tray, menu) = (start_tray(&[]), TrayMenu::find());
        let show_list = |what| {
            menu.click("Show list");
            until(what, || active_window() == "Running work");
            output_of(&["xdotool", "key", "Shift_L"]);
        };
        let switch_to = |title| {
            let terminal = open_xterm(title, "cat");
            // Unlike most terminals, xterm does not tell the window manager when it was last used.
            assert!(raise_window(&[terminal.0.id()], None));
            terminal
        };
        show_list("the list to open");
        let _first = switch_to("first");
        show_list("the open list to be raised");
        until("the list to close", || {
            output_of(&["xdotool", "key", "Escape"]);
            desktop::window().is_none()
        });
        let _second = switch_to("second");
        show_list("the list to open again in front");
        sandbox::kill(&mut tray);
    });
}

#[test]
fn a_list_that_is_slow_to_open_does_not_take_the_focus_back() {
    sandbox::run(MUTTER, || {
        let mut tray = start_tray(&["--window"]);
        until("the list", || active_window() == "Running work");
        sandbox::signal(tray.id(), Signal::STOP);
        let _terminal = open_xterm("terminal", "cat");
        sandbox::signal(tray.id(), Signal::CONT);
        let is_the_page = |process: &Process| process.command.contains("WebKitWebProcess");
        until("the webview", || Process::all().iter().any(is_the_page));
        // Nothing tells that a request for the focus has not been made.
        assert_eq!(
            within(Duration::from_secs(2), || Some(active_window()).filter(|it| it != "terminal")),
            None
        );
        sandbox::kill(&mut tray);
    });
}

#[test]
fn on_wayland_the_list_comes_to_the_person_even_with_no_token() {
    sandbox::run(WAYLAND, || {
        let socket = output_of(&["sh", "-c", "ls /tmp/run/sway-ipc.*"]);
        let sway = |words: &[&str]| output_of(&[&["swaymsg", "-s", socket.trim()], words].concat());
        let is_in_view = || {
            let workspaces: Vec<Value> = serde_json::from_str(&sway(&["-t", "get_workspaces"])).unwrap();
            workspaces
                .iter()
                .any(|it| it["focused"] == true && it["floating_nodes"][0]["name"] == "Running work")
        };
        let mut tray = start_tray(&["--window"]);
        until("the list", is_in_view);
        sway(&["workspace", "2"]);
        assert!(!is_in_view());
        until("the list to follow", || {
            TrayMenu::find().click("Show list");
            is_in_view()
        });
        sandbox::kill(&mut tray);
    });
}
