//! Sessions in which the module is not loaded.

use std::fs;

use serde_json::{Value, json};
use trueidle_tests::agent::{Interactive, claude_2_1_252, claude_2_1_336};
use trueidle_tests::cli::{Watch, await_state, succeeds, task_id, tasks, trueidle};
use trueidle_tests::model::{Rules, call, foreground, say, shell, subagent, thinks};
use trueidle_tests::sandbox::{count_running, output_of, program};
use trueidle_tests::{sandboxed, until};

use super::scene::{PLUGIN, Scene, configure, cron, helpers_of, install, row, write};

fn rules() -> Rules {
    vec![
        ("with TrueIdle", vec![say("I will leave it stopped.")]),
        (
            "Go ahead",
            vec![
                subagent("Think", "THINKER"),
                shell("Server", "sleep 7030"),
                cron("Nightly", false),
            ],
        ),
        ("THINKER", vec![thinks("never")]),
    ]
}

#[track_caller]
fn has_no_stop(row: &Value, reason: &str, needs_plugin: bool) {
    assert!(
        row["why_not_stoppable"].as_str().unwrap().contains(reason),
        "{row}"
    );
    assert_eq!(
        (&row["stoppable"], &row["needs_plugin"]),
        (&json!(false), &json!(needs_plugin))
    );
}

fn a_shell_is_signalled_and_the_model_is_told(agent: &Interactive) {
    let id = task_id("Server");
    await_state("background");
    succeeds(&["stop", &id]);
    assert_eq!(count_running("sleep 7030"), 0);
    until("the hook's words", || {
        agent
            .model
            .times_told(&format!("background task {id} on purpose"))
            == 1
    });
}

#[sandboxed]
fn on_2_1_252_the_plugin_does_what_it_did() {
    install();
    let watch = Watch::start(&[]);
    let agent = Interactive::launch_program(&claude_2_1_252(), rules(), &[]);
    agent.submit("Go ahead");
    for name in &["Think", "Nightly"] {
        has_no_stop(&row(name), "2.1.336 or later", false);
    }
    a_shell_is_signalled_and_the_model_is_told(&agent);
    watch.assert_alerts(&[]);
    assert_eq!(helpers_of(agent.pid), [0; 0]);
}

#[sandboxed]
fn from_2_1_336_on_the_module_stops_everything() {
    install();
    let watch = Watch::start(&[]);
    let rules = [vec![("Ponder", vec![thinks("never")])], rules()].concat();
    let agent = Interactive::launch_program(&claude_2_1_336(), rules, &[]);
    agent.submit("Go ahead");
    for name in ["Think", "Nightly", "Server"] {
        until("its Stop", || row(name)["stoppable"] == true);
    }
    await_state("background");
    agent.submit("Ponder");
    until("the turn", || agent.model.times_told("Ponder") > 0);
    succeeds(&["interrupt", &agent.session()]);
    succeeds(&["stop", "--all", &agent.session()]);
    await_state("idle");
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_session_that_bars_the_module_says_so() {
    install();
    let settings = json!({"disableAllHooks": true}).to_string();
    for (arguments, reason) in [
        (&["--bare"][..], "--bare"),
        (&["--settings", &settings], "disableAllHooks"),
    ] {
        let agent = Interactive::launch(
            vec![("Go ahead", vec![foreground("sleep 7031")])],
            arguments,
        );
        agent.submit("Go ahead");
        until("its command", || count_running("sleep 7031") == 1);
        let refused = trueidle(&["interrupt", &agent.session()]);
        assert!(
            refused.code == 1 && refused.err.contains(reason),
            "{refused:?}"
        );
        assert_eq!(helpers_of(agent.pid), [0; 0]);
        succeeds(&["reset", "--yes", &agent.session()]);
    }
}

#[sandboxed]
fn a_managed_policy_that_bars_the_module_is_named_and_the_hooks_still_work() {
    // This `/etc` is the sandbox's alone.
    let own_etc =
        "mkdir /tmp/etc && cp /etc/passwd /etc/hosts /tmp/etc && mount --bind /tmp/etc /etc";
    output_of(&["sh", "-c", own_etc]);
    let options = json!({"options": {"allowManagedModsOnly": true}});
    write(
        "/tmp/etc/claude-code/managed-settings.json",
        json!({"pluginConfigs": {"cc-plugin-sec-default@builtin": options}}),
    );
    let scene = Scene::start(rules(), &[]);
    has_no_stop(&row("Think"), "a managed policy", false);
    a_shell_is_signalled_and_the_model_is_told(&scene.agent);
    assert_eq!(helpers_of(scene.agent.pid), [0; 0]);
}

#[sandboxed]
fn a_row_leads_from_no_plugin_to_a_stop() {
    configure(Value::Null);
    let twins = [0, 1].map(|_| {
        call(
            "Monitor",
            json!({"description": "Twin", "command": "sleep 7032", "timeout_ms": 600_000}),
        )
    });
    let scene = Scene::open([vec![("Twins too", twins.into())], rules()].concat(), &[]);
    scene.agent.submit("Go ahead");
    scene.await_end_of_turn();
    scene.agent.submit("Twins too");
    scene.lists(&["Think", "Server", "Nightly", "Twin", "Twin"]);
    let offers = || {
        tasks(&scene.watch.latest())
            .iter()
            .filter(|task| task["needs_plugin"] == true)
            .count()
    };
    until("the offers", || offers() == 4);
    has_no_stop(
        &row("Think"),
        "run `trueidle hooks install`, and then /reload-plugins",
        true,
    );

    succeeds(&["hooks", "install", "claude-code"]);
    until("the offers to go", || offers() == 0);
    has_no_stop(&row("Nightly"), "loaded it with /reload-plugins", false);
    await_state("background");
    scene.agent.submit("/reload-plugins");
    until("each Stop", || {
        tasks(&scene.watch.latest())
            .iter()
            .all(|task| task["stoppable"] == true)
    });
    scene.stop("Think", &[]);

    succeeds(&["hooks", "uninstall"]);
    scene.agent.submit("/reload-plugins");
    until("the offers to come back", || offers() == 3);
    assert_eq!(helpers_of(scene.agent.pid), [0; 0]);
}

#[sandboxed]
fn the_plugin_of_0_1_0_works_is_called_old_and_is_upgraded() {
    configure(Value::Null);
    for (fixture, name) in [
        ("plugin.json", ".claude-plugin/plugin.json"),
        ("hooks.json", "hooks/hooks.json"),
    ] {
        let text = fs::read_to_string(format!("/tmp/fixtures/released/0.1.0/{fixture}")).unwrap();
        write(
            &format!("{PLUGIN}/{name}"),
            text.replace("/usr/bin/trueidle", program("trueidle").to_str().unwrap()),
        );
    }
    let is_called_old = || {
        [
            succeeds(&["hooks", "status"]).contains("It is old"),
            trueidle(&["doctor"]).out.contains("an old one"),
        ]
    };
    assert_eq!(is_called_old(), [true; 2]);
    // An engine would upgrade it.
    let agent = Interactive::launch(rules(), &[]);
    agent.submit("Go ahead");
    has_no_stop(&row("Think"), "too old", true);
    a_shell_is_signalled_and_the_model_is_told(&agent);

    assert!(
        succeeds(&["hooks", "install", "claude-code"])
            .starts_with(&format!("Installed: {PLUGIN}\nA session"))
    );
    assert_eq!(is_called_old(), [false; 2]);
    await_state("background");
    let scene = Scene {
        watch: trueidle_tests::cli::Watch::start(&[]),
        agent,
    };
    scene.agent.submit("/reload-plugins");
    until("its Stop", || row("Think")["stoppable"] == true);
    scene.stop("Think", &[]);
}
