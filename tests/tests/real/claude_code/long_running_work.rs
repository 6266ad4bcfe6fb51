//! Dev servers, runaways, orphans and the plugin, beside the real Claude Code.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{
    Watch, await_state, command, descriptions, status, succeeds, task_id, tasks,
};
use trueidle_tests::model::{call, foreground, held, monitor, release, say, shell, subagent};
use trueidle_tests::sandbox::{self, count_running, is_running, output_of};
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{eventually, sandboxed, until};

const SERVER: &str =
    "node -e 'require(\"net\").createServer().listen(8123); console.log(\"listening\")'";

fn task(snapshot: &Value, description: &str) -> Value {
    tasks(snapshot)
        .into_iter()
        .find(|task| task["description"] == description)
        .unwrap_or_default()
}

#[sandboxed]
fn a_server_that_is_not_waited_for_lets_the_build_notify_now_and_next_time() {
    let watch = Watch::start(&[]);
    let rules = || {
        vec![(
            "Go ahead",
            vec![shell("Server", SERVER), shell("Build", &held("build"))],
        )]
    };
    let agent = Interactive::start(rules());
    let server = task_id("Server");
    let _ = task_id("Build");
    until("its output", || {
        succeeds(&["output", &server]) == "listening\n"
    });
    let shown: Value = serde_json::from_str(&succeeds(&["show", &server, "--json"])).unwrap();
    assert_eq!(
        (
            &shown["details"]["ports"],
            &shown["details"]["output_bytes"]
        ),
        (&json!([8123]), &json!(10))
    );
    assert!(shown["details"]["memory_bytes"].as_u64() > Some(1 << 20));

    succeeds(&["ignore", &server, "--always"]);
    assert!(succeeds(&["rules"]).contains("createServer"));
    watch.assert_alerts(&[]);
    release("build");
    watch.assert_alerts(&["done"]);
    assert_eq!(
        (
            &watch.latest()["sessions"][0]["state"],
            &task(&watch.latest(), "Server")["ignored"]
        ),
        (&json!("idle"), &json!(true))
    );

    succeeds(&["reset", "--yes", &agent.session()]);
    let _next = Interactive::start(rules());
    watch.assert_alerts(&["done", "done"]);
    succeeds(&["ignore", &task_id("Server"), "--undo"]);
    until("it to hold again", || {
        watch.latest()["sessions"][0]["state"] == "background"
    });
    assert!(succeeds(&["rules"]).contains("no rules"));
    succeeds(&["ignore", &task_id("Server")]);
    watch.assert_alerts(&["done", "done"]);
}

#[sandboxed]
fn an_ignored_monitors_beats_are_silent_and_too_many_make_one_runaway_alert() {
    succeeds(&["settings", "runaway.wakes_per_minute", "2"]);
    let watch = Watch::start(&[]);
    let beats = format!(
        "{}; for beat in 1 2 3 4; do echo beat; sleep 3; done; sleep 900",
        held("watch")
    );
    let agent = Interactive::start(vec![("Go ahead", vec![monitor("Watch", &beats)])]);
    let id = task_id("Watch");
    await_state("background");
    succeeds(&["ignore", &id]);
    let follow = command(&["output", &id, "--follow"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    release("watch");
    until("the beats", || agent.model.times_told("<event>beat") == 4);
    watch.assert_alerts(&["runaway"]);
    let row = task(&watch.latest(), "Watch");
    assert_eq!(
        (&row["wakes"], &row["runaway"]),
        (&json!(4), &json!("wakes the model over 2 times a minute"))
    );

    agent.submit("And now a question");
    watch.assert_alerts(&["runaway", "done"]);
    succeeds(&["stop", &id]);
    assert!(
        follow
            .await_output()
            .stdout
            .starts_with(b"beat\nbeat\nbeat\nbeat\n")
    );
}

#[sandboxed]
fn a_killed_agents_work_is_found_late_after_a_resume_and_can_be_stopped() {
    let agent = Interactive::start(vec![(
        "Go ahead",
        vec![shell("Server", "sleep 900"), monitor("Watch", "sleep 901")],
    )]);
    task_id("Watch");
    let before = tasks(&await_state("background"));
    let session = agent.session();
    sandbox::signal(agent.pid, Signal::KILL);
    let resumed = Interactive::launch(Vec::new(), &["--resume", &session]);
    resumed.submit("What happened?");
    until("the turn", || {
        resumed.model.times_told("What happened?") == 1
    });

    let watch = Watch::start(&[]);
    let ended = watch.latest()["sessions"][0].clone();
    assert_eq!(
        (&ended["state"], tasks(&watch.latest()).len()),
        (&json!("ended"), 2)
    );
    for (orphan, task) in tasks(&watch.latest()).iter().zip(&before) {
        assert_eq!(
            (&orphan["id"], &orphan["started_at"], &orphan["orphaned"]),
            (&task["id"], &task["started_at"], &json!(true))
        );
        succeeds(&["stop", orphan["id"].as_str().unwrap()]);
    }
    assert_eq!(
        (
            count_running("sleep 900"),
            count_running("sleep 901"),
            is_running(resumed.pid)
        ),
        (0, 0, true)
    );
    until("the ended session to go", || {
        watch.latest()["sessions"].as_array().unwrap().len() == 1
    });
    assert!(!watch.alert_kinds().contains(&"unfinished".to_owned()));
}

#[sandboxed]
fn a_process_that_outlives_its_task_holds_nothing_and_goes_only_on_request() {
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![
        (
            "Go ahead",
            vec![
                shell("Launch", "nohup sleep 910 >/dev/null 2>&1 & sleep 1"),
                foreground("(setsid sleep 911 >/dev/null 2>&1 &)"),
            ],
        ),
        (
            "More work",
            vec![shell("One", "sleep 912"), monitor("Two", "sleep 913")],
        ),
    ]);
    watch.assert_alerts(&["done"]);
    let left = eventually("both", || {
        Some(tasks(&watch.latest())).filter(|left| left.len() > 1)
    });
    assert!(
        left.len() == 2
            && left
                .iter()
                .all(|task| task["leftover"] == true && task["stoppable"] == true),
        "{left:?}"
    );
    assert_eq!(
        tasks(&status())
            .iter()
            .map(|task| &task["id"])
            .collect::<Vec<_>>(),
        [&left[0]["id"], &left[1]["id"]]
    );

    agent.submit("More work");
    task_id("Two");
    await_state("background");
    assert_eq!(
        succeeds(&["stop", "--all", &agent.session()]),
        "Stopped 2 tasks.\n"
    );
    let alive = || {
        (910..=913)
            .map(|number| count_running(&format!("sleep {number}")))
            .collect::<Vec<_>>()
    };
    assert_eq!((alive(), is_running(agent.pid)), (vec![1, 1, 0, 0], true));
    let setbacks = eventually("the rest", || {
        Some(await_state("idle")["sessions"][0].clone())
            .filter(|session| session["at_rest"] == true)
    });
    assert_eq!(
        setbacks["setbacks"],
        json!([{"name": "One", "how": "stopped"}, {"name": "Two", "how": "stopped"}])
    );

    let nohup = left
        .iter()
        .find(|task| task["command"] == "sleep 910")
        .unwrap();
    succeeds(&["stop", nohup["id"].as_str().unwrap()]);
    assert_eq!(alive(), [0, 1, 0, 0]);
    watch.assert_alerts(&["done"]);
}

fn stubborn_model() -> trueidle_tests::model::Rules {
    vec![
        ("with TrueIdle", vec![say("I will leave it stopped.")]),
        ("Go ahead", vec![shell("Server", "sleep 920")]),
        ("<status>failed", vec![shell("Server again", "sleep 920")]),
    ]
}

#[sandboxed]
fn without_the_plugin_a_stopped_command_that_comes_back_is_marked() {
    let agent = Interactive::start(stubborn_model());
    assert_eq!(
        task(&await_state("background"), "Server")["restarted"],
        false
    );
    succeeds(&["stop", &task_id("Server")]);
    task_id("Server again");
    assert_eq!(
        (
            &task(&status(), "Server again")["restarted"],
            agent.model.times_told("TrueIdle.")
        ),
        (&json!(true), 0)
    );
}

#[sandboxed]
fn with_the_plugin_the_model_is_told_and_uninstalling_leaves_nothing() {
    assert!(
        succeeds(&["hooks", "install", "claude-code"])
            .starts_with("Installed: /tmp/home/.claude/skills/trueidle")
    );
    let agent = Interactive::launch(stubborn_model(), &[]);
    let settings = fs::read("/tmp/home/.claude/settings.json").unwrap();
    agent.submit("Go ahead");
    await_state("background");
    let id = task_id("Server");
    succeeds(&["stop", &id]);
    await_state("idle");
    agent.submit("And now?");
    until("the explanation", || {
        agent.model.times_told(&format!(
            "stopped background task {id} on purpose, with TrueIdle"
        )) == 1
    });
    until("the reply", || {
        status()["sessions"][0]["last_reply"] == "I will leave it stopped."
    });
    assert_eq!(count_running("sleep 920"), 0);

    assert!(succeeds(&["hooks", "uninstall"]).starts_with("Not installed"));
    assert_eq!(
        output_of(&[
            "find",
            "/tmp/home/.claude",
            "-iname",
            "*trueidle*",
            "-o",
            "-name",
            "skills"
        ]),
        ""
    );
    assert_eq!(
        fs::read("/tmp/home/.claude/settings.json").unwrap(),
        settings
    );
}

#[sandboxed]
fn the_stop_hooks_lists_restore_rows_that_no_transcript_shows_and_double_none() {
    succeeds(&["hooks", "install", "claude-code"]);
    let work = vec![
        subagent("Review", "REVIEWER"),
        call(
            "CronCreate",
            json!({"cron": "0 3 * * *", "prompt": "Nightly check"}),
        ),
        call(
            "ScheduleWakeup",
            json!({"delaySeconds": 1800, "reason": "Check CI", "prompt": "Look at CI"}),
        ),
        shell("Build", "sleep 930"),
    ];
    let agent = Interactive::start(vec![
        ("Go ahead", work),
        ("REVIEWER", vec![foreground(&held("review"))]),
    ]);
    task_id("Build");
    let sorted = |snapshot: &Value| {
        descriptions(snapshot)
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
    };
    // The closing reply shows as a turn's end before the Stop hook has run. This row comes after
    // it.
    let transcript = format!(
        "/tmp/home/.claude/projects/-tmp-home-shop/{}.jsonl",
        agent.session()
    );
    until("the turn's end", || {
        fs::read_to_string(&transcript)
            .unwrap()
            .contains(r#""subtype":"turn_duration""#)
    });
    assert_eq!(tasks(&await_state("background")).len(), 4);
    fs::remove_dir_all("/tmp/home/.claude/projects").unwrap();
    assert_eq!(
        sorted(&status()),
        ["Build", "Nightly check", "Review"]
            .map(String::from)
            .into()
    );
    succeeds(&["stop", &task_id("Build")]);
    assert_eq!(
        (count_running("sleep 930"), is_running(agent.pid)),
        (0, true)
    );
}
