//! The real Codex's sessions and terminals.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, command, status, succeeds, tasks, trueidle};
use trueidle_tests::codex::{Codex, SANDBOXED, UNSANDBOXED, subagent, submit, terminals};
use trueidle_tests::model::{held, release};
use trueidle_tests::sandbox::{self, awaits_exit, count_running, is_running};
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{eventually, sandboxed, until};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Waits for a session in this state that has a row for this command, and returns the two.
fn row_of(watch: &Watch, state: &str, command: &str) -> (Value, Value) {
    eventually(command, || {
        let snapshot = watch.latest();
        snapshot["sessions"]
            .as_array()?
            .iter()
            .filter(|session| session["state"] == state)
            .find_map(|session| {
                Some((
                    session.clone(),
                    session["tasks"]
                        .as_array()?
                        .iter()
                        .find(|task| task["command"] == command)?
                        .clone(),
                ))
            })
    })
}

fn foreground(command: &str) -> Value {
    terminals(&[json!({"cmd": command, "yield_time_ms": 30_000})])
}

#[sandboxed]
fn in_the_daemon_stop_and_reset_leave_the_other_session_untouched() {
    let watch = Watch::start(&[]);
    let twins = [
        json!("sleep 900"),
        json!("sleep 900"),
        json!({"cmd": "sleep 901; echo 'it is' up", "tty": true}),
    ];
    let codex = Codex::prepare(
        SANDBOXED,
        vec![
            ("Build it", vec![terminals(&[json!(held("build"))])]),
            ("Serve it", vec![terminals(&twins)]),
            (
                "Delegate it",
                vec![
                    subagent("first", "Check one"),
                    subagent("second", "Check two"),
                ],
            ),
            // Codex itself kills a command whose turn is interrupted in its first moments.
            ("Check one", vec![foreground("sleep 1; sleep 902")]),
            ("Check two", vec![foreground("sleep 903")]),
            ("Ship it", vec![foreground("sleep 904")]),
        ],
    );
    let _builder = codex.open(&[], "Build it");
    let (builder, _) = row_of(&watch, "background", &held("build"));
    let pane = codex.open(&[], "Serve it");
    let (server, pty) = row_of(&watch, "background", "sleep 901; echo 'it is' up");
    assert_eq!(
        (&server["pid"], &server["agent"], &server["shared_host"]),
        (&builder["pid"], &json!("codex"), &json!(true))
    );
    assert_eq!(status()["sessions"].as_array().unwrap().len(), 2);

    let elder = sandbox::pids_running("sleep 900")[0];
    succeeds(&["stop", text(&server["tasks"][1]["id"])]);
    succeeds(&["stop", text(&pty["id"])]);
    assert_eq!(
        (
            sandbox::pids_running("sleep 900"),
            count_running("sleep 901")
        ),
        (vec![elder], 0)
    );

    submit(&pane, "Delegate it");
    until("the subagents' commands", || {
        count_running("sleep 902") + count_running("sleep 903") == 2
    });
    succeeds(&["stop", &trueidle_tests::cli::task_id("first")]);
    let (_, left) = row_of(&watch, "background", "sleep 1; sleep 902");
    assert!(
        left["parent"].is_string()
            && tasks(&status())
                .iter()
                .all(|task| task["description"] != "first")
    );

    submit(&pane, "/goal Ship it");
    until("the goal's command", || count_running("sleep 904") == 1);
    assert!(
        succeeds(&["reset", "--yes", text(&server["id"])])
            .contains(&format!("codex resume {}", text(&server["id"])))
    );
    until("the rest", || {
        watch.latest()["sessions"][1]["state"] == "idle"
    });
    watch.assert_alerts(&[]);
    assert_eq!(
        [900, 902, 903, 904].map(|seconds| count_running(&format!("sleep {seconds}"))),
        [0; 4]
    );
    assert_eq!(
        row_of(&watch, "background", &held("build")).0["pid"],
        builder["pid"]
    );

    release("build");
    watch.assert_alerts(&["done"]);
    assert!(text(&watch.lines_of_type("alert")[0]["text"]).contains("has not seen its result"));
    submit(&pane, "Carry on");
    watch.assert_alerts(&["done", "done"]);
    assert_eq!(
        (&status()["unrecognised"], &status()["sessions"][0]["title"]),
        (&json!({}), &json!("Fix checkout"))
    );
}

#[sandboxed]
fn without_the_daemon_stop_takes_every_descendant_and_a_killed_agent_leaves_orphans() {
    let spawner = "setsid sleep 901 >/dev/null 2>&1 & trap '' TERM; sleep 902; true";
    let commands = [
        json!(spawner),
        json!("sleep 903; true"),
        json!("env -i ONLY=this /bin/sleep 904"),
    ];
    let codex = Codex::prepare(
        UNSANDBOXED,
        vec![
            ("Serve it", vec![terminals(&commands)]),
            ("Again", vec![terminals(&[json!("sleep 905")])]),
        ],
    );
    let watch = Watch::start(&[]);
    let _pane = codex.open(&["--no-daemon"], "Serve it");
    let (session, task) = row_of(&watch, "background", spawner);
    assert_eq!(
        session["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|task| task["stoppable"] == false)
            .count(),
        1
    );
    succeeds(&["stop", text(&task["id"])]);
    assert_eq!(
        [901, 902, 903].map(|seconds| count_running(&format!("sleep {seconds}"))),
        [0, 0, 1]
    );

    sandbox::signal(session["pid"].as_u64().unwrap() as u32, Signal::KILL);
    watch.assert_alerts(&["unfinished"]);
    let (_, orphan) = row_of(&watch, "ended", "sleep 903");
    assert_eq!(
        (&orphan["orphaned"], &tasks(&status())[0]["id"]),
        (&json!(true), &orphan["id"])
    );
    succeeds(&["stop", text(&orphan["id"])]);
    until("the session to go", || {
        watch.latest()["sessions"] == json!([])
    });

    let _pane = codex.open(&["resume", "--no-daemon", text(&session["id"])], "Again");
    let (resumed, server) = row_of(&watch, "background", "sleep 905");
    assert_eq!(
        (&resumed["id"], resumed["tasks"].as_array().unwrap().len()),
        (&session["id"], 1)
    );
    assert_eq!(trueidle(&["wait", "--timeout", "0.2"]).code, 124);
    succeeds(&["ignore", text(&server["id"]), "--always"]);
    succeeds(&["wait"]);
    succeeds(&["reset", "--yes", text(&session["id"])]);
    assert!(
        !is_running(resumed["pid"].as_u64().unwrap() as u32) && count_running("sleep 905") == 0
    );
    watch.assert_alerts(&["unfinished"]);
}

#[sandboxed]
fn exec_is_listed_once_through_follow_and_is_unfinished_if_it_kills_a_terminal() {
    let rules = vec![
        (
            "Serve it",
            vec![terminals(&[json!("sleep 900")]), foreground(&held("turn"))],
        ),
        ("Think", vec![foreground(&held("thought"))]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    let watch = Watch::start(&[]);
    let exec = |prompt| {
        codex
            .command(&["exec", "--json", "--skip-git-repo-check", prompt])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for (prompt, hold, code) in [("Serve it", "turn", 3), ("Think", "thought", 0)] {
        let mut agent = exec(prompt);
        let mut wait = command(&["wait", "--pid", &agent.id().to_string()])
            .spawn()
            .unwrap();
        let mut follow = command(&["follow", "-"])
            .stdin(agent.stdout.take().unwrap())
            .stdout(fs::File::create("/tmp/followed").unwrap())
            .spawn()
            .unwrap();
        until("the turn", || {
            watch.latest()["sessions"][0]["state"] == "working"
        });
        let pid = watch.latest()["sessions"][0]["pid"].as_u64().unwrap() as u32;
        until("wait to find it", || awaits_exit(wait.id(), pid));
        until("follow to pass its command on", || {
            fs::read_to_string("/tmp/followed")
                .unwrap()
                .contains(&held(hold))
        });
        watch.settle();
        assert_eq!(status()["sessions"].as_array().unwrap().len(), 1);
        release(hold);
        assert!(agent.await_exit().success() && follow.await_exit().success());
        assert_eq!(wait.await_exit().code(), Some(code));
    }
    watch.assert_alerts(&["unfinished", "done"]);
}

#[sandboxed]
fn an_app_server_with_two_threads_lists_both_and_is_never_signalled() {
    let codex = Codex::prepare(
        SANDBOXED,
        vec![("Serve it", vec![terminals(&[json!("sleep 900")])])],
    );
    let watch = Watch::start(&[]);
    let server = codex.serve(2, "Serve it");
    until("both rows", || tasks(&watch.latest()).len() == 2);
    let session = watch.latest()["sessions"][0]["id"].take();
    assert!(
        trueidle(&["reset", "--yes", text(&session)])
            .err
            .contains("other Codex threads")
    );
    succeeds(&["stop", "--all", text(&session)]);
    assert_eq!(count_running("sleep 900"), 1);
    server.await_output();
    until("the sessions to go", || {
        watch.latest()["sessions"] == json!([])
    });
}

#[sandboxed]
fn a_terminal_that_another_program_ends_alerts_and_one_that_the_person_stops_does_not() {
    let rules = vec![
        ("Build it", vec![terminals(&["sleep 761".into()])]),
        ("Serve it", vec![terminals(&["sleep 762".into()])]),
    ];
    let codex = Codex::prepare(UNSANDBOXED, rules);
    let watch = Watch::start(&[]);
    let pane = codex.open(&[], "Build it");
    row_of(&watch, "background", "sleep 761");
    sandbox::signal(sandbox::pids_running("sleep 761")[0], Signal::TERM);
    watch.assert_alerts(&["done"]);

    submit(&pane, "Serve it");
    row_of(&watch, "background", "sleep 762");
    // Linux notes a key only once in 8 s.
    std::thread::sleep(std::time::Duration::from_secs(9));
    submit(&pane, "/stop");
    until("its rest", || {
        watch.latest()["sessions"][0]["at_rest"] == true
    });
    watch.assert_alerts(&["done"]);
}
