//! `wrap`, `run`, `wait` and `follow` beside the real Agent SDK and both versions of the real CLI.

mod follow;
mod run;
mod twice;
mod wrap;

use std::path::Path;
use std::process::{Child, Command, Stdio};

use trueidle_tests::agent::{PROJECT, prepare};
use trueidle_tests::cli::Outcome;
use trueidle_tests::model::{Model, say, shell};
use trueidle_tests::waiting::EndsInTime;

fn beside(model: &Model, mut command: Command) -> Command {
    command
        .envs(prepare(model))
        .current_dir(PROJECT)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn finish(child: Child) -> Outcome {
    child.await_output().into()
}

fn building(command: &str) -> Model {
    Model::start(vec![
        ("Go ahead", vec![shell("Build", command)]),
        ("<status>completed", vec![say("It builds.")]),
    ])
}

fn bare(model: &Model, agent: &Path) -> Command {
    let mut command = beside(model, Command::new(agent));
    command.args(["-p", "Go ahead"]);
    command
}
