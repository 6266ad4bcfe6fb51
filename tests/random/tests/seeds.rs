//! A few seeds, chosen so that between them they take many kinds of step with each agent.

#![cfg(target_os = "linux")]

use trueidle_harness::sandbox::{self, PLAIN};

fn play(seed: u64) {
    sandbox::run(PLAIN, || trueidle_random::play(seed));
}

#[test]
fn seed_170002765() {
    play(170002765);
}

#[test]
fn seed_929863857() {
    play(929863857);
}

#[test]
fn seed_876548930() {
    play(876548930);
}

#[test]
fn seed_553758646() {
    play(553758646);
}

#[test]
fn seed_1_of_copilot_and_qwen() {
    sandbox::run(PLAIN, || trueidle_random::others::play(1));
}
