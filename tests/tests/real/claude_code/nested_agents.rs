//! An agent that another session runs is that session's work.

use std::process::Stdio;

use serde_json::json;
use trueidle_tests::agent::{Interactive, claude};
use trueidle_tests::cli::{Watch, await_state, command, sessions, status, succeeds, task_id};
use trueidle_tests::codex::{Codex, OTHER_TMP, SANDBOXED};
use trueidle_tests::model::{foreground, held, release, say, shell};
use trueidle_tests::sandbox::{self, count_running, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{eventually, sandboxed, until};

fn one_shot(prompt: &str) -> String {
    format!("{} -p '{prompt}' --allowedTools Bash", claude().display())
}

#[sandboxed]
fn it_is_listed_and_neither_its_rest_nor_a_stop_of_its_task_alerts() {
    let watch = Watch::start(&[]);
    let quick = format!(
        "{}; touch /tmp/noted; {}",
        one_shot("Take a note"),
        held("build")
    );
    let agent = Interactive::start(vec![
        (
            "Go ahead",
            vec![shell("Build", &quick), shell("Inner", &one_shot("Dig in"))],
        ),
        ("Dig in", vec![foreground("sleep 901")]),
        ("<status>completed", vec![say("Built.")]),
    ]);
    until("both", || {
        count_running("sleep 901") == 1 && std::fs::exists("/tmp/noted").unwrap()
    });
    until("the inner one", || {
        watch.latest()["sessions"].as_array().unwrap().len() == 2
    });
    succeeds(&["stop", &task_id("Inner")]);
    until("the wake", || agent.model.times_told("<status>failed") == 1);
    await_state("background");
    watch.assert_alerts(&[]);
    release("build");
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn wait_still_tells_that_it_failed() {
    let watch = Watch::start(&[]);
    let mut outer = StandIn::start("shop");
    let opening =
        json!({"type": "system", "subtype": "init", "session_id": "inner", "cwd": "/srv/inner"});
    let failure = json!({"type": "result", "is_error": true, "result": "Overloaded"});
    std::fs::write(
        "/tmp/inner.sh",
        format!("echo '{opening}'; {}; echo '{failure}'", held("inner")),
    )
    .unwrap();
    let trueidle = program("trueidle").display().to_string();
    outer.spawn(&format!(
        "{trueidle} wrap -- sh /tmp/inner.sh --output-format stream-json </dev/null >/dev/null"
    ));
    eventually("the inner one", || status()["sessions"].get(1).cloned());
    until("the watch to see it", || {
        watch.latest()["sessions"].get(1).is_some()
    });

    let mut wait = command(&["wait", "inner"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until("it to watch", || {
        sandbox::awaits_exit(
            wait.id(),
            status()["sessions"][1]["pid"].as_u64().unwrap() as u32,
        )
    });
    release("inner");
    assert_eq!(wait.await_exit().code(), Some(1));
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn an_interactive_agent_that_a_task_drives_is_silent_too() {
    let watch = Watch::start(&[]);
    let driven = format!("{} 'Dig in'", claude().display());
    let driver = format!(
        "sleep 900 | env -u CLAUDECODE -u CLAUDE_CODE_CHILD_SESSION script -qfc \"{driven}\" /dev/null"
    );
    let _agent = Interactive::start(vec![
        ("Go ahead", vec![shell("Drive", &driver)]),
        ("Dig in", vec![say("Dug.")]),
    ]);
    until("its rest", || {
        watch.latest()["sessions"][1]["last_reply"] == "Dug."
    });
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_codex_server_that_a_command_starts_gives_no_alert_of_its_own() {
    Codex::prepare(SANDBOXED, Vec::new());
    let watch = Watch::start(&[]);
    let script = format!(
        r#"coproc env {OTHER_TMP} {} app-server
        ask() {{ echo "$1" >&"${{COPROC[1]}}"; while read -r line <&"${{COPROC[0]}}" && [[ $line != *$2* ]]; do :; done; }}
        ask '{{"id": 1, "method": "initialize", "params": {{"clientInfo": {{"name": "test", "version": "0"}}}}}}' result
        ask '{{"id": 2, "method": "thread/start", "params": {{}}}}' '"id":2'
        thread=$(grep -o '"thread":{{"id":"[^"]*' <<<"$line" | cut -d'"' -f6)
        ask '{{"id": 3, "method": "turn/start", "params": {{"threadId": "'$thread'", "input": [{{"type": "text", "text": "Review it"}}]}}}}' turn/completed
        {}"#,
        sandbox::tool("node_modules/.bin/codex").display(),
        held("review"),
    );
    std::fs::write("/tmp/review.sh", script).unwrap();
    let _agent = Interactive::start(vec![("Go ahead", vec![foreground("bash /tmp/review.sh")])]);
    until("Codex's rest", || {
        let is_its_rest = |session: &serde_json::Value| {
            session["agent"] == "codex" && session["has_worked"] == true
        };
        sessions(&watch.latest()).iter().any(is_its_rest)
    });
    watch.assert_alerts(&[]);
    release("review");
    watch.assert_alerts(&["done"]);
}
