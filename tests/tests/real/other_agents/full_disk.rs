//! The plugins on a disk that is full for a moment.

use trueidle_tests::cli::{Watch, await_state, history, problems, succeeds};
use trueidle_tests::model::{Model, release, say, thinks};
use trueidle_tests::other_agents::Agent::{OpenCode, Qwen};
use trueidle_tests::other_agents::submit;
use trueidle_tests::small_disk::{STATE, SmallDisk};
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn opencodes_notes_are_written_once_there_is_room_and_its_long_reply_is_whole() {
    let disk = SmallDisk::at(STATE);
    OpenCode.prepare();
    succeeds(&["hooks", "install"]);
    let reply = format!("{}Shall I push?", "All is done. ".repeat(1400));
    let model = Model::start(vec![("Go ahead", vec![thinks("turn"), say(&reply)])]);
    let watch = Watch::start(&[]);
    let pane = OpenCode.open(&model, &[]);
    submit(&pane, "Go ahead");
    until("its turn", || {
        watch.latest()["sessions"][0]["state"] == "working"
    });
    disk.fill();
    release("turn");
    until("the problem", || {
        problems(&watch.latest()).contains("OpenCode's plugin cannot write")
    });
    disk.make_room();
    watch.assert_alerts(&["done"]);
    assert_eq!(problems(&watch.latest()), "[]");
    assert!(
        history()
            .iter()
            .any(|entry| entry["reply"] == reply.as_str())
    );
}

#[sandboxed]
fn qwens_note_of_a_question_is_written_once_there_is_room() {
    let disk = SmallDisk::at(STATE);
    Qwen.prepare();
    succeeds(&["hooks", "install"]);
    let model = Model::start(vec![("Go ahead", vec![Qwen.shell("Make", "touch made")])]);
    let watch = Watch::start(&[]);
    let pane = Qwen.open(&model, &["--approval-mode", "default"]);
    await_state("idle");
    disk.fill();
    submit(&pane, "Go ahead");
    until("the problem", || {
        problems(&watch.latest()).contains("Qwen Code's plugin cannot write")
    });
    disk.make_room();
    await_state("needs_input");
    until("the problem to go", || problems(&watch.latest()) == "[]");
}
