//! The module never slows or breaks the agent, whatever becomes of TrueIdle, and its socket can
//! only stop things.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{succeeds, task_id, trueidle};
use trueidle_tests::model::{Rules, shell, subagent, thinks};
use trueidle_tests::sandbox::{self, count_running, is_running, program};
use trueidle_tests::waiting::{RunsInTime, Timed};
use trueidle_tests::{eventually, sandboxed, until};

use super::scene::{
    Scene, configure, helpers_of, make_the_plugin_old, row, watch_past_its_upgrade,
};

const COPY: &str = "/tmp/installed/trueidle";

fn rules() -> Rules {
    let work = vec![
        subagent("One", "THINKER"),
        subagent("Two", "THINKER"),
        shell("Server", "sleep 7040"),
    ];
    vec![("Go ahead", work), ("THINKER", vec![thinks("never")])]
}

fn at_work(scene: Scene) -> Scene {
    scene.lists(&["One", "Two", "Server"]);
    scene.await_end_of_turn();
    scene
}

fn helper(scene: &Scene) -> u32 {
    eventually("a helper", || helpers_of(scene.agent.pid).pop())
}

fn await_stop(description: &str, is_offered: bool) {
    until("its Stop to come or go", || {
        row(description)["stoppable"] == is_offered
    });
}

/// The agent takes a prompt and finishes its turn, with no complaint on its screen.
fn still_answers(scene: &Scene) {
    let answers = || scene.agent.screen().matches("Nothing.").count();
    let before = answers();
    scene.agent.submit("Anything new?");
    until("its answer", || answers() > before);
    assert!(!scene.agent.screen().to_lowercase().contains("error"));
}

/// As a package manager would: beside the old file, and then over it.
fn put_program_in_place() {
    fs::create_dir_all("/tmp/installed").unwrap();
    fs::copy(program("trueidle"), "/tmp/installed/new").unwrap();
    fs::rename("/tmp/installed/new", COPY).unwrap();
}

fn install_from_a_copy() {
    configure(Value::Null);
    put_program_in_place();
    assert!(
        Command::new(COPY)
            .args(["hooks", "install", "claude-code"])
            .run()
            .status
            .success()
    );
}

fn socket() -> PathBuf {
    let files = fs::read_dir("/tmp/run/trueidle/journal-v1")
        .unwrap()
        .flatten()
        .map(|file| file.path());
    files
        .filter(|path| path.to_string_lossy().contains(".sock"))
        .max()
        .unwrap()
}

#[sandboxed]
fn with_trueidle_missing_the_agent_works_and_finds_it_when_it_is_back() {
    let watch = watch_past_its_upgrade();
    install_from_a_copy();
    fs::remove_file(COPY).unwrap();
    let scene = Scene::beside(watch, rules(), &[]);
    scene.agent.submit("Go ahead");
    let scene = at_work(scene);
    assert_eq!(
        (&row("One")["stoppable"], &row("One")["needs_plugin"]),
        (&json!(false), &json!(true))
    );
    still_answers(&scene);
    put_program_in_place();
    until("a turn to start the helper", || {
        still_answers(&scene);
        row("One")["stoppable"] == true
    });
    scene.stop("One", &[]);
}

#[sandboxed]
fn a_helper_that_is_killed_or_loses_its_socket_comes_back_and_goes_with_its_agent() {
    let scene = at_work(Scene::start(rules(), &[]));
    let replaced = |old| {
        until("its successor", || {
            !is_running(old) && helpers_of(scene.agent.pid).len() == 1
        })
    };
    let first = helper(&scene);
    sandbox::signal(first, Signal::KILL);
    replaced(first);
    await_stop("One", true);
    scene.stop("One", &[]);

    let second = helper(&scene);
    fs::remove_dir_all("/tmp/run/trueidle").unwrap();
    still_answers(&scene);
    replaced(second);
    await_stop("Two", true);
    scene.stop("Two", &[]);

    let last = helper(&scene);
    sandbox::signal(scene.agent.pid, Signal::KILL);
    until("its exit", || !is_running(last));
}

#[sandboxed]
fn a_frozen_helper_holds_up_no_turn_and_obeys_nothing_late() {
    let scene = at_work(Scene::start(rules(), &[]));
    sandbox::signal(helper(&scene), Signal::STOP);
    still_answers(&scene);
    let refused = trueidle(&["stop", &task_id("One")]);
    assert!(
        refused.code == 1 && refused.err.contains("the plugin does not answer"),
        "{refused:?}"
    );
    scene.stop("Server", &[]);
    assert_eq!(count_running("sleep 7040"), 0);
    until("the wake that a signal causes", || {
        scene.agent.model.times_told("on purpose, with TrueIdle") == 1
    });

    sandbox::signal(helper(&scene), Signal::CONT);
    scene.stop("Two", &[]);
    scene.lists(&["One"]);
    scene.stop("One", &[]);
}

#[sandboxed]
fn an_upgrade_under_a_live_session_keeps_stop_working() {
    let watch = watch_past_its_upgrade();
    install_from_a_copy();
    make_the_plugin_old();
    let scene = Scene::beside(watch, rules(), &[]);
    scene.agent.submit("Go ahead");
    let scene = at_work(scene);
    let old = succeeds(&["hooks", "status"]);
    assert!(old.contains("It is old"), "{old}");
    let first = helper(&scene);
    put_program_in_place();
    scene.stop("One", &[]);

    assert!(
        Command::new(COPY)
            .args(["hooks", "install", "claude-code"])
            .run()
            .status
            .success()
    );
    still_answers(&scene);
    scene.agent.submit("/reload-plugins");
    until("the new helper alone", || {
        !is_running(first) && helpers_of(scene.agent.pid).len() == 1
    });
    await_stop("Two", true);
    scene.stop("Two", &[]);
    still_answers(&scene);
}

#[sandboxed]
fn the_socket_is_the_owners_alone_and_carries_no_tool_or_words() {
    let scene = at_work(Scene::start(rules(), &[]));
    let socket = socket();
    let requests = scene.requests();
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(&socket), mode(socket.parent().unwrap())),
        (0o600, 0o700)
    );
    let ask = |request: Value| {
        let mut call = UnixStream::connect(&socket).unwrap();
        writeln!(
            call,
            "{}",
            json!({"by": "2100-01-01T00:00:00Z", "request": request})
        )
        .unwrap();
        let reply = BufReader::new(Timed(call)).lines().next().unwrap().unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["error"].is_string()
    };
    assert!(ask(json!({"tool": "Bash", "command": "touch /tmp/ran"})) && ask(json!("say MARKER")));
    assert!(ask(
        json!({"stop_tasks": {"tasks": ["say MARKER"], "owner": "MARKER", "are_all_its_work": true}})
    ));
    ask(json!({"delete_schedule": {"task": "../MARKER", "wakeup": false, "tool": "Bash"}}));
    ask(json!({"delete_schedule": {"task": "MARKER", "wakeup": true}}));
    let news = scene.next_news(requests);
    assert!(
        !news.contains("MARKER") && !news.contains("TrueIdle"),
        "{news}"
    );
    assert!(!fs::exists("/tmp/ran").unwrap());
    scene.lists(&["One", "Two", "Server"]);
}
