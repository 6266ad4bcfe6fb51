use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, command, history, status, succeeds, trueidle};
use trueidle_tests::model::{Model, held, refuses, release, say, thinks};
use trueidle_tests::other_agents::Agent::Qwen;
use trueidle_tests::other_agents::{submit, wrapped};
use trueidle_tests::sandbox::{self, awaits_exit, count_running, is_running, output_of};
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::{eventually, sandboxed, until};

use super::scene::{SERVE, Scene, pid, text};

fn monitor(description: &str, command: &str) -> Value {
    wrapped(
        "monitor",
        json!({"description": description, "command": command}),
    )
}

#[sandboxed]
fn stop_ends_exactly_one_shell_monitor_or_durable_cron_and_alerts_nobody() {
    let cron = |prompt| {
        wrapped(
            "cron_create",
            json!({"cron": "0 3 * * *", "prompt": prompt, "durable": true}),
        )
    };
    let rules = vec![
        (
            "Serve it",
            vec![
                Qwen.shell("First", SERVE),
                Qwen.shell("Second", SERVE),
                monitor("Log", SERVE),
            ],
        ),
        ("Watch it", vec![monitor("Bare", "sleep 901")]),
        ("Plan it", vec![cron("Nightly"), cron("Kept")]),
    ];
    let scene = Scene::of(Qwen, rules);
    let pane = scene.open(&["--yolo"], "Serve it");
    scene.session("background", 3);
    submit(&pane, "Watch it");
    let session = scene.session("background", 4);
    let mut left = scene.servers();
    for name in ["Log", "First", "Second"] {
        succeeds(&["stop", &scene.row("description", name)]);
        let now = scene.servers();
        assert!(
            now.len() + 1 == left.len() && count_running("sleep 901") == 1,
            "{name}"
        );
        left = now;
    }
    succeeds(&["stop", "--all", text(&session["id"])]);
    until("the model to hear of all four", || {
        scene
            .model
            .cues()
            .concat()
            .matches("<status>failed")
            .count()
            == 4
    });
    scene.session("idle", 0);

    // The neighbour runs the project's durable crons, and did not make them.
    submit(&pane, "Plan it");
    scene.row("description", "Kept");
    succeeds(&["stop", &scene.row("description", "Nightly")]);
    let file = output_of(&["sh", "-c", "cat /tmp/home/.qwen/tmp/*/scheduled_tasks.json"]);
    assert!(!file.contains("Nightly") && file.contains("Kept"), "{file}");
    scene.finish(&["done"]);
}

#[sandboxed]
fn its_files_may_lie_elsewhere_and_its_token_is_never_kept() {
    let build = format!("echo building; {}; echo broken; exit 3", held("build"));
    let rules = vec![
        (
            "Build it",
            vec![
                Qwen.shell("Build", &build),
                Qwen.subagent("Look around", "Search the shelves"),
            ],
        ),
        (
            "Search the shelves",
            vec![thinks("search"), say("Nothing found.")],
        ),
        (
            "Serve it",
            vec![Qwen.shell("Server", SERVE), monitor("Log", "sleep 901")],
        ),
        ("Break it", vec![refuses("No credit")]),
    ];
    let scene = Scene::of(Qwen, rules);
    let pane = scene.open(&["QWEN_RUNTIME_DIR=/tmp/their files", "--yolo"], "Build it");
    let session = scene.session("background", 2);
    assert_eq!(session["agent"], "qwen-code");
    assert_eq!(
        succeeds(&["output", &scene.row("description", "Build")]).trim(),
        "building"
    );
    let mut wait = command(&["wait", text(&session["id"])]).spawn().unwrap();
    until("wait to find it", || awaits_exit(wait.id(), pid(&session)));
    release("build");
    scene.session("background", 1);
    release("search");
    assert_eq!(wait.await_exit().code(), Some(0));
    let rest = eventually("its rest", || history().pop());
    assert!(
        rest["tasks"][0]["outcome"] == "failed"
            && text(&rest["tasks"][0]["output"]).contains("broken")
    );
    let transcript = format!(
        "/tmp/their files/projects/-tmp-home-shop/chats/{}.jsonl",
        text(&session["id"])
    );
    let told = succeeds(&["replay", &transcript]);
    let started = [
        "shell \"Build\" started",
        "subagent \"Look around\" started",
    ];
    assert!(
        started.iter().all(|words| told.contains(words)) && told.matches(": Finished").count() == 1,
        "{told}"
    );
    submit(&pane, "Break it");
    scene.watch.assert_alerts(&["done", "failed"]);

    submit(&pane, "Serve it");
    scene.session("background", 2);
    let entry = fs::read(format!("/tmp/home/.qwen/sessions/{}.json", pid(&session))).unwrap();
    let entry: Value = serde_json::from_slice(&entry).unwrap();
    sandbox::signal(pid(&session), Signal::KILL);
    scene.session("ended", 2);
    succeeds(&["stop", &scene.row("description", "Log")]);
    assert_eq!((scene.servers().len(), count_running("sleep 901")), (1, 0));
    succeeds(&["stop", &scene.row("description", "Server")]);
    let printed = [
        status().to_string(),
        trueidle(&["doctor"]).out,
        format!("{:?}", history()),
    ]
    .concat();
    let mut search = std::process::Command::new("grep");
    search.args([
        "-rqF",
        text(&entry["ipcToken"]),
        "/tmp/run/trueidle",
        "/tmp/home/.local/state/trueidle",
    ]);
    assert!(!printed.contains(text(&entry["ipcToken"])) && search.run().status.code() == Some(1));
    scene.finish(&["done", "failed", "unfinished"]);
}

#[sandboxed]
fn the_plugin_tells_of_a_permission_prompt_and_an_interrupt_and_leaves_the_settings_alone() {
    Qwen.prepare();
    let files = || {
        output_of(&[
            "sh",
            "-c",
            "cd /tmp/home/.qwen && find . && cat settings.json",
        ])
    };
    let before = files();
    assert!(
        succeeds(&["hooks", "install"]).contains("Installed: /tmp/home/.qwen/extensions/trueidle")
    );
    succeeds(&["hooks", "uninstall"]);
    assert_eq!(files(), before);
    succeeds(&["hooks", "install"]);

    let touch = format!("touch it; {}", held("touch"));
    let rules = vec![
        ("Touch it", vec![Qwen.foreground(&touch)]),
        ("Ponder it", vec![thinks("never")]),
        (
            "Serve it",
            vec![Qwen.foreground(&format!("touch it; {SERVE}"))],
        ),
    ];
    let scene = Scene::of(Qwen, rules);
    let pane = scene.open(&["--approval-mode", "default"], "Touch it");
    assert_eq!(
        scene.session("needs_input", 0)["question"]["text"],
        touch.as_str()
    );
    let allow = || {
        until("the dialog", || pane.screen().contains("Yes"));
        pane.press("Enter");
        scene.session("working", 0)
    };
    allow();
    release("touch");
    scene.watch.assert_alerts(&["needs_input", "done"]);
    submit(&pane, "Ponder it");
    until("the model to think", || {
        scene.model.times_told("Ponder it") == 1
    });
    scene.session("working", 0);
    pane.press("Escape");
    scene.session("idle", 0);

    submit(&pane, "Serve it");
    scene.session("needs_input", 0);
    let session = allow();
    until("its command", || scene.servers().len() == 1);
    assert!(succeeds(&["reset", "--yes", text(&session["id"])]).contains("qwen --resume"));
    assert!(!is_running(pid(&session)) && scene.servers().is_empty());
    scene.finish(&["needs_input", "done", "needs_input"]);
}

#[sandboxed]
fn with_the_plugin_a_headless_run_that_kills_its_shell_is_unfinished() {
    Qwen.prepare();
    let watch = Watch::start(&[]);
    succeeds(&["hooks", "install"]);
    let model = Model::start(vec![("Serve it", vec![Qwen.shell("Server", SERVE)])]);
    for prompt in ["Serve it", "Say hello"] {
        assert!(
            Qwen.headless(&model, prompt)
                .spawn()
                .unwrap()
                .await_exit()
                .success()
        );
    }
    watch.assert_alerts(&["unfinished", "done"]);
}
