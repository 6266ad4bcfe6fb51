//! The real Claude Code runs on the box, and the laptop acts on it.

use std::process::Stdio;

use serde_json::json;
use trueidle_tests::agent::{Interactive, Pane};
use trueidle_tests::cli::{self, column, descriptions, tasks};
use trueidle_tests::machines::{ACCOUNT, Server, laptop, on_the_laptop};
use trueidle_tests::model::{foreground, say, shell, subagent, thinks};
use trueidle_tests::sandbox::{count_running, is_running, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{sandboxed, until};

#[sandboxed(rig(ACCOUNT))]
fn output_stop_dont_wait_and_reset_reach_a_real_agent() {
    let _server = Server::start();
    let work = vec![
        shell("Build", "echo compiling; sleep 8101"),
        shell("Serve", "sleep 8102"),
    ];
    let watch = laptop::watch_the_box();
    let agent = Interactive::start(vec![("Go ahead", work)]);
    until("its rows", || {
        tasks(&watch.latest()).len() == 2 && watch.latest()["sessions"][0]["state"] == "background"
    });
    let session = watch.latest()["sessions"][0].clone();
    assert_eq!(
        [&session["machine"], &session["pid"], &session["label"]],
        [&json!("box"), &json!(null), &json!("shop @ box")]
    );

    let goto = laptop::trueidle(&["goto", "shop"]);
    assert!(
        goto.code == 1 && goto.out.starts_with("ssh -t box ") && goto.out.contains(" attach -t "),
        "{goto:?}"
    );
    until("its output", || {
        laptop::succeeds(&["output", "build"]) == "compiling\n"
    });
    assert!(laptop::succeeds(&["show", "Build"]).contains("Processes"));
    assert!(laptop::succeeds(&["show", "--session", "shop@box"]).contains("2 commands"));
    let why = laptop::succeeds(&["why"]);
    assert!(
        why.contains("TrueIdle waits for 2 tasks to end") && !why.contains("box"),
        "{why}"
    );
    assert_eq!(laptop::succeeds(&["stop", "Build"]), "Stopped \"Build\".\n");
    assert_eq!(
        (count_running("sleep 8101"), count_running("sleep 8102")),
        (0, 1)
    );
    until("the wake", || agent.model.times_told("<status>failed") == 1);

    let mut wait = laptop::command(&["wait", "shop"]).spawn().unwrap();
    laptop::succeeds(&["ignore", "Serve"]);
    assert!(wait.await_exit().success());
    assert_eq!(tasks(&cli::status())[0]["ignored"], true);
    watch.assert_alerts(&[]);

    let advice = laptop::succeeds(&["reset", "shop @ box", "--yes"]);
    assert!(
        advice.contains("ssh -t box ") && advice.contains(session["id"].as_str().unwrap()),
        "{advice}"
    );
    assert_eq!(
        (is_running(agent.pid), count_running("sleep 8102")),
        (false, 0)
    );
    until("its row to go", || watch.latest()["sessions"] == json!([]));
    watch.assert_alerts(&[]);
}

#[sandboxed(rig(ACCOUNT))]
fn with_the_plugin_there_top_stops_a_subagent_and_interrupts_a_turn() {
    let _server = Server::start();
    std::fs::create_dir_all("/tmp/home/.claude").unwrap();
    cli::succeeds(&["hooks", "install", "claude-code"]);
    let watch = laptop::watch_the_box();
    let agent = Interactive::start(vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", vec![thinks("never")]),
        ("Once more", vec![foreground("sleep 8111")]),
        ("The last", vec![say("All done.")]),
    ]);
    until("its Stop", || {
        tasks(&watch.latest())
            .iter()
            .any(|task| task["stoppable"] == true)
    });
    let words = on_the_laptop(&[program("trueidle").to_str().unwrap(), "top"]);
    let top = Pane::open(&words.iter().map(String::as_str).collect::<Vec<_>>());
    until("its row", || {
        top.screen().contains("shop @ box") && top.screen().contains("Review")
    });
    top.type_text("js");
    until("the Stop", || top.screen().contains("Stopped “Review”."));
    until("its rest", || {
        watch.latest()["sessions"][0]["at_rest"] == true
    });

    for interrupt in [&(|| top.press("i")) as &dyn Fn(), &|| {
        drop(laptop::succeeds(&["interrupt", "shop"]))
    }] {
        agent.submit("Once more");
        until("its command", || {
            count_running("sleep 8111") == 1 && top.screen().contains("sleep 8111")
        });
        interrupt();
        until("the turn's end", || {
            count_running("sleep 8111") == 0 && watch.latest()["sessions"][0]["at_rest"] == true
        });
    }
    agent.submit("The last");
    watch.assert_alerts(&["done"]);
    let alert = watch.lines_of_type("alert").remove(0);
    assert_eq!([&alert["machine"], &alert["text"]], ["box", "All done."]);
    assert!(
        alert["headline"]
            .as_str()
            .unwrap()
            .starts_with("shop @ box: Finished"),
        "{alert}"
    );
}

#[sandboxed(rig(ACCOUNT))]
fn output_is_followed_as_text_and_a_failure_is_kept_here() {
    let mut server = Server::start();
    let mut agent = StandIn::start("shop");
    let watch = laptop::watch_the_box();
    let script =
        r"printf 'one\033[2J\n'; until [ -e /tmp/go ]; do sleep 0.05; done; echo two; false";
    let leader = agent.run_shell("b1", "Tests", script);
    until("its row", || descriptions(&watch.latest()) == ["Tests"]);
    let printed = std::fs::File::create("/tmp/printed").unwrap();
    let mut follower = laptop::command(&["output", "-f", "tests"])
        .stdout(Stdio::from(printed))
        .spawn()
        .unwrap();
    until("its first line", || {
        std::fs::read_to_string("/tmp/printed").unwrap() == "one\n"
    });
    std::fs::write("/tmp/go", "").unwrap();
    until("its end", || !is_running(leader));
    agent.wake_with("b1", "failed");
    assert!(follower.await_exit().success());
    assert_eq!(
        std::fs::read_to_string("/tmp/printed").unwrap(),
        "one\ntwo\n"
    );

    agent.end_turn("One fails.", "idle");
    until("its rest", || {
        watch.latest()["sessions"][0]["unseen"] == true
    });
    assert_eq!(column(&laptop::history(), "machine"), json!(["box"]));
    assert_eq!(cli::history(), Vec::<serde_json::Value>::new());
    let goto = laptop::trueidle(&["goto"]);
    assert!(goto.code == 1 && goto.out == "ssh -t box\n", "{goto:?}");
    assert_eq!(column(&laptop::history(), "unseen"), json!([false]));
    server.stop();
    laptop::await_link(&watch, "disconnected");
    assert_eq!(laptop::succeeds(&["output", "Tests"]), "one\ntwo\n");
}
