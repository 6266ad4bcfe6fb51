//! The settings page.

use std::fs;

use serde_json::{Value, json};
use trueidle_engine::{Places, Settings, SettingsFile};
use trueidle_tests::desktop::{TrayMenu, notifications};
use trueidle_tests::sandbox::DESKTOP;
use trueidle_tests::webdriver::Window;
use trueidle_tests::{sandboxed, until};

fn open() -> Window {
    let window = Window::open(&[]);
    TrayMenu::find().click("Settings…");
    window.await_element("#settings[open]");
    window
}

fn saved() -> Settings {
    SettingsFile::of(&Places::from_environment().unwrap())
        .load()
        .0
}

fn enter(window: &Window, field: &str, text: &str) {
    let body = format!(
        "const field = document.querySelector('{field}');
        field.value = arguments[0];
        field.dispatchEvent(new Event('change'))"
    );
    window.script(&body, text);
}

#[sandboxed(rig(DESKTOP))]
fn every_setting_has_a_control_and_the_version_and_the_doctor_are_there() {
    let window = open();
    let mut keys = Vec::new();
    for (name, value) in json!(Settings::default()).as_object().unwrap() {
        match value {
            Value::Object(table) => keys.extend(table.keys().map(|key| format!("{name}.{key}"))),
            _ => keys.push(name.clone()),
        }
    }
    for key in keys {
        window.await_element(&match key.as_str() {
            "ignore" => "#new-rule".into(),
            "machines" => "#new-machine".into(),
            "notifications.command" => "#alert-command".into(),
            _ => format!("[name='{key}']"),
        });
    }
    window.click("[aria-controls=general-settings]");
    window.await_text("#version", env!("CARGO_PKG_VERSION"));
    window.click("#run-doctor");
    window.await_text("#doctors-report", "ok tray: a tray host is running");
    window.picture("settings-doctor");
}

#[sandboxed(rig(DESKTOP))]
fn a_push_command_is_typed_as_in_a_terminal_and_tested() {
    let window = open();
    for (mistake, error) in [
        ("tee 'open", "quote that is not closed"),
        ("cat > x", "No shell"),
    ] {
        enter(&window, "#alert-command", mistake);
        window.await_text("#settings-problem", error);
        let kept = window.script("return document.querySelector('#alert-command').value", "");
        assert_eq!(
            (kept, saved().notifications.command),
            (json!(mistake), vec![])
        );
    }
    enter(&window, "#alert-command", "tee \\\n  '/tmp/home/my alert'");
    until("the command", || {
        saved().notifications.command == ["tee", "/tmp/home/my alert"]
    });
    window.click("#settings-test");
    window.await_text("#settings-test-outcome", "Sent.");
    assert!(
        fs::read_to_string("/tmp/home/my alert")
            .unwrap()
            .contains("TrueIdle works")
    );
    assert_eq!(notifications()[0].0, "TrueIdle works");
}

#[sandboxed(rig(DESKTOP))]
fn a_machine_that_does_not_answer_is_not_added_and_one_can_be_removed() {
    fs::write(
        "/tmp/home/.config/trueidle/settings.toml",
        "machines = ['ssh://127.0.0.1:2']",
    )
    .unwrap();
    let window = open();
    window.click("[aria-controls=agent-settings]");
    window.await_text("#machines", "Disconnected.");
    enter(&window, "#machine-host", "ssh://127.0.0.1:1");
    window.click("#new-machine button");
    window.await_text("#settings-problem", "was not added");
    window.click("#machines button");
    until("no machine", || saved().machines.is_empty());
}
