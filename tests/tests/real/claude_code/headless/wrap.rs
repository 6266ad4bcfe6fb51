//! The Agent SDK, with `trueidle-claude` around the real agent.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::agent::{claude, claude_2_1_252};
use trueidle_tests::cli::{Watch, await_state, descriptions, status, succeeds, task_id, tasks};
use trueidle_tests::model::{Model, call, foreground, held, monitor, release, shell, subagent};
use trueidle_tests::sandbox::{self, count_running, output_of, program};
use trueidle_tests::{sandboxed, until};

use super::{beside, building, finish};

fn sdk_host(model: &Model, agent: &Path, wrapped: bool) -> Child {
    let mut host = beside(model, Command::new("node"));
    host.arg("/tmp/rigs/sdk-host.mjs").arg(if wrapped {
        program("trueidle-claude")
    } else {
        agent.to_owned()
    });
    host.env("TRUEIDLE_CLAUDE", agent)
        .stdout(File::create("/tmp/messages").unwrap())
        .spawn()
        .unwrap()
}

fn messages() -> Vec<Value> {
    fs::read_to_string("/tmp/messages")
        .unwrap()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

#[sandboxed]
fn the_sdk_gets_the_same_frames_with_and_without_the_wrapper() {
    let watch = Watch::start(&[]);
    for agent in [claude(), claude_2_1_252()] {
        let [bare, wrapped] = [false, true].map(|wrapped| {
            for path in &["/tmp/host.released", "/tmp/build.released"] {
                _ = fs::remove_file(path);
            }
            let rests = watch.alert_kinds().len();
            let model = building(&held("build"));
            let host = sdk_host(&model, &agent, wrapped);
            until("the first result", || {
                messages().iter().any(|message| message["type"] == "result")
            });
            assert_eq!(
                await_state("background")["sessions"]
                    .as_array()
                    .unwrap()
                    .len(),
                1
            );
            release("build");
            until("the alert", || watch.alert_kinds().len() > rests);
            release("host");
            assert_eq!(finish(host).code, 0);
            messages()
                .iter()
                .map(|message| json!([message["type"], message["subtype"], message["result"]]))
                .collect::<Vec<_>>()
        });
        assert!(bare.len() > 8);
        assert_eq!(bare, wrapped);
    }
    watch.assert_alerts(&["done"; 4]);
    assert!(
        watch
            .lines_of_type("alert")
            .iter()
            .all(|alert| alert["text"] == "It builds.")
    );
    let journal = output_of(&["sh", "-c", "cat /tmp/run/trueidle/journal-v1/*.stream"]);
    assert!(
        journal.contains("Build")
            && !journal.contains("Go ahead")
            && !journal.contains("It builds")
    );
}

#[sandboxed]
fn every_kind_of_task_in_a_wrapped_session_stops_and_reset_ends_the_query_normally() {
    let script = "export const meta = {name: 'audit', description: 'Audit', phases: [{title: 'Check'}]};\nawait agent('AUDITOR');";
    let work = vec![
        shell("Server", "sleep 900"),
        monitor("Watch", "sleep 901"),
        subagent("Review", "REVIEWER"),
        call("Workflow", json!({"script": script})),
        shell("Spare", "sleep 904"),
    ];
    let model = Model::start(vec![
        ("Go ahead", work),
        ("REVIEWER", vec![foreground("sleep 902; true")]),
        ("AUDITOR", vec![foreground("sleep 903; true")]),
    ]);
    let host = sdk_host(&model, &claude(), true);
    until("all the work", || {
        (900..=904).all(|number| count_running(&format!("sleep {number}")) == 1)
    });
    await_state("background");
    let watch = Watch::start(&[]);
    let first_paint = tasks(&watch.lines_of_type("snapshot")[0]);
    assert!(
        first_paint.len() == 5 && first_paint.iter().all(|task| task["stoppable"] == true),
        "{first_paint:?}"
    );
    until("progress", || {
        tasks(&watch.latest())
            .iter()
            .any(|task| task["description"] == "Review" && task["last_tool"] == "Bash")
    });

    for (number, description) in (900..).zip(["Server", "Watch", "Review", "Audit"]) {
        succeeds(&["stop", &task_id(description)]);
        assert!(!descriptions(&status()).contains(&description.to_owned()));
        until(description, || {
            count_running(&format!("sleep {number}")) == 0
        });
    }
    assert_eq!(
        messages()
            .iter()
            .filter(|message| message["subtype"] == "task_notification"
                && message["status"] == "failed")
            .count(),
        0
    );
    assert_eq!(count_running("sleep 904"), 1);
    // The subagent's Stop wakes the model, and the SDK throws if a session ends during a turn.
    until("the wake's end", || {
        messages()
            .iter()
            .filter(|message| message["type"] == "result")
            .count()
            >= 2
    });
    await_state("background");
    succeeds(&[
        "reset",
        "--yes",
        status()["sessions"][0]["id"].as_str().unwrap(),
    ]);
    assert_eq!((finish(host).code, count_running("sleep 904")), (0, 0));
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_shell_falls_back_to_signals_when_its_wrapper_does_not_answer() {
    let model = building("sleep 900");
    let host = sdk_host(&model, &claude(), true);
    await_state("background");
    let wrapper = output_of(&["ps", "-o", "pid=", "--ppid", &host.id().to_string()])
        .trim()
        .parse()
        .unwrap();
    sandbox::signal(wrapper, Signal::STOP);
    succeeds(&["stop", &task_id("Build")]);
    assert_eq!(count_running("sleep 900"), 0);
    sandbox::signal(wrapper, Signal::CONT);
    release("host");
    assert_eq!(finish(host).code, 0);
}
