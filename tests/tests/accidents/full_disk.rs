//! A disk that is full, or a network that is away, for a moment.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use trueidle_tests::cli::{Outcome, Watch, column, history, problems, succeeds, trueidle, unprivileged};
use trueidle_tests::model::{Model, release, say, thinks};
use trueidle_tests::other_agents::Agent::OpenCode;
use trueidle_tests::other_agents::submit;
use trueidle_tests::sandbox::{self, PLAIN, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;
use trueidle_tests::waiting::RunsInTime;

const STATE: &str = "/tmp/home/.local/state/trueidle";

struct SmallDisk(String);

impl SmallDisk {
    fn at(folder: &str) -> Self {
        fs::create_dir_all(folder).unwrap();
        output_of(&["mount", "-t", "tmpfs", "-o", "size=256k,mode=700", "tmpfs", folder]);
        Self(format!("{folder}/filler"))
    }

    fn fill(&self) {
        fs::write(&self.0, vec![0; 1 << 20]).unwrap_err();
    }

    fn make_room(&self) {
        fs::remove_file(&self.0).unwrap();
    }
}

#[test]
fn an_entry_is_written_once_there_is_room_and_is_a_problem_until_then() {
    sandbox::run(PLAIN, || {
        let (disk, watch, mut agent) = (SmallDisk::at(STATE), Watch::start(&[]), StandIn::start("shop"));
        disk.fill();
        agent.reply("Built.");
        until("the problem", || problems(&watch.latest()).contains("1 entry waits to be tried again"));
        disk.make_room();
        until("the problem to go", || problems(&watch.latest()) == "[]");
        assert_eq!(column(&history(), "reply"), json!(["Built."]));
    });
}

#[test]
fn doctor_finds_a_history_that_cannot_be_written() {
    sandbox::run(PLAIN, || {
        let (_agent, _) = (StandIn::start("shop"), Watch::start(&[]));
        let doctor = || Outcome::from(unprivileged(&["doctor"]).run());
        assert_eq!(doctor().code, 0);
        fs::set_permissions(format!("{STATE}/history-v1/unseen"), fs::Permissions::from_mode(0o500)).unwrap();
        let outcome = doctor();
        assert!(outcome.code == 1 && outcome.out.contains("FAULT  history"), "{outcome:?}");
    });
}

#[test]
fn a_failed_install_leaves_nothing_behind_and_works_once_there_is_room() {
    sandbox::run(PLAIN, || {
        let disk = SmallDisk::at("/tmp/home/.claude/skills");
        disk.fill();
        assert_eq!(trueidle(&["hooks", "install"]).code, 1);
        disk.make_room();
        assert_eq!(fs::read_dir("/tmp/home/.claude/skills").unwrap().count(), 0);
        assert!(succeeds(&["hooks", "install"]).starts_with("Installed"));
    });
}

#[test]
fn a_push_that_fails_is_tried_until_it_gets_through_and_then_by_no_other_engine() {
    sandbox::run(PLAIN, || {
        let push = json!(["sh", "-c", "test -e /tmp/online && cat >> /tmp/pushed"]);
        succeeds(&["settings", "notifications.command", &push.to_string()]);
        let (watches, mut agent) = ([(); 2].map(|()| Watch::start(&["--notify"])), StandIn::start("shop"));
        agent.reply("Deployed.");
        until("the problem", || problems(&watches[0].latest()).contains("tried again"));
        fs::write("/tmp/online", "").unwrap();
        until("the problem to go", || problems(&watches[0].latest()) == "[]");
        watches.iter().for_each(Watch::settle);
        assert_eq!(fs::read_to_string("/tmp/pushed").unwrap().matches("Deployed.").count(), 1);
    });
}

#[test]
fn opencodes_notes_are_written_once_there_is_room_and_its_long_reply_is_whole() {
    sandbox::run(PLAIN, || {
        let disk = SmallDisk::at(STATE);
        OpenCode.prepare();
        succeeds(&["hooks", "install"]);
        let reply = format!("{}Shall I push?", "All is done. ".repeat(1400));
        let model = Model::start(vec![("Go ahead", vec![thinks("turn"), say(&reply)])]);
        let (watch, pane) = (Watch::start(&[]), OpenCode.open(&model, &[]));
        submit(&pane, "Go ahead");
        until("its turn", || watch.latest()["sessions"][0]["state"] == "working");
        disk.fill();
        release("turn");
        until("the problem", || problems(&watch.latest()).contains("OpenCode's plugin cannot write"));
        disk.make_room();
        watch.assert_alerts(&["done"]);
        assert_eq!(problems(&watch.latest()), "[]");
        assert!(history().iter().any(|entry| entry["reply"] == reply.as_str()));
    });
}
