//! `trueidle follow`, on the real agent's stream.

use std::fs::{self};
use std::process::Stdio;

use trueidle_tests::agent::claude;
use trueidle_tests::cli::{self, Watch, status, task_id};
use trueidle_tests::model::{held, release};
use trueidle_tests::sandbox::{awaits_exit, output_of};
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{sandboxed, until};

use super::{bare, building, finish};

#[sandboxed]
fn a_local_stream_piped_through_follow_is_listed_once_and_wait_returns_at_its_end() {
    assert_eq!(cli::trueidle(&["wait"]).code, 2);
    let watch = Watch::start(&[]);
    let model = building(&held("build"));
    let mut agent = bare(&model, &claude())
        .args(["--output-format", "stream-json", "--verbose"])
        .spawn()
        .unwrap();
    let follow = cli::command(&["follow", "-"])
        .stdin(agent.stdout.take().unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    task_id("Build");
    let sessions = status()["sessions"].take();
    assert_eq!(sessions.as_array().unwrap().len(), 1);
    let timed_out = cli::trueidle(&["wait", "--timeout", "0.5"]);
    assert!(
        timed_out.code == 124 && timed_out.err.contains("Build"),
        "{timed_out:?}"
    );

    let mut wait = cli::command(&["wait"]).spawn().unwrap();
    until("wait to find it", || {
        awaits_exit(wait.id(), sessions[0]["pid"].as_u64().unwrap() as u32)
    });
    watch.assert_alerts(&[]);
    assert!(wait.try_wait().unwrap().is_none());
    release("build");
    assert!(wait.await_exit().success());
    assert!(finish(follow).out.contains("It builds.") && finish(agent).code == 0);
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn follow_finds_its_agent_in_a_root_from_the_settings() {
    let model = building(&held("build"));
    fs::create_dir("/tmp/elsewhere").unwrap();
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(
        "/tmp/home/.config/trueidle/settings.toml",
        "roots = ['/tmp/elsewhere']",
    )
    .unwrap();
    let mut agent = bare(&model, &claude());
    agent.args([
        "--output-format",
        "stream-json",
        "--verbose",
        "--allowedTools",
        "Bash",
    ]);
    let mut agent = agent
        .env("CLAUDE_CONFIG_DIR", "/tmp/elsewhere")
        .spawn()
        .unwrap();
    let mut follow = cli::command(&["follow", "-"]);
    let mut follow = follow
        .stdin(agent.stdout.take().unwrap())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    until("the stream's row", || {
        output_of(&[
            "sh",
            "-c",
            "cat /tmp/run/trueidle/journal-v1/*.stream; true",
        ])
        .contains("Build")
    });
    let pids: Vec<_> = status()["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["pid"].clone())
        .collect();
    assert_eq!(pids, [agent.id()]);
    release("build");
    assert!(follow.await_exit().success() && finish(agent).code == 0);
}
