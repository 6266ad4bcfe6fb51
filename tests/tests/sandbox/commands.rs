//! The commands' output, errors and exit codes.

use std::fs;

use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, command, status, succeeds, tasks, trueidle};
use trueidle_tests::sandbox::{self, count_running, output_of, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

fn fields(value: &Value, names: &[&str]) -> Value {
    names
        .iter()
        .map(|name| (name.to_string(), value.get(name).expect(name).clone()))
        .collect()
}

#[sandboxed]
fn the_json_has_the_promised_fields() {
    assert_eq!(
        fields(&status(), &["type", "version", "sessions"]),
        json!({"type": "snapshot", "version": 1, "sessions": []})
    );
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    let snapshot = status();
    assert_eq!(
        fields(
            &snapshot["sessions"][0],
            &[
                "id",
                "agent",
                "pid",
                "cwd",
                "title",
                "state",
                "turn_running",
                "busy"
            ]
        ),
        json!({"id": agent.session, "agent": "claude-code", "pid": agent.process.id(), "cwd": "/tmp/home/shop",
               "title": null, "state": "background", "turn_running": false, "busy": true})
    );
    let task = &tasks(&snapshot)[0];
    assert_eq!(
        fields(
            task,
            &[
                "id",
                "kind",
                "description",
                "command",
                "state",
                "parent",
                "stoppable",
                "ignored",
                "orphaned"
            ]
        ),
        json!({"id": "b1", "kind": "shell", "description": "Build", "command": "sleep 900", "state": "running",
               "parent": null, "stoppable": true, "ignored": false, "orphaned": false})
    );
    assert!(task["started_at"].as_str().unwrap() <= snapshot["at"].as_str().unwrap());
}

#[sandboxed]
fn unknown_and_ambiguous_ids_exit_2_and_stop_nothing() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("babc", "One", "sleep 900");
    agent.run_shell("babd", "Two", "sleep 900");
    until("both", || count_running("sleep 900") == 2);
    for arguments in [
        &["stop", "bab"][..],
        &["stop", ""],
        &["stop", "x"],
        &["reset", "x", "--yes"],
        &["stop"],
    ] {
        assert_eq!(trueidle(arguments).code, 2, "{arguments:?}");
    }
    let choices = trueidle(&["stop", "b"]).err;
    let first_words: Vec<_> = choices
        .lines()
        .skip(1)
        .flat_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(first_words, ["babc", "babd"], "{choices}");
    assert_eq!(count_running("sleep 900"), 2);
}

#[sandboxed(needs(&["script"]))]
fn colour_is_for_terminals_and_an_agents_escapes_are_never_passed_on() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build\u{1b}]0;owned\u{7}\u{9b}2J\nnext", "sleep 900");
    let on_terminal = |variables: &str| {
        output_of(&[
            "script",
            "-qec",
            &format!("{variables} {} status", program("trueidle").display()),
            "/dev/null",
        ])
    };
    assert!(
        on_terminal("").contains("\u{1b}[1mshop")
            && on_terminal("").contains("Build ]0;owned 2J next")
    );
    for text in [
        on_terminal("NO_COLOR=1"),
        succeeds(&["status"]),
        succeeds(&["status", "--json"]),
    ] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{text:?}");
    }
}

#[sandboxed]
fn a_root_that_appears_later_or_is_a_link_is_found_once() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start_in("/tmp/home/.claude-work", "shop");
    agent.run_shell("b1", "Build", "sleep 900");
    until("the row", || tasks(&watch.latest()).len() == 1);
    std::os::unix::fs::symlink("/tmp/home/.claude-work", "/tmp/home/.claude").unwrap();
    let _elsewhere = StandIn::start_in("/tmp/elsewhere", "api");
    let output = command(&["status", "--json"])
        .env("CLAUDE_CONFIG_DIR", "/tmp/elsewhere")
        .run();
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["sessions"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[sandboxed]
fn a_session_in_another_pid_domain_is_listed_but_never_signalled() {
    let mut agent = StandIn::start("shop");
    agent.entry["pidDomain"] = "linux:elsewhere:pid:[1]".into();
    agent.run_shell("b1", "Build", "sleep 900");
    until("the shell", || count_running("sleep 900") == 1);
    assert_eq!(tasks(&status())[0]["stoppable"], false);
    assert_eq!(
        (
            trueidle(&["stop", "b1"]).code,
            trueidle(&["reset", &agent.session, "--yes"]).code
        ),
        (1, 1)
    );
    assert_eq!(
        (
            count_running("sleep 900"),
            sandbox::is_running(agent.process.id())
        ),
        (1, true)
    );
}

#[sandboxed]
fn an_entry_whose_pid_now_belongs_to_another_process_is_no_session() {
    let mut agent = StandIn::start("shop");
    agent.entry["procStart"] = "1".into();
    agent.set_status("busy");
    assert_eq!(status()["sessions"], json!([]));
}

#[sandboxed]
fn replay_names_the_cause_when_a_file_is_no_transcript() {
    fs::write("/tmp/empty", "").unwrap();
    fs::write("/tmp/other", "{\"type\":\"user\"}\n[1]\nprose\n").unwrap();
    for (file, cause) in [
        ("/tmp/none", "No such file"),
        ("/tmp", "directory"),
        ("/tmp/empty", "empty"),
        ("/tmp/other", "none of its lines"),
    ] {
        let outcome = trueidle(&["replay", file, "--json"]);
        assert!(
            outcome.code == 1 && outcome.out.is_empty() && outcome.err.contains(cause),
            "{outcome:?}"
        );
    }
}

fn replayed_alerts(text: &str) -> Vec<(String, String)> {
    fs::write("/tmp/saved.jsonl", text).unwrap();
    let lines = succeeds(&["replay", "/tmp/saved.jsonl", "--json"]);
    let alerts = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["type"] == "alert");
    alerts
        .map(|alert| {
            (
                alert["at"].as_str().unwrap()[17..].to_owned(),
                alert["text"].as_str().unwrap().to_owned(),
            )
        })
        .collect()
}

#[sandboxed]
fn replay_waits_out_a_slow_stop_hook_and_reads_a_file_saved_on_windows() {
    let row = |second: u32, kind: &str, text: &str| {
        let message = json!({"content": text, "stop_reason": "end_turn"});
        json!({"type": kind, "sessionId": "s", "timestamp": format!("2026-03-02T09:00:{second:02}Z"), "message": message}).to_string()
    };
    let rows = [
        row(0, "user", "Go"),
        row(1, "assistant", "Nearly."),
        "{torn".into(),
        row(9, "assistant", "Done."),
    ];
    let expected = [("11.000Z".to_owned(), "Done.".to_owned())];
    assert_eq!(
        replayed_alerts(&format!("\u{feff}{}", rows.join("\r\n"))),
        expected
    );
    assert!(
        trueidle(&["replay", "/tmp/saved.jsonl"])
            .err
            .contains("Skipped 1 malformed")
    );
    assert_eq!(replayed_alerts(&rows[0]), []);
}

#[sandboxed]
fn replay_settles_a_stream_that_is_cut_off_before_its_idle_frame() {
    let frames = [
        json!({"type": "system", "subtype": "session_state_changed", "state": "running", "written_at": "2026-03-02T09:00:00Z"}),
        json!({"type": "system", "subtype": "init", "session_id": "s"}),
        json!({"type": "assistant", "message": {"content": "Done."}}),
        json!({"type": "result", "num_turns": 1}),
    ];
    assert_eq!(
        replayed_alerts(&frames.map(|frame| frame.to_string()).join("\n")),
        [("02.000Z".to_owned(), "Done.".to_owned())]
    );
}
