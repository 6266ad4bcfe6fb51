//! Interrupt.

use std::fs;

use serde_json::json;
use trueidle_tests::cli::{await_state, status, succeeds, trueidle};
use trueidle_tests::model::{call, foreground, held, release, say, shell, subagent, thinks};
use trueidle_tests::sandbox::count_running;
use trueidle_tests::{sandboxed, until};

use super::scene::{Scene, parts_of, unruly, wakeup, work};

fn interrupt(scene: &Scene) {
    until("a turn to interrupt", || {
        scene.watch.latest()["sessions"][0]["interruptible"] == true
    });
    assert_eq!(
        succeeds(&["interrupt", &scene.agent.session()]),
        "Interrupted the turn in shop.\n"
    );
    assert_eq!(status()["sessions"][0]["turn_running"], false);
    scene.await_end_of_turn();
}

#[sandboxed]
fn the_turn_and_its_command_end_and_the_background_work_stays() {
    let work = vec![
        shell("Build", &held("build")),
        subagent("Review", "REVIEWER"),
        wakeup("Check CI"),
        foreground(&unruly(50)),
    ];
    let scene = Scene::start(
        vec![
            ("Go ahead", work),
            ("REVIEWER", vec![foreground("sleep 7051")]),
        ],
        &[],
    );
    scene.lists(&["Build", "Review", "Check CI"]);
    until("the commands", || {
        parts_of(50) == [1; 4] && count_running("sleep 7051") == 1
    });
    let requests = scene.requests();
    interrupt(&scene);
    assert_eq!(
        (parts_of(50), count_running("sleep 7051")),
        ([0, 0, 0, 1], 1)
    );
    scene.lists(&["Build", "Review", "Check CI"]);
    let again = trueidle(&["interrupt", &scene.agent.session()]);
    assert!(
        again.code == 1 && again.err.contains("no turn is running"),
        "{again:?}"
    );
    assert!(
        scene
            .next_news(requests)
            .contains("The user interrupted this turn on purpose")
    );
    scene.await_end_of_turn();
    for row in &["Review", "Check CI"] {
        _ = scene.stop(row, &[]);
    }
    scene.watch.assert_alerts(&[]);
    release("build");
    scene.watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn it_alerts_nothing_in_a_command_a_model_call_or_a_question() {
    let write = call(
        "Write",
        json!({"file_path": "/tmp/home/shop/a.txt", "content": "a"}),
    );
    let rules = vec![
        ("Write it", vec![write]),
        ("Think hard", vec![thinks("never")]),
        ("Go ahead", vec![foreground("sleep 7052")]),
    ];
    let scene = Scene::start(rules, &[]);
    until("the command", || count_running("sleep 7052") == 1);
    interrupt(&scene);
    assert_eq!(count_running("sleep 7052"), 0);
    await_state("idle");
    scene.watch.assert_alerts(&[]);

    scene.agent.submit("Think hard");
    until("the request", || {
        scene.agent.model.times_told("Think hard") == 1
    });
    interrupt(&scene);
    scene.watch.assert_alerts(&[]);

    scene.agent.submit("Write it");
    scene.watch.assert_alerts(&["needs_input"]);
    interrupt(&scene);
    assert_eq!(work(&await_state("idle")), [""; 0]);
    scene.watch.assert_alerts(&["needs_input"]);
    assert!(!std::fs::exists("/tmp/home/shop/a.txt").unwrap());
    scene.next_news(3);
    scene.watch.assert_alerts(&["needs_input", "done"]);
}

#[sandboxed]
fn a_prompt_that_was_queued_behind_the_turn_gets_its_alert() {
    let rules = vec![
        ("Then this", vec![thinks("reply"), say("That too.")]),
        ("Go ahead", vec![thinks("never")]),
    ];
    let scene = Scene::start(rules, &[]);
    until("the request", || scene.requests() == 1);
    scene.agent.submit("Then this");
    until("the queue", || scene.agent.screen().contains("queued"));
    succeeds(&["interrupt", &scene.agent.session()]);
    until("the next turn", || {
        scene.agent.model.times_told("Then this") == 1
    });
    await_state("working");
    scene.watch.assert_alerts(&[]);
    release("reply");
    scene.watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn a_command_that_has_replaced_its_shell_is_gone_when_it_returns() {
    let command = "(set -m; sleep 7054 >/dev/null 2>&1 &); trap '' TERM; exec sleep 7053";
    let scene = Scene::start(vec![("Go ahead", vec![foreground(command)])], &[]);
    let running = || ["sleep 7053", "sleep 7054"].map(count_running);
    until("the command", || running() == [1, 1]);
    until("its call", || {
        scene.watch.latest()["sessions"][0]["doing"].is_object()
    });
    succeeds(&["interrupt", &scene.agent.session()]);
    assert_eq!(running(), [0, 0]);
}

#[sandboxed]
fn escape_before_any_reply_ends_the_turn_though_a_workflow_keeps_the_agent_busy() {
    let script =
        "export const meta = {name: 'survey', description: 'Survey'}; await agent('SURVEYOR')";
    let rules = vec![
        ("SURVEYOR", vec![thinks("survey"), say("All counted.")]),
        (
            "Go ahead",
            vec![call("Workflow", json!({"script": script}))],
        ),
        ("Think it over", vec![thinks("never")]),
    ];
    let scene = Scene::start(rules, &[]);
    scene.lists(&["Survey"]);
    scene.await_end_of_turn();
    scene.agent.submit("Think it over");
    until("the request", || {
        scene.agent.model.times_told("Think it over") > 0
    });
    await_state("working");
    scene.agent.press("Escape");
    scene.await_end_of_turn();
    await_state("background");
    release("survey");
    scene.watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn a_turn_whose_rows_are_not_written_yet_is_interrupted_beside_a_subagent() {
    let scene = Scene::start(
        vec![
            ("Ponder", vec![thinks("never")]),
            ("Go ahead", vec![subagent("Review", "REVIEWER")]),
            ("REVIEWER", vec![thinks("never")]),
        ],
        &[],
    );
    await_state("background");
    let session = scene.agent.session();
    let transcript = format!("/tmp/home/.claude/projects/-tmp-home-shop/{session}.jsonl");
    scene.agent.submit("Ponder");
    until("the turn", || scene.agent.model.times_told("Ponder") > 0);
    let earlier_rows = trueidle_tests::eventually("the turn's first row", || {
        let rows = fs::read_to_string(&transcript).ok()?;
        let (before, _) = rows.split_once("Ponder")?;
        Some(before[..=before.rfind('\n')?].to_owned())
    });
    until("the rows to stay unwritten", || {
        fs::write(&transcript, &earlier_rows).unwrap();
        status()["sessions"][0]["state"] == "background"
    });
    succeeds(&["interrupt", &session]);
}
