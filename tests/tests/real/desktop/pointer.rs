//! The window under the X server's own pointer, and its first launch.

use std::fs;

use trueidle_tests::cli::{Watch, history, succeeds};
use trueidle_tests::desktop::{
    self, TrayMenu, active_window, notifications, screenshot, start_tray,
};
use trueidle_tests::sandbox::{self, DESKTOP, count_running, is_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

const PLACEMENT: &str = "/tmp/home/.config/trueidle/window.json";

fn open_sized(width: u32, height: u32) -> Window {
    fs::write(
        PLACEMENT,
        format!(r#"{{"position": [100, 100], "size": [{width}, {height}]}}"#),
    )
    .unwrap();
    Window::open(&[])
}

fn busy_sessions(count: usize) -> Vec<StandIn> {
    let start = |number| {
        let mut agent = StandIn::start(&format!("project-{number}"));
        agent.run_shell(&format!("b{number}"), "Build", "sleep 900");
        agent
    };
    (0..count).map(start).collect()
}

#[sandboxed(rig(DESKTOP))]
fn a_double_click_on_a_menu_button_stops_nothing_wherever_the_row_is() {
    let agents = busy_sessions(6);
    let window = open_sized(440, 330);
    for number in 0..3 {
        let button = format!("[aria-label='Menu for project-{number}']");
        window.point_at(&format!("[aria-label='Details of project-{number}']"));
        window.point_at(&button);
        output_of(&["xdotool", "click", "1"]);
        window.await_text("#menu", "Stop all");
        let (x, y) = window.centre_of(&button);
        let covers =
            format!("return document.elementFromPoint({x}, {y}).closest('#menu') !== null");
        assert_eq!(window.script(&covers, ""), false);
        window.press("Escape");
        window.let_rows_become_clickable();
        output_of(&["xdotool", "click", "--repeat", "2", "--delay", "60", "1"]);
        until("the menu to close again", || {
            window.texts("#menu").is_empty()
        });
    }
    Watch::start(&[]).settle();
    assert!(
        count_running("sleep 900") == 6
            && agents.iter().all(|agent| is_running(agent.process.id()))
    );
}

#[sandboxed(rig(DESKTOP))]
fn a_stop_that_comes_to_lie_under_a_still_pointer_takes_no_click() {
    let mut agent = busy_sessions(1).remove(0);
    let window = Window::open(&[]);
    window.await_text(".name", "Build");
    let (x, y) = window.centre_of("[data-task=b0] .stop");
    let height = window
        .script("return document.querySelector('.task').offsetHeight", "")
        .as_i64()
        .unwrap();
    let id = eventually("the window", desktop::window);
    output_of(&[
        "xdotool",
        "mousemove",
        "--window",
        &id,
        &x.to_string(),
        &(y + height).to_string(),
    ]);
    agent.run_shell("bnew", "New", "sleep 901");
    until("it to be under the pointer", || {
        (window.centre_of("[data-task=bnew] .stop").1 - y - height).abs() < 5
    });
    window.let_rows_become_clickable();
    output_of(&["xdotool", "click", "1"]);
    Watch::start(&[]).settle();
    assert_eq!(count_running("sleep 901"), 1);
    output_of(&["xdotool", "mousemove_relative", "1", "1", "click", "1"]);
    until("a click that is aimed", || count_running("sleep 901") == 0);
}

#[sandboxed(rig(DESKTOP))]
fn a_session_changes_its_section_only_once_the_pointer_has_left_it() {
    let mut agents = busy_sessions(2);
    let window = Window::open(&[]);
    let stop = "[data-task=b1] .stop";
    window.point_at(stop);
    let place = window.centre_of(stop);
    agents[1].ask("make deploy");
    window.await_text(".need", "make deploy");
    assert_eq!(
        (
            window.centre_of(stop),
            window.texts("#sessions .project")[1].as_str()
        ),
        (place, "project-1")
    );
    output_of(&["xdotool", "mousemove", "5", "700"]);
    until("it to rise", || {
        window.texts("#sessions .project") == ["project-1", "project-0"]
    });
}

#[sandboxed(rig(DESKTOP))]
fn the_scroll_bar_lies_beside_the_rows_and_the_narrowest_header_cuts_nothing() {
    let window = open_sized(340, 260);
    let mut agents = busy_sessions(12);
    agents[0].ask("make");
    agents[1].begin_turn();
    let mut done = StandIn::start("docs");
    done.reply("Done.");
    window.await_text(".project", "docs");
    let overflows =
        "const it = document.querySelector(arguments[0]); return it.scrollWidth > it.clientWidth";
    assert_eq!(window.script(overflows, "#header"), false);
    window.point_at(".session:has(.need:not([hidden])) .opener");
    let (x, y) = window.centre_of(".session-menu");
    let id = eventually("the window", desktop::window);
    output_of(&[
        "xdotool",
        "mousemove",
        "--window",
        &id,
        &(x + 10).to_string(),
        &y.to_string(),
        "sleep",
        "0.5",
        "click",
        "1",
    ]);
    window.await_text("#menu", "Go to terminal");
    screenshot("narrow");
    window.press("Escape");

    TrayMenu::find().click("Settings…");
    window.await_element("#settings[open]");
    let edges = "return new Set([...document.querySelectorAll('#notification-settings [type=checkbox]')].map((it) => it.offsetLeft)).size";
    assert_eq!(window.script(edges, ""), 2);
}

#[sandboxed(rig(DESKTOP))]
fn a_click_on_the_header_moves_nothing_and_a_drag_does() {
    let window = open_sized(440, 300);
    let id = eventually("the window", desktop::window);
    let is_at_its_place =
        || output_of(&["xdotool", "getwindowgeometry", &id]).contains("Position: 100,100");
    until("its place", is_at_its_place);
    window.point_at("h1");
    output_of(&[
        "xdotool",
        "click",
        "1",
        "sleep",
        "0.5",
        "mousemove_relative",
        "60",
        "60",
    ]);
    window.point_at("#open-history");
    assert!(is_at_its_place());
    window.point_at("h1");
    output_of(&["xdotool", "mousedown", "1"]);
    until("it to move", || {
        output_of(&["xdotool", "mousemove_relative", "3", "0"]);
        !is_at_its_place()
    });
    output_of(&["xdotool", "mouseup", "1"]);
}

#[sandboxed(rig(DESKTOP))]
fn a_second_click_on_the_icon_closes_the_list() {
    let mut tray = start_tray(&[]);
    let menu = TrayMenu::find();
    for _ in 0..2 {
        menu.call_icon("Activate", &(0, 0));
        until("the list", || active_window() == "Running work");
        menu.call_icon("Activate", &(0, 0));
        until("it to close", || desktop::window().is_none());
    }
    sandbox::kill(&mut tray);
}

#[sandboxed(rig(DESKTOP))]
fn only_the_first_launch_opens_the_window_and_its_offers_are_off_until_chosen() {
    const LOGIN: &str = "/tmp/home/.config/autostart/trueidle.desktop";
    let chosen = || {
        let has_plugin = succeeds(&["hooks", "status"]).starts_with("Installed");
        [
            fs::exists(LOGIN).unwrap(),
            has_plugin,
            succeeds(&["settings"]).contains("runaway = true"),
            succeeds(&["settings"]).contains("waiting = true"),
        ]
    };
    fs::remove_file(PLACEMENT).unwrap();
    let mut tray = start_tray(&[]);
    eventually("the window", desktop::window);
    sandbox::kill(&mut tray);
    until("it to go", || {
        desktop::window().is_none() && TrayMenu::registered().is_none()
    });
    let mut tray = start_tray(&[]);
    let mut agent = StandIn::start("shop");
    TrayMenu::find().id_of("shop");
    agent.reply("Done.");
    until("a rest", || history().len() == 1);
    assert_eq!((desktop::window(), chosen()), (None, [false; 4]));
    sandbox::kill(&mut tray);

    // Nobody has dismissed the welcome, so it is still there.
    let window = Window::open(&[]);
    window.await_text("#welcome-agents", "Found here: Claude Code.");
    until("it to fit", || !window.scrolls());
    window.picture("welcome");
    window.click("#welcome-test");
    window.await_text("#welcome-test-outcome", "Sent.");
    assert_eq!(notifications().pop().unwrap().0, "TrueIdle works");
    for (index, offer) in ["login", "plugin", "runaways", "reminders"]
        .into_iter()
        .enumerate()
    {
        window.click(&format!("#welcome-{offer}"));
        until(offer, || {
            chosen() == [0, 1, 2, 3].map(|place| place <= index)
        });
    }
    window.click("#welcome-close");
    until("it to go", || window.texts("#welcome").is_empty());
    assert_eq!(desktop::read_json(PLACEMENT)["welcome"], false);
}

#[sandboxed(rig(DESKTOP))]
fn a_stop_that_the_window_brings_under_a_still_pointer_as_it_grows_takes_no_click() {
    output_of(&["xdotool", "mousemove", "1", "700"]);
    let mut agent = busy_sessions(1).remove(0);
    let window = Window::open(&[]);
    window.await_text(".name", "Build");
    let number = |what: &str| {
        window
            .script(&format!("return {what}"), "")
            .as_i64()
            .unwrap()
    };
    let (x, y) = window.centre_of("[data-task=b0] .stop");
    let row = number("document.querySelector('.task').offsetHeight");
    until("it to fit", || number("innerHeight") < y + 3 * row);
    let id = eventually("the window", desktop::window);
    output_of(&[
        "xdotool",
        "mousemove",
        "--window",
        &id,
        &x.to_string(),
        &(y + 3 * row).to_string(),
    ]);
    for task in 1..4 {
        _ = agent.run_shell(&format!("bnew{task}"), "New", &format!("sleep 91{task}"));
    }
    // WebKit sets `:hover` only if it has the new size before it hears that the pointer is inside.
    let is_under_the_pointer = format!(
        "return document.elementFromPoint({x}, {})?.matches('[data-task=bnew3] .stop')",
        y + 3 * row
    );
    until("a Stop under the pointer", || {
        window.script(&is_under_the_pointer, "") == true
    });
    window.let_rows_become_clickable();
    output_of(&["xdotool", "click", "1"]);
    Watch::start(&[]).settle();
    assert_eq!(count_running("sleep 913"), 1);
    output_of(&["xdotool", "mousemove_relative", "1", "1", "click", "1"]);
    until("a click that is aimed", || count_running("sleep 913") == 0);
}
