//! An agent that runs and cannot be followed is named, and nothing is claimed of it.

use serde_json::json;
use trueidle_tests::agent::PROJECT;
use trueidle_tests::cli::{Watch, problems, status, succeeds, trueidle};
use trueidle_tests::model::{Model, held, release};
use trueidle_tests::other_agents::Agent::{self, OpenCode, Qwen};
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{sandboxed, until};

fn a_headless_run_is_named_for_as_long_as_it_runs(agent: Agent, remedy: &str) {
    let command = format!("echo >began; {}", held("work"));
    let model = Model::start(vec![("Do it", vec![agent.foreground(&command)])]);
    let mut run = agent.headless(&model, "Do it").spawn().unwrap();
    until("its command", || {
        std::fs::exists(format!("{PROJECT}/began")).unwrap()
    });
    let watch = Watch::start(&[]);
    for snapshot in [status(), watch.latest()] {
        assert!(problems(&snapshot).contains(remedy), "{snapshot}");
        assert_eq!(snapshot["sessions"], json!([]));
    }
    assert!(!succeeds(&["status"]).contains("No agent is running"));
    assert_eq!(
        (trueidle(&["wait"]).code, trueidle(&["doctor"]).code),
        (3, 1)
    );
    release("work");
    run.await_exit();
    until("the line to go", || watch.latest()["problems"] == json!([]));
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn qwen_without_the_plugin() {
    a_headless_run_is_named_for_as_long_as_it_runs(Qwen, "hooks install qwen-code");
}

#[sandboxed]
fn opencode_without_the_plugin() {
    a_headless_run_is_named_for_as_long_as_it_runs(OpenCode, "hooks install opencode");
}
