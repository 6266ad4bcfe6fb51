//! A failure that TrueIdle works around still leaves a problem or a line in the log.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::json;
use trueidle_engine::Places;
use trueidle_tests::cli::{
    Watch, command, descriptions, problems, status, succeeds, trueidle, unprivileged,
};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime, Timed};
use trueidle_tests::{sandbox, sandboxed, until};

fn log() -> String {
    fs::read_to_string("/tmp/home/.local/state/trueidle/trueidle.log").unwrap_or_default()
}

fn requests_file() -> PathBuf {
    let key = status()["sessions"][0]["key"].as_str().unwrap().to_owned();
    Places::from_environment()
        .unwrap()
        .runtime
        .join(format!("journal-v1/{key}.jsonl"))
}

fn feed(arguments: &[&str], input: &str) {
    let mut child = command(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.await_exit();
}

#[sandboxed]
fn subagents_that_cannot_be_read() {
    let mut agent = StandIn::start("shop");
    // A file's time is coarse, and one from before its agent's start is passed over.
    agent.entry["startedAt"] = (trueidle_engine::now().as_millis() - 1000).into();
    agent.begin_turn();
    let folder = agent.transcript.with_extension("").join("subagents");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("agent-a1.meta.json"), "{ torn").unwrap();
    assert!(problems(&status()).contains("agent-a1.meta.json"));
    fs::write(folder.join("agent-a1.jsonl"), "torn\n").unwrap();
    assert!(
        trueidle(&["replay", agent.transcript.to_str().unwrap()])
            .err
            .contains("agent-a1.jsonl")
    );
    fs::set_permissions(&folder, Permissions::from_mode(0o000)).unwrap();
    let listing = String::from_utf8(unprivileged(&["status", "--json"]).run().stdout).unwrap();
    assert!(
        listing.contains("subagents: Permission denied"),
        "{listing}"
    );
}

#[sandboxed]
fn a_journal_that_cannot_be_written_or_read() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 600");
    fs::create_dir(requests_file()).unwrap();
    succeeds(&["stop", "b1"]);
    assert!(log().contains("Cannot write the journal"), "{}", log());
    assert!(problems(&status()).contains("not a regular file"));
}

#[sandboxed]
fn frames_that_cannot_be_decoded_are_counted_and_not_quoted() {
    let opening =
        json!({"type": "system", "subtype": "init", "session_id": "s1", "cwd": "/srv/shop"});
    feed(
        &["follow", "-"],
        &format!("{opening}\n{{ a secret\n{}\n", "x".repeat(4 << 20)),
    );
    assert!(
        log().contains("Skipped 2 ") && !log().contains("secret"),
        "{}",
        log()
    );
}

#[sandboxed]
fn a_hook_that_fails() {
    feed(&["hook"], "not JSON");
    assert!(log().contains("A hook failed"), "{}", log());
}

#[sandboxed]
fn a_registry_entry_is_a_problem_only_if_it_stays_half_written() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 600");
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
    fs::write(&agent.entry_path, "{\"pid\":").unwrap();
    until("the problem", || {
        problems(&watch.latest()).contains("Cannot read")
    });
    assert_eq!(descriptions(&watch.latest()), ["Build"]);
    agent.set_status("shell");
    until("it to clear", || problems(&watch.latest()) == "[]");
}

/// There is no notification daemon here, so each attempt to notify shows as a warning.
#[sandboxed]
fn a_watch_that_nobody_reads_still_notifies_and_loses_no_alert() {
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let mut watch = command(&["watch", "--json", "--notify"]);
    let mut watch = watch
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(Timed(watch.stdout.take().unwrap()))
        .lines()
        .map(Result::unwrap);
    lines.next().unwrap();
    // The next snapshot is more than a pipe holds.
    agent.append(json!({"type": "custom-title", "customTitle": "😀".repeat(60_000)}));
    agent.end_turn("Done.", "idle");
    let warning = BufReader::new(Timed(watch.stderr.take().unwrap()))
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(warning.contains("cannot send a notification"), "{warning}");
    assert!(lines.any(|line| line.contains("\"type\":\"alert\"")));
    sandbox::kill(&mut watch);
}

#[sandboxed]
fn a_copilot_that_is_too_old_to_be_listed_is_named() {
    // Such a one has a log, and does not keep that open.
    let mut copilot = std::process::Command::new("sleep")
        .arg("900")
        .spawn()
        .unwrap();
    let began_at = trueidle_engine::now().as_millis();
    for folder in ["logs", "session-state"] {
        fs::create_dir_all(format!("/tmp/home/.copilot/{folder}")).unwrap();
    }
    let log = format!(
        "/tmp/home/.copilot/logs/process-{began_at}-{}.log",
        copilot.id()
    );
    fs::write(log, "").unwrap();
    until("the problem", || {
        problems(&status()).contains("Update it to 1.0.75")
    });
    sandbox::kill(&mut copilot);
    assert_eq!(problems(&status()), "[]");
}
