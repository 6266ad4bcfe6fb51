//! The laptop's tray, on a real desktop.

use std::process::Command;

use trueidle_tests::agent::Interactive;
use trueidle_tests::desktop::{TrayMenu, notifications, screenshot, window};
use trueidle_tests::machines::{LAPTOP, Server, laptop};
use trueidle_tests::model::{say, shell};
use trueidle_tests::sandbox::{self, count_running, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, sandboxed, until};

const DESKTOP: &[&str] = &[
    "/tmp/rigs/account.sh",
    "--mount",
    "--keep-caps",
    "/tmp/rigs/desktop.sh",
];

#[sandboxed(rig(DESKTOP))]
fn the_tray_stops_a_task_there_notifies_here_and_shows_a_lost_link() {
    let mut server = Server::start();
    let mut other = StandIn::start("api");
    other.run_shell("b1", "Integration tests", "sleep 8901");
    laptop::succeeds(&["machines", "add", "box"]);
    std::fs::write(
        format!("{LAPTOP}/.config/trueidle/window.json"),
        r#"{"version": 1}"#,
    )
    .unwrap();
    let mut tray = Command::new(program("trueidle-tray"));
    let mut tray = tray
        .arg("--window")
        .env("HOME", LAPTOP)
        .env("XDG_RUNTIME_DIR", LAPTOP)
        .spawn()
        .unwrap();
    let agent = Interactive::start(vec![
        ("Go ahead", vec![shell("Build", "sleep 8902")]),
        ("Once more", vec![say("All done.")]),
    ]);
    let menu = TrayMenu::find();
    until("its work", || {
        menu.tooltip().contains("shop @ box: 1 task running")
    });
    menu.click("Stop “Build”");
    until("the Stop", || {
        count_running("sleep 8902") == 0 && agent.model.times_told("<status>failed") == 1
    });

    agent.submit("Once more");
    let (headline, text) = eventually("its banner", || notifications().pop());
    assert!(
        headline == "shop @ box" && text == "All done.",
        "{headline}: {text}"
    );
    eventually("the window", window);
    screenshot("another-machine");
    server.stop();
    until("the loss", || {
        menu.tooltip().contains("api @ box: Disconnected since")
    });
    assert!(
        menu.rows()
            .iter()
            .any(|(_, label)| label == "box is disconnected")
    );
    screenshot("a-lost-link");
    assert_eq!((notifications().len(), count_running("sleep 8901")), (1, 1));
    sandbox::kill(&mut tray);
}
