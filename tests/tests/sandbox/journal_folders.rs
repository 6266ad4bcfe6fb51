//! Every TrueIdle process learns what another did, whatever its environment and the state of its
//! runtime folder.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;
use trueidle_tests::cli::{Outcome, Watch, command, status, succeeds, tasks};
use trueidle_tests::sandbox::output_of;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::{sandboxed, until};

fn as_from_cron(arguments: &[&str]) -> Command {
    let mut command = command(arguments);
    command.env_clear().env("HOME", "/tmp/home");
    command
}

#[track_caller]
fn must_succeed(mut command: Command) {
    let outcome = Outcome::from(command.run());
    assert_eq!(outcome.code, 0, "{outcome:?}");
}

fn agent_with_a_shell() -> StandIn {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    agent
}

fn is_ignored(snapshot: &serde_json::Value) -> bool {
    tasks(snapshot)[0]["ignored"] == true
}

#[track_caller]
fn assert_stop_is_silent(watch: &Watch, mut agent: StandIn, stop: Command) {
    must_succeed(stop);
    agent.wake_for("b1");
    agent.end_turn("It was stopped.", "idle");
    watch.assert_alerts(&[]);
}

fn mount_a_small_runtime_folder() {
    output_of(&[
        "mount",
        "-t",
        "tmpfs",
        "-o",
        "size=64k,mode=700",
        "tmpfs",
        "/tmp/run",
    ]);
}

fn fill_the_runtime_folder() {
    assert!(fs::write("/tmp/run/filler", vec![0; 1 << 20]).is_err());
}

#[sandboxed]
fn a_stop_from_cron_reaches_the_running_engine() {
    let agent = agent_with_a_shell();
    assert_stop_is_silent(&Watch::start(&[]), agent, as_from_cron(&["stop", "b1"]));
}

#[sandboxed]
fn a_stop_reaches_an_engine_that_cron_started_before_the_login() {
    let _agent = agent_with_a_shell();
    let watch = Watch::of(&mut as_from_cron(&["watch", "--json"]));
    succeeds(&["ignore", "b1"]);
    until("the mark", || is_ignored(&watch.latest()));
}

#[sandboxed]
fn with_no_engine_running_cron_uses_the_logins_folder() {
    output_of(&[
        "sh",
        "-c",
        "mount -t tmpfs tmpfs /run && mkdir /run/user && mkdir -m 700 /run/user/0",
    ]);
    let _agent = agent_with_a_shell();
    must_succeed(as_from_cron(&["ignore", "b1"]));
    assert_eq!(
        fs::read_dir("/run/user/0/trueidle/journal-v1")
            .unwrap()
            .count(),
        1
    );
}

/// The temporary folder is where 0.1.0 always went with no `XDG_RUNTIME_DIR`.
#[sandboxed]
fn marks_and_streams_in_the_temporary_folder_are_read() {
    let _agent = agent_with_a_shell();
    must_succeed(as_from_cron(&["ignore", "b1"]));
    let mut follow = as_from_cron(&["follow", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let opening =
        json!({"type": "system", "subtype": "init", "session_id": "far", "cwd": "/srv/far"});
    writeln!(follow.stdin.as_ref().unwrap(), "{opening}").unwrap();
    until("the stream's session", || {
        status().to_string().contains("/srv/far")
    });
    assert_eq!(
        fs::read_dir("/tmp/trueidle-0/journal-v1").unwrap().count(),
        2
    );
    assert!(is_ignored(&status()));
    succeeds(&["ignore", "b1", "--undo"]);
    assert!(!is_ignored(&status()));
    follow.await_exit();
}

#[sandboxed]
fn a_stop_is_silent_with_a_full_runtime_folder() {
    mount_a_small_runtime_folder();
    let mut agent = agent_with_a_shell();
    let watch = Watch::start(&[]);
    fill_the_runtime_folder();
    succeeds(&["stop", "b1"]);
    // The sentinel needs room for its stream.
    fs::remove_file("/tmp/run/filler").unwrap();
    agent.wake_for("b1");
    agent.end_turn("It was stopped.", "idle");
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_stop_is_silent_with_a_runtime_folder_that_is_refused() {
    fs::write("/tmp/run/trueidle", "in the way").unwrap();
    let agent = agent_with_a_shell();
    assert_stop_is_silent(&Watch::start(&[]), agent, command(&["stop", "b1"]));
}

#[sandboxed]
fn the_last_choice_holds_when_the_runtime_folder_is_full_for_a_while() {
    mount_a_small_runtime_folder();
    let _agent = agent_with_a_shell();
    status();
    fill_the_runtime_folder();
    succeeds(&["ignore", "b1"]);
    assert!(is_ignored(&status()));
    fs::remove_file("/tmp/run/filler").unwrap();
    succeeds(&["ignore", "b1", "--undo"]);
    assert!(!is_ignored(&status()));
}
