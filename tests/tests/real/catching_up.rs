//! The real agents' headless runs that finish while no TrueIdle runs.

use std::process::Command;

use serde_json::json;
use trueidle_tests::agent::{PROJECT, claude, prepare};
use trueidle_tests::catch_up::{catch_up, entries};
use trueidle_tests::cli::{Watch, column};
use trueidle_tests::codex::{Codex, SANDBOXED};
use trueidle_tests::model::{Model, say};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn the_real_agents_headless_runs_are_added_once_whether_or_not_an_engine_saw_them() {
    let rules = || {
        vec![
            ("Watched", vec![say("Seen.")]),
            ("Unwatched", vec![say("Missed.")]),
        ]
    };
    let variables = prepare(&Model::start(rules()));
    let codex = Codex::prepare(SANDBOXED, rules());
    let run_both = |prompt: &str| {
        let mut claude = Command::new(claude());
        claude
            .args(["-p", prompt])
            .envs(variables.clone())
            .current_dir(PROJECT);
        for mut command in [
            claude,
            codex.command(&["exec", "--skip-git-repo-check", prompt]),
        ] {
            assert!(command.run().status.success());
        }
    };
    let watch = Watch::start(&[]);
    run_both("Watched");
    until("their entries", || entries().len() == 2);
    drop(watch);
    run_both("Unwatched");
    catch_up();
    let entries = entries();
    assert_eq!(
        column(&entries, "reply"),
        json!(["Seen.", "Seen.", "Missed.", "Missed."])
    );
    assert_eq!(
        column(&entries, "agent"),
        json!(["claude-code", "codex", "claude-code", "codex"])
    );
    assert!(
        entries
            .iter()
            .all(|entry| entry["kind"] == "done" && entry["unseen"] == true),
        "{entries:?}"
    );
}
