//! OpenCode's plugin on a disk that is full for a moment.

use trueidle_tests::cli::{Watch, history, problems, succeeds};
use trueidle_tests::model::{Model, release, say, thinks};
use trueidle_tests::other_agents::Agent::OpenCode;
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
