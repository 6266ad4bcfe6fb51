//! The commands that are handed Codex's files.

use std::fs;
use std::io::Write;

use serde_json::Value;
use trueidle_tests::cli::{Watch, command, succeeds};
use trueidle_tests::recording::{Recording, Step};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

/// Writes a recording's rollouts and stream into the home folder, and returns the first rollout's
/// path.
fn unpack(name: &str) -> String {
    let lines = Recording::of_codex(name)
        .steps
        .into_iter()
        .filter_map(|(_, step)| match step {
            Step::Append(path, row) => Some((path.rsplit('/').next().unwrap().to_owned(), row)),
            Step::Stream(frame) => Some((format!("{name}.stream"), frame)),
            _ => None,
        });
    let append = |(path, row): (String, Value)| {
        writeln!(
            fs::File::options()
                .create(true)
                .append(true)
                .open(&path)
                .unwrap(),
            "{row}"
        )
        .unwrap();
        path
    };
    lines
        .map(append)
        .collect::<Vec<_>>()
        .into_iter()
        .find(|path| path.starts_with("rollout"))
        .unwrap()
}

#[sandboxed]
fn replay_reads_rollouts_with_their_subagents_and_exec_streams() {
    let told = succeeds(&["replay", &unpack("subagent")]);
    let in_order = [
        "subagent \"tests\" started",
        "shell \"sleep 12; echo checked\" started",
        "has not seen its result",
        "Still here.",
    ];
    assert!(
        in_order.map(|words| told.find(words)).is_sorted() && told.contains(in_order[0]),
        "{told}"
    );
    assert_eq!(told.matches(": Finished").count(), 2);
    assert_eq!(
        succeeds(&["replay", &unpack("goal_continues")])
            .matches(": Finished")
            .count(),
        1
    );

    unpack("exec_live_work");
    let told = succeeds(&["replay", "exec_live_work.stream"]);
    assert!(
        told.contains("Codex")
            && told.contains("sleep 300; echo built")
            && !told.contains(": Finished"),
        "{told}"
    );
}

#[sandboxed]
fn an_exec_stream_from_elsewhere_alerts_like_any_other() {
    let watch = Watch::start(&[]);
    for (count, name) in ["exec_live_work", "exec_error", "sigterm_exec_unsandboxed"]
        .into_iter()
        .enumerate()
    {
        unpack(name);
        let stream = fs::File::open(format!("{name}.stream")).unwrap();
        assert!(
            command(&["follow", "-"])
                .stdin(stream)
                .run()
                .status
                .success()
        );
        until("its alert", || watch.alert_kinds().len() > count);
    }
    watch.assert_alerts(&["unfinished", "failed", "unfinished"]);
}
