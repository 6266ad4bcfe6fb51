//! What a Stop or a Reset must spare, and what it must not miss, beside the real agents.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use trueidle_tests::agent::{self, Interactive, PROJECT};
use trueidle_tests::cli::{Watch, await_state, status, succeeds, task_id, tasks, trueidle};
use trueidle_tests::codex::{Codex, UNSANDBOXED, terminals};
use trueidle_tests::daemons::{row, running, with_daemons};
use trueidle_tests::model::{Model, monitor, shell};
use trueidle_tests::sandbox::{self, count_running, is_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{eventually, sandboxed, until};

#[sandboxed]
fn a_daemon_that_a_codex_terminal_started_survives_stop_and_reset() {
    let work = terminals(&[json!(with_daemons(90)), json!(with_daemons(91))]);
    let codex = Codex::prepare(UNSANDBOXED, vec![("Build it", vec![work])]);
    let _pane = codex.open(&[], "Build it");
    let snapshot = await_state("background");
    until("all", || [running(90), running(91)] == [[1; 4]; 2]);
    succeeds(&[
        "stop",
        row(&snapshot, "sleep 904").unwrap()["id"].as_str().unwrap(),
    ]);
    assert_eq!(running(90), [1, 1, 0, 0]);
    succeeds(&[
        "reset",
        "--yes",
        snapshot["sessions"][0]["id"].as_str().unwrap(),
    ]);
    assert_eq!([running(90), running(91)], [[1, 1, 0, 0]; 2]);
}

#[sandboxed]
fn a_leftover_that_holds_a_terminal_has_no_stop() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Serve", "tmux -f /dev/null new -d -s dev 'sleep 901'");
    until("its end", || {
        !is_running(leader) && count_running("sleep 901") == 1
    });
    output_of(&["tmux", "new", "-d", "-s", "mine", "sleep 902"]);
    let server = row(&status(), "tmux").unwrap();
    assert!(
        server["why_not_stoppable"]
            .as_str()
            .is_some_and(|why| why.contains("terminal")),
        "{server}"
    );
    assert_eq!(trueidle(&["stop", server["id"].as_str().unwrap()]).code, 1);
    assert_eq!(count_running("sleep 902"), 1);
}

#[sandboxed]
fn stop_refuses_a_twin_from_one_reply_and_stop_all_ends_them_together() {
    let watch = Watch::start(&[]);
    let twin = |name| monitor(name, "sleep 901; true");
    let agent = Interactive::start(vec![(
        "Go ahead",
        vec![twin("One"), twin("Two"), twin("Three")],
    )]);
    until("the twins", || {
        count_running("sleep 901") == 3 && tasks(&status()).len() == 3
    });
    await_state("background");
    let refusal = trueidle(&["stop", &task_id("Two")]);
    assert!(
        refusal.code == 1 && refusal.err.contains("Stop all"),
        "{refusal:?}"
    );
    assert_eq!(count_running("sleep 901"), 3);
    assert_eq!(
        succeeds(&["stop", "--all", &agent.session()]),
        "Stopped 3 tasks.\n"
    );
    assert_eq!(
        (count_running("sleep 901"), is_running(agent.pid)),
        (0, true)
    );
    until("the wake", || agent.model.times_told("<status>failed") > 0);
    await_state("idle");
    watch.assert_alerts(&[]);
}

/// A shell's own handler, and that of a server which a plain shell has started.
#[sandboxed]
fn in_the_bash_sandbox_a_monitor_has_stop_and_each_handler_gets_its_time() {
    let settings = json!({"permissions": {"allow": ["Bash", "Monitor"], "defaultMode": "default"},
        "sandbox": {"enabled": true, "failIfUnavailable": true}});
    fs::create_dir_all("/tmp/home/.claude").unwrap();
    fs::write("/tmp/home/.claude/settings.json", settings.to_string()).unwrap();
    let server = |name, seconds| {
        format!("trap \"sleep 0.5; touch {name}; exit\" TERM; sleep {seconds} & wait")
    };
    fs::create_dir_all(PROJECT).unwrap();
    fs::write(format!("{PROJECT}/own.sh"), server("own", 901)).unwrap();
    fs::write(format!("{PROJECT}/child.sh"), server("child", 902)).unwrap();
    let work = vec![
        shell("Own", ". ./own.sh"),
        shell("Child", "sh child.sh; touch went-on"),
        monitor("Watch", "echo 'it is' up >&2; sleep 903; true"),
    ];
    let _agent = Interactive::start(vec![("Go ahead", work)]);
    until("all", || running(90) == [1, 1, 1, 0]);
    assert!(output_of(&["ps", "-e", "-o", "comm"]).contains("bwrap"));
    for name in &["Own", "Child", "Watch"] {
        _ = succeeds(&["stop", &task_id(name)]);
    }
    let made =
        ["own", "child", "went-on"].map(|name| fs::exists(format!("{PROJECT}/{name}")).unwrap());
    assert_eq!((running(90), made), ([0; 4], [true, true, false]));
}

#[sandboxed]
fn reset_of_a_supervised_session_tells_its_supervisor() {
    let model = Model::start(vec![("Go ahead", vec![shell("Server", "sleep 901; true")])]);
    let variables = agent::prepare(&model);
    let claude = |arguments: &[&str]| {
        let mut command = Command::new(agent::claude());
        command
            .args(arguments)
            .envs(variables.clone())
            .current_dir(PROJECT)
            .run()
            .stdout
    };
    claude(&["--bg", "Go ahead"]);
    task_id("Server");
    let session = await_state("background")["sessions"][0]["id"].take();
    succeeds(&["reset", "--yes", session.as_str().unwrap()]);
    let jobs: Value = serde_json::from_slice(&claude(&["agents", "--json", "--all"])).unwrap();
    assert_eq!(
        (count_running("sleep 901"), &jobs[0]["state"]),
        (0, &json!("stopped")),
        "{jobs}"
    );
}

#[sandboxed]
fn a_codex_server_is_asked_on_its_own_socket_or_not_at_all() {
    let rules = vec![
        ("Serve one", vec![terminals(&[json!("sleep 901")])]),
        ("Serve two", vec![terminals(&[json!("sleep 902")])]),
    ];
    let codex = Codex::prepare(UNSANDBOXED, rules);
    let reset = |address: &str, prompt, command| {
        let mut server = codex
            .command(&["app-server", "--listen", address])
            .spawn()
            .unwrap();
        let place = address.split_once("://").unwrap().1;
        until("it to listen", || {
            fs::exists(place).unwrap() || std::net::TcpStream::connect(place).is_ok()
        });
        let _pane = codex.open(&["--remote", address], prompt);
        let session = eventually("its terminal", || {
            let sessions = status()["sessions"].as_array()?.clone();
            sessions
                .into_iter()
                .find(|session| session["tasks"][0]["command"] == command)
        });
        let outcome = trueidle(&["reset", "--yes", session["id"].as_str().unwrap()]);
        assert!(is_running(session["pid"].as_u64().unwrap() as u32));
        sandbox::kill(&mut server);
        outcome
    };
    let asked = reset("unix:///tmp/run/own.sock", "Serve one", "sleep 901");
    assert_eq!(
        (asked.code, count_running("sleep 901")),
        (0, 0),
        "{asked:?}"
    );
    let refused = reset("ws://127.0.0.1:4500", "Serve two", "sleep 902");
    assert!(
        refused.code == 1 && refused.err.contains("Use Stop all"),
        "{refused:?}"
    );
    assert_eq!(count_running("sleep 902"), 1);
}
