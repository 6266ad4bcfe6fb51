//! "Show list".

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use trueidle_system::raise_window;
use trueidle_tests::desktop::{self, MUTTER, TrayMenu, active_window, start_tray};
use trueidle_tests::processes::Process;
use trueidle_tests::sandbox::{self, WAYLAND, output_of};
use trueidle_tests::waiting::within;
use trueidle_tests::{sandboxed, until};

use super::{open_xterm, sway};

#[sandboxed(rig(MUTTER))]
fn on_mutter_the_list_comes_in_front_of_a_window_that_was_used_since() {
    let mut tray = start_tray(&[]);
    let menu = TrayMenu::find();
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
}

#[sandboxed(rig(MUTTER))]
fn a_list_that_is_slow_to_open_does_not_take_the_focus_back() {
    let mut tray = start_tray(&["--window"]);
    until("the list", || active_window() == "Running work");
    sandbox::signal(tray.id(), Signal::STOP);
    let _terminal = open_xterm("terminal", "cat");
    sandbox::signal(tray.id(), Signal::CONT);
    let is_the_page = |process: &Process| process.command.contains("WebKitWebProcess");
    until("the webview", || Process::all().iter().any(is_the_page));
    // Nothing tells that a request for the focus has not been made.
    assert_eq!(
        within(Duration::from_secs(2), || Some(active_window())
            .filter(|title| title != "terminal")),
        None
    );
    sandbox::kill(&mut tray);
}

#[sandboxed(rig(WAYLAND))]
fn on_wayland_the_list_comes_to_the_person_even_with_no_token() {
    let is_in_view = || {
        let workspaces: Vec<Value> =
            serde_json::from_str(&sway(&["-t", "get_workspaces"])).unwrap();
        workspaces.iter().any(|workspace| {
            workspace["focused"] == true && workspace["floating_nodes"][0]["name"] == "Running work"
        })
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
}
