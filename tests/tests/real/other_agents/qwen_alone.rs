//! What no record of Qwen Code's says, with no plugin.

use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, await_state, column, sessions, status, succeeds, task_id};
use trueidle_tests::model::{Model, release, say, thinks};
use trueidle_tests::other_agents::Agent::Qwen;
use trueidle_tests::other_agents::{submit, wrapped};
use trueidle_tests::sandbox::count_running;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn a_turn_that_its_guard_against_loops_ends_has_failed() {
    let watch = Watch::start(&[]);
    let model = Model::start(vec![("", vec![Qwen.foreground("echo not yet")])]);
    let pane = Qwen.open(&model, &["--yolo"]);
    submit(&pane, "Wait for it");
    until("the guard", || pane.screen().contains("potential loop"));
    watch.assert_alerts(&["failed"]);
}

#[sandboxed]
fn of_two_processes_on_one_conversation_each_has_its_own_turns_and_subagents() {
    let watch = Watch::start(&[]);
    let model = Model::start(vec![
        (
            "Hand it on",
            vec![Qwen.subagent("Look around", "Search the shelves")],
        ),
        ("Say goodbye", vec![say("Goodbye.")]),
        (
            "Search the shelves",
            vec![thinks("search"), say("Nothing found.")],
        ),
    ]);
    let first = Qwen.open(&model, &["--yolo"]);
    submit(&first, "Say hello");
    watch.assert_alerts(&["done"]);
    let session = watch.latest()["sessions"][0].take();
    let second = Qwen.open(
        &model,
        &["--yolo", "--resume", session["id"].as_str().unwrap()],
    );
    submit(&second, "Hand it on");
    let is_the_seconds =
        |snapshot: Value| column(sessions(&snapshot), "state") == json!(["idle", "background"]);
    until("its row", || {
        is_the_seconds(watch.latest()) && is_the_seconds(status())
    });
    release("search");
    watch.assert_alerts(&["done", "done"]);
    submit(&first, "Say goodbye");
    watch.assert_alerts(&["done", "done", "done"]);
    let is_the_firsts: Vec<_> = watch
        .lines_of_type("alert")
        .iter()
        .map(|alert| alert["key"] == session["key"])
        .collect();
    assert_eq!(is_the_firsts, [true, false, true]);
    // A late start must not give the older branch to the terminal that was used last.
    assert_eq!(column(sessions(&status()), "last_reply")[0], "Goodbye.");
}

#[sandboxed]
fn a_monitor_whose_command_is_longer_than_what_is_kept_has_a_row_and_a_stop() {
    let command = format!("sleep 801; true {}", "x".repeat(70_000));
    let monitor = wrapped("monitor", json!({"description": "Log", "command": command}));
    let model = Model::start(vec![("Watch it", vec![monitor])]);
    let pane = Qwen.open(&model, &["--yolo"]);
    submit(&pane, "Watch it");
    await_state("background");
    succeeds(&["stop", &task_id("Log")]);
    assert_eq!(count_running("sleep 801"), 0);
}

#[sandboxed]
fn a_durable_cron_holds_a_session_in_a_replay_too() {
    let cron = json!({"cron": "0 3 1 1 *", "prompt": "Check it", "durable": true});
    let model = Model::start(vec![("Plan it", vec![wrapped("cron_create", cron)])]);
    let pane = Qwen.open(&model, &["--yolo"]);
    submit(&pane, "Plan it");
    let id = await_state("scheduled")["sessions"][0]["id"].take();
    let id = id.as_str().unwrap();
    let transcript = format!("/tmp/home/.qwen/projects/-tmp-home-shop/chats/{id}.jsonl");
    let replay = succeeds(&["replay", "--json", &transcript]);
    assert!(replay.contains(r#""state":"scheduled""#), "{replay}");
    assert!(!replay.contains(r#""kind":"done""#), "{replay}");
}
