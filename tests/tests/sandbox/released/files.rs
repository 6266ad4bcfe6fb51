//! The history, the journal and the plugins of release 0.2.0 still open whole.

use std::fs;

use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, column, problems, status, succeeds, tasks};
use trueidle_tests::released::{install, read};
use trueidle_tests::sandbox::output_of;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn each_entry_of_its_history_is_read_as_it_was_stored() {
    succeeds(&["settings", "history.days", "36500"]);
    let names = output_of(&[
        "find",
        "/tmp/fixtures/released/0.2.0/history-v1",
        "-type",
        "f",
        "-printf",
        "%P\n",
    ]);
    for name in names.lines() {
        install(
            &format!("0.2.0/history-v1/{name}"),
            &format!(".local/state/trueidle/history-v1/{name}"),
        );
    }
    output_of(&["chmod", "-R", "go=", "/tmp/home/.local/state/trueidle"]);
    let printed: Value = serde_json::from_str(&succeeds(&["history", "--json"])).unwrap();
    let entries = printed["entries"].as_array().unwrap();
    assert_eq!((entries.len(), &printed["problems"]), (6, &json!([])));
    for name in names.lines() {
        let stored: Value =
            serde_json::from_str(&read(&format!("0.2.0/history-v1/{name}"))).unwrap();
        let mut entry = entries
            .iter()
            .find(|entry| entry["key"] == stored["rest"]["key"])
            .unwrap()
            .clone();
        // That release counted no tokens.
        for task in entry["tasks"].as_array_mut().unwrap() {
            let usage = task.as_object_mut().unwrap().remove("usage").unwrap();
            assert!(usage.as_object().unwrap().values().all(Value::is_null));
        }
        for (field, value) in stored["rest"].as_object().unwrap() {
            assert_eq!(&entry[field], value, "{field} of {name}");
        }
    }
}

/// Puts a file in the journal as that of the agent's session. The agent stands in for its wrapper
/// too.
fn put_in_the_journal(agent: &StandIn, kind: &str, lines: &str) {
    let process = format!(
        r#""pid":{},"start":{}"#,
        agent.process.id(),
        agent.entry["procStart"].as_str().unwrap()
    );
    let lines = lines
        .replace(r#""pid":553,"start":722312"#, &process)
        .replace(r#""pid":552,"start":722311"#, &process);
    let key = status()["sessions"][0]["key"].as_str().unwrap().to_owned();
    fs::write(format!("/tmp/run/trueidle/journal-v1/{key}.{kind}"), lines).unwrap();
}

#[sandboxed]
fn its_journal_gives_the_streams_rows_and_the_persons_choices() {
    let agent = StandIn::start("shop");
    put_in_the_journal(&agent, "stream", &read("0.2.0/journal-v1/session.stream"));
    assert_eq!(
        column(&tasks(&status()), "description"),
        json!(["Dev server", "Review the cart", "Watch the log"])
    );
    let requests = read("0.2.0/journal-v1/session.jsonl");
    let kept: Vec<_> = requests
        .lines()
        .filter(|line| !line.contains(r#""ignored":false"#))
        .collect();
    put_in_the_journal(&agent, "jsonl", &(kept.join("\n") + "\n"));
    let rows = tasks(&status());
    assert_eq!(
        (&rows[0]["ignored"], &rows[1]["stop_error"]),
        (&json!(true), &json!("the agent has not ended it"))
    );
}

#[sandboxed]
fn no_line_of_its_journal_is_malformed() {
    let agent = StandIn::start("shop");
    let files = [
        "each-shape.stream",
        "session.jsonl",
        "session.levels",
        "session.helper",
        "session.seen",
    ];
    let lines = files
        .map(|name| read(&format!("0.2.0/journal-v1/{name}")))
        .concat();
    put_in_the_journal(&agent, "jsonl", &lines);
    assert_eq!(problems(&status()), "[]");
}

#[sandboxed]
fn its_plugins_are_known_as_ours_and_are_upgraded() {
    let plugins = [
        (
            "claude-plugin.json",
            ".claude/skills/trueidle/.claude-plugin/plugin.json",
        ),
        (
            "claude-hooks.json",
            ".claude/skills/trueidle/hooks/hooks.json",
        ),
        (
            "claude-module.js.txt",
            ".claude/skills/trueidle/hooks/module.js",
        ),
        (
            "qwen-extension.json",
            ".qwen/extensions/trueidle/qwen-extension.json",
        ),
        ("opencode.js.txt", ".config/opencode/plugins/trueidle.js"),
    ];
    for (fixture, place) in plugins {
        install(&format!("0.2.0/plugins/{fixture}"), place);
    }
    let counts = || {
        let printed = succeeds(&["hooks", "status"]);
        (
            printed.matches("Installed: ").count(),
            printed.matches("It is old").count(),
        )
    };
    assert_eq!(counts(), (3, 3));
    let _watch = Watch::start(&[]);
    until("the upgrade", || counts() == (3, 0));
    succeeds(&["hooks", "uninstall"]);
    assert_eq!(
        output_of(&["find", ".claude", ".qwen", ".config/opencode", "-type", "f"]),
        ""
    );
}
