//! A budget ends the spending once, and says so once.

use std::process::Stdio;

use serde_json::json;
use trueidle_tests::agent::{Interactive, PROJECT, claude, prepare};
use trueidle_tests::cli::{Outcome, Watch, command, status, succeeds, task_id, trueidle};
use trueidle_tests::desktop::start_tray;
use trueidle_tests::model::{
    Model, call, foreground, held, monitor, release, say, shell, subagent,
};
use trueidle_tests::sandbox::{self, DESKTOP, DESKTOP_WITHOUT_TRAY, count_running, is_running};
use trueidle_tests::sentinel::settled_notifications;
use trueidle_tests::waiting::{PATIENCE, RunsInTime, within};
use trueidle_tests::{eventually, sandboxed, until};

use super::{print_line, printing_on_demand};
use crate::plugin::scene::{Scene, install, work, write};
use crate::scenarios::agents::Agent;
use crate::scenarios::seat::{Place, Seat};

fn set_budget(limit: &str) {
    write(
        "/tmp/home/.config/trueidle/settings.toml",
        format!("[budget]\n{limit}\n"),
    );
}

fn report_of(watch: &Watch) -> String {
    watch.assert_alerts(&["over_budget"]);
    let alert = watch.lines_of_type("alert").remove(0);
    alert["text"].as_str().unwrap().to_owned()
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn with_the_plugin_all_spending_ends_until_the_person_types() {
    install();
    let work_of_each_kind = vec![
        monitor("CI", &printing_on_demand("ci")),
        subagent("Review", "REVIEWER"),
        shell("Server", "sleep 901"),
        shell("Build", &held("build")),
        call(
            "CronCreate",
            json!({"cron": "* * * * *", "prompt": "Poll the queue"}),
        ),
    ];
    let scene = Scene::open(
        vec![
            ("Go ahead", work_of_each_kind),
            ("REVIEWER", vec![foreground("sleep 902")]),
            ("ci line", vec![foreground("sleep 903")]),
        ],
        &[],
    );
    let Scene { watch, agent } = &scene;
    agent.submit("Go ahead");
    task_id("CI");
    scene.await_end_of_turn();
    print_line("ci", 1);
    until("both commands", || {
        count_running("sleep 902") + count_running("sleep 903") == 2
    });

    // Neither `status` nor a `watch` that does not notify acts.
    set_budget("tokens = 1000");
    watch.settle();
    assert_eq!(status()["sessions"][0]["state"], "working");
    assert_eq!(watch.alert_kinds(), [""; 0]);

    let requests = scene.requests();
    let _engines = [Watch::start(&["--notify"]), Watch::start(&["--notify"])];
    let report = report_of(watch);
    for part in [
        "budget of 1k tokens",
        "≈$",
        "its turn",
        "\"CI\"",
        "\"Review\"",
        "Held until you type",
    ] {
        assert!(report.contains(part), "{part}: {report}");
    }
    assert!(!report.contains("Could not"), "{report}");
    assert_eq!(count_running("sleep 902") + count_running("sleep 903"), 0);
    assert_eq!(count_running("sleep 901"), 1);
    assert!(is_running(agent.pid));

    release("build");
    let holds = || agent.screen().matches("Over the budget").count();
    within(3 * PATIENCE, || (holds() >= 2).then_some(()))
        .expect("the build's end and the cron are held");
    watch.assert_alerts(&["over_budget"]);
    assert_eq!(settled_notifications().len(), 1);
    let log = std::fs::read_to_string("/tmp/home/.local/state/trueidle/trueidle.log").unwrap();
    assert_eq!(log.matches("Budget").count(), 1, "{log}");
    assert!(succeeds(&["status"]).contains("Over budget"));

    set_budget("tokens = 1000000");
    scene.next_news(requests);
    until("the hold to end", || {
        status()["sessions"][0]["over_budget"].is_null()
    });
    assert!(work(&status()).contains(&"Server".to_owned()));
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_typed_prompt_starts_the_count_again_and_dollars_end_a_turn_that_loops() {
    install();
    set_budget("usd = 0.05");
    let model = Model::answering(|request| {
        let is_looping = request.cue.contains("Loop") || request.cue.contains("tool_result");
        vec![if is_looping && !request.cue.contains("Hello") {
            foreground("sleep 0.2")
        } else {
            say("Hello.")
        }]
    });
    let watch = Watch::start(&["--notify"]);
    let agent = Interactive::launch_with(model, PROJECT, &claude(), &[]);
    for _ in 0..2 {
        agent.submit("Loop");
        let report = report_of(&watch);
        assert!(
            report.contains("budget of $0.05") && report.contains("Stopped its turn"),
            "{report}"
        );
        watch.forget();
        agent.submit("Hello");
        watch.assert_alerts(&["done"]);
        watch.forget();
    }
}

#[sandboxed(rig(DESKTOP))]
fn without_the_plugin_the_tray_stops_the_monitor_and_names_what_still_spends() {
    let mut tray = start_tray(&[]);
    let watch = Watch::start(&[]);
    let work = vec![
        monitor("CI", "sleep 901"),
        call(
            "CronCreate",
            json!({"cron": "0 3 1 6 *", "prompt": "Nightly"}),
        ),
    ];
    let _agent = Interactive::start(vec![("Go ahead", work)]);
    task_id("CI");
    until("the turn's end", || {
        watch.latest()["sessions"][0]["state"] == "background"
    });
    set_budget("minutes = 0.01\nusd = 5");
    let report = report_of(&watch);
    assert!(
        report.contains("still spending: ")
            && report.contains("Nightly")
            && report.contains("Stopped \"CI\""),
        "{report}"
    );
    assert_eq!(count_running("sleep 901"), 0);
    let doctor = trueidle(&["doctor"]).out;
    assert!(
        doctor.contains("a budget in dollars does not hold"),
        "{doctor}"
    );
    sandbox::kill(&mut tray);
}

/// Returns the alert's text for a session that passes its budget while a subagent works.
fn report_on_a_subagent(agent: Agent) -> (Seat, String) {
    let mut seat = Seat::open(agent, Place::Terminal, false);
    seat.watch = Watch::start(&["--notify"]);
    seat.prompt("Hand it on");
    until("the subagent", || {
        seat.model.times_told("Count the stock") > 0
    });
    eventually("its row", || {
        status()["sessions"][0]["tasks"].get(0).cloned()
    });
    set_budget("tokens = 1000");
    let report = report_of(&seat.watch);
    (seat, report)
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn codex_and_its_subagent_are_stopped() {
    let (seat, report) = report_on_a_subagent(Agent::Codex);
    assert!(
        report.contains("Stopped") && !report.contains("Could not"),
        "{report}"
    );
    seat.reads("idle", 0);
    assert_eq!(trueidle(&["wait"]).code, 3);
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn opencode_and_its_subagent_are_stopped() {
    let (seat, report) = report_on_a_subagent(Agent::OpenCode);
    assert!(
        report.contains("Stopped") && !report.contains("Could not"),
        "{report}"
    );
    seat.reads("idle", 0);
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn copilots_subagent_is_named_as_still_spending_and_no_done_follows() {
    let (seat, report) = report_on_a_subagent(Agent::Copilot);
    assert!(
        report.contains("Could not stop, and still spending"),
        "{report}"
    );
    release("count");
    seat.reads("idle", 0);
    seat.watch.assert_alerts(&["over_budget"]);
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_run_that_passes_it_alerts_once_and_exits_3() {
    let watch = Watch::start(&["--notify"]);
    let model = Model::start(vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", vec![foreground("sleep 902")]),
    ]);
    let mut run = command(&["run", "--", claude().to_str().unwrap(), "-p", "Go ahead"]);
    run.envs(prepare(&model))
        .current_dir(PROJECT)
        .stdin(Stdio::null());
    let run = std::thread::spawn(move || Outcome::from(run.run()));
    until("the subagent's command", || count_running("sleep 902") == 1);
    set_budget("tokens = 1000");
    let outcome = run.join().unwrap();
    assert!(
        outcome.code == 3 && outcome.err.contains("passed its budget"),
        "{outcome:?}"
    );
    assert!(report_of(&watch).contains("Stopped \"Review\""));
}
