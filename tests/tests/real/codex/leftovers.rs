//! What the real Codex's commands leave behind.

use serde_json::json;
use trueidle_tests::cli::{status, tasks};
use trueidle_tests::codex::{Codex, UNSANDBOXED, terminals};
use trueidle_tests::sandbox::count_running;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn the_child_of_a_codex_command_that_still_runs_is_not() {
    let command = json!({"cmd": "(sleep 901 &>/dev/null &); sleep 902", "yield_time_ms": 30_000});
    let codex = Codex::prepare(UNSANDBOXED, vec![("Go ahead", vec![terminals(&[command])])]);
    let _pane = codex.open(&[], "Go ahead");
    until("both", || {
        count_running("sleep 901") + count_running("sleep 902") == 2
    });
    assert!(
        tasks(&status())
            .iter()
            .all(|task| task["leftover"] == false)
    );
}
