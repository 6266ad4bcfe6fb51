//! A disk that is full, or a network that is away, for a moment.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use trueidle_lifecycle::SessionKey;
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::cli::{
    Outcome, Watch, column, command, history, problems, succeeds, trueidle, unprivileged,
};
use trueidle_tests::small_disk::{STATE, SmallDisk};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn an_entry_is_written_once_there_is_room_and_is_a_problem_until_then() {
    let disk = SmallDisk::at(STATE);
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    disk.fill();
    agent.reply("Built.");
    until("the problem", || {
        problems(&watch.latest()).contains("1 entry waits to be tried again")
    });
    disk.make_room();
    until("the problem to go", || problems(&watch.latest()) == "[]");
    assert_eq!(column(&history(), "reply"), json!(["Built."]));
}

#[sandboxed]
fn doctor_finds_a_history_that_cannot_be_written() {
    let _agent = StandIn::start("shop");
    let _ = Watch::start(&[]);
    let doctor = || Outcome::from(unprivileged(&["doctor"]).run());
    assert_eq!(doctor().code, 0);
    fs::set_permissions(
        format!("{STATE}/history-v1/unseen"),
        fs::Permissions::from_mode(0o500),
    )
    .unwrap();
    let outcome = doctor();
    assert!(
        outcome.code == 1 && outcome.out.contains("FAULT  history"),
        "{outcome:?}"
    );
}

#[sandboxed]
fn a_failed_install_leaves_nothing_behind_and_works_once_there_is_room() {
    let disk = SmallDisk::at("/tmp/home/.claude/skills");
    disk.fill();
    assert_eq!(trueidle(&["hooks", "install"]).code, 1);
    disk.make_room();
    assert_eq!(fs::read_dir("/tmp/home/.claude/skills").unwrap().count(), 0);
    assert!(succeeds(&["hooks", "install"]).starts_with("Installed"));
}

#[sandboxed]
fn a_push_that_fails_is_tried_until_it_gets_through_and_then_by_no_other_engine() {
    let push = json!(["sh", "-c", "test -e /tmp/online && cat >> /tmp/pushed"]);
    succeeds(&["settings", "notifications.command", &push.to_string()]);
    let watches = [(); 2].map(|()| Watch::start(&["--notify"]));
    let mut agent = StandIn::start("shop");
    agent.reply("Deployed.");
    until("the problem", || {
        problems(&watches[0].latest()).contains("tried again")
    });
    fs::write("/tmp/online", "").unwrap();
    until("the problem to go", || {
        problems(&watches[0].latest()) == "[]"
    });
    for watch in &watches {
        watch.settle();
    }
    assert_eq!(
        fs::read_to_string("/tmp/pushed")
            .unwrap()
            .matches("Deployed.")
            .count(),
        1
    );
}

#[sandboxed]
fn a_push_that_still_waits_when_its_engine_exits_is_sent_by_the_next() {
    let push = json!(["sh", "-c", "test -e /tmp/online && cat >> /tmp/pushed"]);
    succeeds(&["settings", "notifications.command", &push.to_string()]);
    let watch = Watch::start(&["--notify"]);
    let mut agent = StandIn::start("shop");
    agent.reply("Deployed.");
    until("the problem", || {
        problems(&watch.latest()).contains("tried again")
    });
    drop(watch);
    fs::write("/tmp/online", "").unwrap();
    for _ in 0..2 {
        let watch = Watch::start(&["--notify"]);
        until("the push", || Path::new("/tmp/pushed").exists());
        watch.settle();
    }
    let pushed = fs::read_to_string("/tmp/pushed").unwrap();
    assert_eq!(pushed.matches("Deployed.").count(), 1);
}

#[sandboxed]
fn the_reply_in_a_push_that_waits_goes_with_the_history() {
    succeeds(&["settings", "notifications.command", r#"["false"]"#]);
    let is_kept = || {
        let found = Command::new("grep").args(["-rq", "Deployed.", STATE]).run();
        found.status.success()
    };
    let mut agent = StandIn::start("shop");
    let mut fail_to_push = || {
        let watch = Watch::start(&["--notify"]);
        watch.settle();
        agent.reply("Deployed.");
        until("the push to wait", || {
            let waiting = Command::new("grep")
                .args(["-rq", &agent.session, &format!("{STATE}/unsent-alerts")])
                .run();
            waiting.status.success()
        });
    };
    fail_to_push();
    assert!(is_kept());
    succeeds(&["history", "--clear"]);
    assert!(!is_kept());

    fs::remove_dir_all(format!("{STATE}/unsent-alerts")).unwrap();
    succeeds(&["settings", "history.days", "0"]);
    fail_to_push();
    assert!(!is_kept());
}

#[sandboxed]
fn what_the_plugin_reports_is_journaled_once_that_is_possible_again() {
    // This test stands in for the agent that starts the helper.
    let agent = std::process::id();
    let key = SessionKey::from(SystemTable.find(agent).unwrap().unwrap().id);
    let files = ["/tmp/run/trueidle", "/tmp/home/.local/state/trueidle"]
        .map(|folder| format!("{folder}/journal-v1/{key}.jsonl"));
    let mut helper = command(&["helper", &agent.to_string()])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    until("the helper", || {
        Path::new(&files[0]).with_extension("helper").exists()
    });
    for file in &files {
        fs::create_dir_all(file).unwrap();
    }
    writeln!(helper.stdin.as_mut().unwrap(), r#"{{"ended": ["cron1"]}}"#).unwrap();
    let has =
        |path: &str, text: &str| fs::read_to_string(path).is_ok_and(|read| read.contains(text));
    until("the failure", || {
        has(
            "/tmp/home/.local/state/trueidle/trueidle.log",
            "Cannot write the journal of session",
        )
    });
    for file in &files {
        fs::remove_dir(file).unwrap();
    }
    until("the second try", || {
        files.iter().any(|file| has(file, "cron1"))
    });
    drop(helper.stdin.take());
    assert!(helper.await_exit().success());
}
