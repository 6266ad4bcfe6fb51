//! A machine that says too much, too little or too slowly.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use trueidle_tests::cli::{self, problems};
use trueidle_tests::machines::{ACCOUNT, Server, laptop};
use trueidle_tests::sandbox::{self, is_running};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

/// Puts a script in the place of `ssh`.
fn fake_ssh(script: &str) {
    fs::create_dir_all("/tmp/bin").unwrap();
    fs::write("/tmp/bin/ssh", format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions("/tmp/bin/ssh", fs::Permissions::from_mode(0o755)).unwrap();
}

#[sandboxed(rig(ACCOUNT))]
fn one_sessions_huge_rows_do_not_silence_the_others_and_a_long_reply_arrives_whole() {
    let _server = Server::start();
    let mut crowded = StandIn::start("api");
    let mut quiet = StandIn::start("shop");
    crowded.entry["pidDomain"] = "linux:container:pid:[1]".into();
    crowded.begin_turn();
    let long = "x".repeat(4000);
    for number in 0..600 {
        crowded.record_launch(&format!("b{number}"), &long, &long);
    }
    let watch = laptop::watch_the_box();
    let reply = format!("{}Shall I push?", "It is deployed. ".repeat(1500));
    quiet.reply(&reply);
    until("its entry", || {
        laptop::history()
            .iter()
            .any(|entry| entry["reply"] == reply.as_str())
    });
    assert_eq!(
        (cli::tasks(&watch.latest()).len(), problems(&watch.latest())),
        (600, "[]".into())
    );
}

#[sandboxed]
fn a_name_is_not_acted_on_until_a_slow_machine_has_said_whether_it_fits_there_too() {
    let trueidle = sandbox::program("trueidle");
    fake_ssh(&format!(
        "sleep 3; HOME=/tmp/box XDG_RUNTIME_DIR=/tmp/box exec {} serve",
        trueidle.display()
    ));
    cli::succeeds(&["settings", "machines", &json!(["box"]).to_string()]);
    let mut here = StandIn::start("shop");
    let mut there = StandIn::start_in("/tmp/box/.claude", "shop");
    let leader = here.run_shell("b1", "Build", "sleep 900");
    there.run_shell("b2", "Build", "sleep 901");
    let outcome = cli::trueidle(&["stop", "Build"]);
    assert!(
        outcome.code == 2 && outcome.err.contains("more than one") && is_running(leader),
        "{outcome:?}"
    );
}

#[sandboxed]
fn a_machine_that_only_beats_is_not_added() {
    fake_ssh(r#"while echo '{"trueidle":"beat","at":"2026-01-01T00:00:00Z"}'; do sleep 1; done"#);
    let outcome = cli::trueidle(&["machines", "add", "box"]);
    assert!(
        outcome.code == 1 && outcome.err.contains("not answered"),
        "{outcome:?}"
    );
}
