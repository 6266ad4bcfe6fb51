//! TrueIdle in real terminals and shells.

mod alerts;
mod bars;
mod completion;
mod top;

use trueidle_tests::agent::Pane;
use trueidle_tests::sandbox::{output_of, program};
use trueidle_tests::until;

/// A shell at its prompt, with `trueidle` on its path.
fn shell(words: &[&str], width: u16, height: u16) -> Pane {
    _ = std::os::unix::fs::symlink(program("trueidle"), "/tmp/bin/trueidle");
    let pane = Pane::open_in("/tmp/home", &[&["PS1=$ "], words].concat());
    resize(&pane, width, height);
    until("its prompt", || !pane.screen().trim().is_empty());
    pane
}

fn bash() -> Pane {
    shell(&["bash", "--norc"], 80, 24)
}

fn resize(pane: &Pane, width: u16, height: u16) {
    output_of(&[
        "tmux",
        "resize-window",
        "-t",
        pane.id(),
        "-x",
        &width.to_string(),
        "-y",
        &height.to_string(),
    ]);
}

fn enter(pane: &Pane, line: &str) {
    pane.type_text(line);
    pane.press("Enter");
}

#[track_caller]
fn shows(pane: &Pane, text: &str) {
    until(text, || pane.screen().contains(text));
}
