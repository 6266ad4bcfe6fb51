//! Two headless runs on one conversation, of a version whose entry dates nothing.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use trueidle_tests::agent::claude_2_1_252;
use trueidle_tests::cli::{Watch, status};
use trueidle_tests::model::{Model, release, say, thinks};
use trueidle_tests::sandbox::program;
use trueidle_tests::{sandboxed, until};

use super::{beside, finish};

const CONVERSATION: &str = "0b0e7c1a-5d1e-4c57-9a58-6f0d3f6f1c11";

fn model() -> Model {
    Model::start(vec![
        ("Say hello", vec![say("Hello.")]),
        (
            "Think it over",
            vec![thinks("over"), say("I have thought.")],
        ),
    ])
}

/// Waits for its prompts, as an editor's agent does.
fn open(model: &Model, flag: &str) -> Child {
    open_through(Command::new(claude_2_1_252()), model, flag)
}

fn open_wrapped(model: &Model, flag: &str) -> Child {
    let mut wrapper = Command::new(program("trueidle-claude"));
    wrapper.env("TRUEIDLE_CLAUDE", claude_2_1_252());
    open_through(wrapper, model, flag)
}

fn open_through(command: Command, model: &Model, flag: &str) -> Child {
    let mut command = beside(model, command);
    command.args(["-p", "--verbose", flag, CONVERSATION]);
    command.args(["--input-format", "stream-json"]);
    command.args(["--output-format", "stream-json"]);
    command.stdin(Stdio::piped()).spawn().unwrap()
}

fn prompt(agent: &mut Child, text: &str) {
    let frame = json!({"type": "user", "message": {"role": "user", "content": text}});
    writeln!(agent.stdin.as_mut().unwrap(), "{frame}").unwrap();
}

fn close(mut agent: Child) {
    drop(agent.stdin.take());
    assert_eq!(finish(agent).code, 0);
}

fn states(snapshot: &Value) -> Vec<&str> {
    let sessions = snapshot["sessions"].as_array().unwrap().iter();
    sessions
        .map(|session| session["state"].as_str().unwrap())
        .collect()
}

#[sandboxed]
fn a_prompt_that_either_run_may_have_had_is_given_to_neither() {
    let watch = Watch::start(&[]);
    let model = model();
    let mut first = open(&model, "--session-id");
    prompt(&mut first, "Say hello");
    watch.assert_alerts(&["done"]);
    let mut second = open(&model, "--resume");
    until("both", || states(&watch.latest()).len() == 2);
    // A prompt that comes with the newcomer would show whose it is.
    std::thread::sleep(std::time::Duration::from_secs(3));
    prompt(&mut second, "Think it over");
    until("the doubt", || states(&watch.latest()) == ["unknown"; 2]);
    let late = status();
    assert_eq!(states(&late), ["unknown"; 2]);
    assert!(late["problems"].to_string().contains("cannot be told"));

    close(first);
    until("its exit", || states(&watch.latest()) == ["unknown"]);
    // The rows of a process that has gone are expected for a moment longer.
    std::thread::sleep(std::time::Duration::from_secs(3));
    release("over");
    watch.assert_alerts(&["done", "done"]);
    let alert = &watch.lines_of_type("alert")[1];
    assert_eq!(alert["text"], "I have thought.");
    let key = alert["key"].as_str().unwrap();
    assert!(key.starts_with(&format!("{}-", second.id())));
    assert_eq!(watch.latest()["problems"], json!([]));
    close(second);
}

#[sandboxed]
fn wrapped_runs_are_told_apart_by_their_streams() {
    let watch = Watch::start(&[]);
    let model = model();
    let mut first = open_wrapped(&model, "--session-id");
    prompt(&mut first, "Say hello");
    watch.assert_alerts(&["done"]);
    let mut second = open_wrapped(&model, "--resume");
    until("both", || states(&watch.latest()).len() == 2);
    // A prompt that comes with the newcomer would show whose it is.
    std::thread::sleep(std::time::Duration::from_secs(3));
    prompt(&mut second, "Think it over");
    release("over");
    watch.assert_alerts(&["done", "done"]);
    assert_eq!(watch.latest()["problems"], json!([]));
    assert_eq!(status()["problems"], json!([]));
    close(first);
    close(second);
}
