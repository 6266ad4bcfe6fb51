//! The module in sessions that no person sits in front of.

use std::process::{Child, Command, Stdio};

use trueidle_tests::agent::{PROJECT, claude, prepare};
use trueidle_tests::cli::{Outcome, Watch, command, status, succeeds, task_id};
use trueidle_tests::model::{Model, Rules, foreground, release, say, subagent, thinks};
use trueidle_tests::sandbox::{count_running, program};
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{sandboxed, until};

use super::scene::{cron, install, row};

fn start(is_run: bool, rules: Rules) -> (Model, Child) {
    install();
    let model = Model::start(rules);
    let mut agent = if is_run {
        command(&["run", "--", claude().to_str().unwrap()])
    } else {
        Command::new(claude())
    };
    agent
        .args(["-p", "Go ahead"])
        .envs(prepare(&model))
        .current_dir(PROJECT);
    (
        model,
        agent
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    )
}

fn a_stopped_subagent_lets_it_end(is_run: bool) {
    let watch = Watch::start(&[]);
    let work = [subagent("Think", "THINKER")]
        .into_iter()
        .chain(is_run.then(|| cron("Nightly", false)));
    let rules = vec![
        ("Go ahead", work.collect()),
        ("THINKER", vec![thinks("never")]),
        ("tool_result", vec![say("Started.")]),
    ];
    let (model, agent) = start(is_run, rules);
    until("its turn's end", || {
        model.cues().len() == 3 && status()["sessions"][0]["turn_running"] == false
    });
    until("its Stop", || row("Think")["stoppable"] == true);
    succeeds(&["stop", &task_id("Think")]);
    if is_run {
        succeeds(&["stop", &task_id("Nightly")]);
    }
    let outcome = Outcome::from(agent.await_output());
    assert_eq!(
        (outcome.code, outcome.out.lines().next(), model.cues().len()),
        (0, Some("Started."), 3),
        "{outcome:?}"
    );
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_bare_run_ends_when_its_subagent_is_stopped() {
    a_stopped_subagent_lets_it_end(false);
}

#[sandboxed]
fn run_ends_when_its_subagent_and_cron_are_stopped() {
    a_stopped_subagent_lets_it_end(true);
}

#[sandboxed]
fn an_interrupted_run_ends_in_silence() {
    let watch = Watch::start(&[]);
    for is_run in [false, true] {
        let (model, agent) = start(is_run, vec![("Go ahead", vec![foreground("sleep 7020")])]);
        until("its command", || {
            count_running("sleep 7020") == 1 && status()["sessions"][0]["interruptible"] == true
        });
        succeeds(&["interrupt", status()["sessions"][0]["id"].as_str().unwrap()]);
        let outcome = Outcome::from(agent.await_output());
        assert_eq!(
            (count_running("sleep 7020"), model.cues().len()),
            (0, 1),
            "{outcome:?}"
        );
        watch.assert_alerts(&[]);
    }
}

#[sandboxed]
fn a_wrapped_sdk_session_is_interrupted_and_its_work_stopped_and_goes_on() {
    install();
    let work = vec![
        subagent("Think", "THINKER"),
        cron("Nightly", false),
        foreground("sleep 7021"),
    ];
    let watch = Watch::start(&[]);
    let model = Model::start(vec![("Go ahead", work), ("THINKER", vec![thinks("never")])]);
    let mut host = Command::new("node");
    host.arg("/tmp/rigs/sdk-host.mjs")
        .arg(program("trueidle-claude"))
        .env("TRUEIDLE_CLAUDE", claude());
    let mut host = host
        .envs(prepare(&model))
        .current_dir(PROJECT)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    until("its command", || {
        count_running("sleep 7021") == 1 && status()["sessions"][0]["interruptible"] == true
    });
    succeeds(&["interrupt", status()["sessions"][0]["id"].as_str().unwrap()]);
    assert_eq!(count_running("sleep 7021"), 0);
    for row in &["Think", "Nightly"] {
        _ = succeeds(&["stop", &task_id(row)]);
    }
    until("its rest", || {
        watch.latest()["sessions"][0]["state"] == "idle"
    });
    watch.assert_alerts(&[]);
    release("host");
    assert_eq!((host.await_exit().code(), model.cues().len()), (Some(0), 2));
    watch.assert_alerts(&[]);
}
