//! Who sends a notification, and how long it stays, beside a real notification daemon.

use std::fs::{self, File};
use std::os::unix::net::UnixListener;

use rustix::process::Signal;
use trueidle_tests::cli::{Watch, command};
use trueidle_tests::sandbox::{self, DESKTOP_WITHOUT_TRAY};
use trueidle_tests::sentinel::settled_notifications;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, until};

/// A rest comes while the only process with a working bus is held still, so the other tries first.
fn rest_beside_a_watch_on(bus: &str) -> (StandIn, Watch, Watch) {
    let mut agent = StandIn::start("shop");
    let able = Watch::start(&["--notify"]);
    let unable = Watch::of(
        command(&["watch", "--json", "--notify"])
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={bus}"))
            .stderr(File::create("/tmp/complaints").unwrap()),
    );
    sandbox::signal(able.child.id(), Signal::STOP);
    agent.begin_turn();
    agent.end_turn("Built.", "idle");
    (agent, able, unable)
}

fn settled_bodies() -> Vec<String> {
    settled_notifications().into_iter().map(|(_, body)| body).collect()
}

#[test]
fn a_process_with_no_bus_leaves_the_notification_to_one_that_has() {
    sandbox::run(DESKTOP_WITHOUT_TRAY, || {
        let (_agent, able, unable) = rest_beside_a_watch_on("/tmp/no-bus");
        until("its failure", || fs::read_to_string("/tmp/complaints").unwrap().contains("cannot send"));
        drop(unable);
        sandbox::signal(able.child.id(), Signal::CONT);
        assert_eq!(settled_bodies(), ["Built."]);
        let log = fs::read_to_string("/tmp/home/.local/state/trueidle/trueidle.log").unwrap();
        assert!(log.contains("cannot send a notification"), "{log}");
    });
}

#[test]
fn a_process_that_is_killed_while_it_sends_leaves_the_notification_to_another() {
    sandbox::run(DESKTOP_WITHOUT_TRAY, || {
        let silent_bus = UnixListener::bind("/tmp/silent-bus").unwrap();
        silent_bus.set_nonblocking(true).unwrap();
        let (_agent, able, unable) = rest_beside_a_watch_on("/tmp/silent-bus");
        let _call = eventually("its call", || silent_bus.accept().ok());
        sandbox::signal(able.child.id(), Signal::CONT);
        able.assert_alerts(&["done"]);
        drop(unable);
        assert_eq!(settled_bodies(), ["Built."]);
    });
}
