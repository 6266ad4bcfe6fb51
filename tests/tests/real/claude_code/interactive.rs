//! The CLI beside the real, interactive Claude Code.

use rustix::process::Signal;
use serde_json::json;
use trueidle_tests::agent::{Interactive, PROJECT};
use trueidle_tests::cli::{
    Watch, await_state, descriptions, status, succeeds, task_id, tasks, trueidle,
};
use trueidle_tests::model::{call, foreground, held, monitor, release, say, shell, subagent};
use trueidle_tests::sandbox::{self, count_running, is_running};
use trueidle_tests::{eventually, sandboxed, until};

#[sandboxed]
fn stop_after_the_turn_ends_every_kind_of_child_but_a_daemon() {
    let unruly = "(trap '' TERM; exec sleep 901) & setsid sleep 902 >/dev/null 2>&1 & (setsid sleep 903 &); \
                  (sleep 904 >/dev/null 2>&1 &); sleep 905";
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![(
        "Go ahead",
        vec![shell("Unruly", unruly), shell("Sibling", "sleep 906")],
    )]);
    let children = || {
        (901..=905)
            .map(|number| count_running(&format!("sleep {number}")))
            .sum::<usize>()
    };
    until("its children", || children() == 5);
    task_id("Sibling");
    await_state("background");

    assert_eq!(
        succeeds(&["stop", &task_id("Unruly")]),
        "Stopped \"Unruly\".\n"
    );
    assert_eq!(
        (
            children(),
            count_running("sleep 906"),
            is_running(agent.pid)
        ),
        (1, 1, true)
    );
    assert_eq!(
        (count_running("sleep 903"), descriptions(&status()).len()),
        (1, 2)
    );
    assert!(
        watch
            .lines_of_type("snapshot")
            .iter()
            .flat_map(tasks)
            .any(|task| task["state"] == "stopping")
    );

    until("the wake", || agent.model.times_told("<status>failed") == 1);
    succeeds(&["stop", &task_id("Sibling")]);
    until("the second wake", || {
        agent.model.times_told("<status>failed") == 2
    });
    await_state("idle");
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn stop_during_a_turn_tells_twins_apart_and_survives_exec_and_redirection() {
    let twin = "echo $$ >> /tmp/monitors; sleep 910 | cat";
    let blocks = vec![
        shell("Shell one", "sleep 911"),
        shell("Shell two", "sleep 911"),
        shell("Silent", "exec >/dev/null 2>&1; sleep 912"),
        shell("Replaced", "exec sleep 913"),
        monitor("Replaced monitor", "exec sleep 914"),
        monitor("Monitor one", twin),
    ];
    let agent = Interactive::start(vec![
        ("Go ahead", blocks),
        // Twins of one reply may start in either order, and Stop is then rightly off.
        (
            "Command running in background",
            vec![monitor("Monitor two", twin)],
        ),
        ("Monitor started", vec![foreground("sleep 911")]),
    ]);
    until("the foreground twin", || {
        count_running("sleep 911") == 3 && count_running("sleep 910") == 2
    });
    let snapshot = eventually("every row", || {
        Some(status()).filter(|snapshot| tasks(snapshot).len() == 7)
    });
    assert_eq!(snapshot["sessions"][0]["turn_running"], true);

    let monitors = std::fs::read_to_string("/tmp/monitors").unwrap();
    let mut monitors: Vec<u32> = monitors.lines().map(|pid| pid.parse().unwrap()).collect();
    monitors.sort_unstable();
    let second = task_id("Monitor two");
    succeeds(&["stop", &second]);
    assert_eq!(
        (is_running(monitors[0]), is_running(monitors[1])),
        (true, false)
    );
    for (description, command, left) in [
        ("Shell one", "sleep 911", 2),
        ("Silent", "sleep 912", 0),
        ("Replaced", "sleep 913", 0),
        ("Replaced monitor", "sleep 914", 0),
    ] {
        succeeds(&["stop", &task_id(description)]);
        assert_eq!(count_running(command), left, "{description}");
    }
    assert_eq!(descriptions(&status()), ["Shell two", "Monitor one"]);

    // The agent's own word on which task died.
    let transcript = format!(
        "/tmp/home/.claude/projects/-tmp-home-shop/{}.jsonl",
        agent.session()
    );
    until("its notice", || {
        std::fs::read_to_string(&transcript)
            .unwrap()
            .contains(&format!("<task-id>{second}"))
    });
}

#[sandboxed]
fn work_from_before_a_clear_is_found_late_and_ends_in_one_alert() {
    let blocks = vec![
        shell("Build", &held("build")),
        monitor("Watch", &held("watch")),
    ];
    let agent = Interactive::start(vec![
        ("Go ahead", blocks),
        ("Build", vec![say("It builds.")]),
    ]);
    task_id("Watch");
    let before = tasks(&await_state("background"));
    let first_session = agent.session();
    agent.submit("/clear");
    until("a new session id", || agent.session() != first_session);

    let watch = Watch::start(&[]);
    let first_paint = &watch.lines_of_type("snapshot")[0];
    assert_eq!(
        (tasks(first_paint), &first_paint["sessions"][0]["id"]),
        (before, &json!(agent.session()))
    );
    release("watch");
    until("the monitor's end", || {
        descriptions(&watch.latest()) == ["Build"]
    });
    release("build");
    watch.assert_alerts(&["done"]);
    assert_eq!(watch.lines_of_type("alert")[0]["text"], "It builds.");
}

#[sandboxed]
fn a_subagents_shell_holds_the_session_until_the_subagent_has_run_again() {
    let watch = Watch::start(&[]);
    let _agent = Interactive::start(vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        (
            "REVIEWER",
            vec![shell("Tests", &held("tests")), foreground(&held("review"))],
        ),
    ]);
    let review = task_id("Review");
    task_id("Tests");
    assert_eq!(tasks(&status())[1]["parent"], review);
    let refused = trueidle(&["stop", &review]);
    assert!(
        refused.code == 1 && refused.err.contains("reset the session"),
        "{refused:?}"
    );

    release("review");
    until("the subagent to finish", || {
        descriptions(&watch.latest()) == ["Tests"]
    });
    watch.assert_alerts(&[]);
    release("tests");
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn reset_ends_the_agent_and_its_work_and_only_the_cron_comes_back() {
    let cron = call(
        "CronCreate",
        json!({"cron": "0 3 * * *", "prompt": "Nightly check"}),
    );
    let stubborn = shell("Stubborn", "trap '' TERM; setsid sleep 920 & sleep 921");
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![(
        "Go ahead",
        vec![stubborn, monitor("Watch", "sleep 922"), cron],
    )]);
    task_id("Nightly check");
    until("the work", || {
        (920..=922).all(|number| count_running(&format!("sleep {number}")) == 1)
    });
    let session = agent.session();

    assert_eq!(
        (
            trueidle(&["reset", &session[..8]]).code,
            is_running(agent.pid)
        ),
        (2, true)
    );
    let printed = succeeds(&["reset", &session[..8], "--yes"]);
    assert!(
        printed.contains(&format!("cd {PROJECT} && claude --resume {session}")),
        "{printed}"
    );
    assert!(
        !is_running(agent.pid)
            && (920..=922).all(|number| count_running(&format!("sleep {number}")) == 0)
    );
    until("an empty list", || watch.latest()["sessions"] == json!([]));

    let _resumed = Interactive::launch(Vec::new(), &["--resume", &session]);
    until("the cron alone", || {
        descriptions(&watch.latest()) == ["Nightly check"]
    });
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_question_asks_for_input_and_a_killed_agent_is_unfinished() {
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options});
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![
        ("Go ahead", vec![shell("Server", "sleep 930")]),
        (
            "running in background",
            vec![call("AskUserQuestion", json!({"questions": [question]}))],
        ),
    ]);
    until("the question", || {
        watch.latest()["sessions"][0]["question"]["text"] == "Which colour?"
    });
    sandbox::signal(agent.pid, Signal::KILL);
    watch.assert_alerts(&["needs_input", "unfinished"]);
    assert_eq!(tasks(&watch.latest())[0]["orphaned"], true);
}
