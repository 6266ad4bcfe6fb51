//! What a Stop or a Reset must spare, and what it must not miss.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::json;
use trueidle_engine::{Observer, Places, Stop, now};
use trueidle_lifecycle::TaskRef;
use trueidle_tests::cli::{Watch, descriptions, status, succeeds, tasks};
use trueidle_tests::daemons::{row, running, with_daemons};
use trueidle_tests::sandbox::{self, count_running, is_running};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{eventually, sandboxed, until};

#[sandboxed]
fn a_daemon_that_a_shell_started_survives_stop_and_reset_and_goes_by_its_own_stop() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", &with_daemons(90));
    agent.run_shell("b2", "Test", &with_daemons(91));
    until("all", || [running(90), running(91)] == [[1; 4]; 2]);
    succeeds(&["stop", "b1"]);
    assert_eq!(running(90), [1, 1, 0, 0]);
    succeeds(&[
        "stop",
        row(&status(), "sleep 901").unwrap()["id"].as_str().unwrap(),
    ]);
    assert_eq!(running(90), [0, 1, 0, 0]);
    succeeds(&["reset", "--yes", &agent.session]);
    assert_eq!([running(90), running(91)], [[0, 1, 0, 0], [1, 1, 0, 0]]);
}

#[sandboxed]
fn a_leftover_is_judged_again_at_the_click() {
    let mut agent = StandIn::start("shop");
    let server = "until test -e /tmp/go; do sleep 0.1; done; sleep 901; true";
    let leader = agent.run_shell(
        "b1",
        "Serve",
        &format!("setsid -f sh -c '{server}' >/dev/null 2>&1"),
    );
    until("its end", || !is_running(leader));
    let id = eventually("the leftover", || row(&status(), "sh -c"))["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
    let leftover = TaskRef {
        session: observer.snapshot(now()).sessions[0].key.clone(),
        task: id.into(),
    };
    assert!(Stop::plan(&observer.sessions, &leftover).is_ok());

    // The process that it now starts is an agent.
    fs::write("/tmp/go", "").unwrap();
    let pid = eventually("its child", || sandbox::pids_running("sleep 901").pop());
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let mut entry = agent.entry.clone();
    entry["pid"] = json!(pid);
    entry["procStart"] = json!(stat.split(' ').nth(21));
    entry["sessionId"] = json!("inner");
    let path = agent.entry_path.with_file_name(format!("{pid}.json"));
    fs::write(&path, entry.to_string()).unwrap();
    observer.path_changed(&path, now());
    let refusal = Stop::plan(&observer.sessions, &leftover)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("agent"), "{refusal}");
    observer.advance(now());
    assert_eq!(
        row(&json!(observer.snapshot(now())), "sh -c").unwrap()["why_not_stoppable"],
        refusal
    );
}

#[sandboxed]
fn an_orphan_is_listed_after_a_late_start_though_others_write_its_output() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Wrapped", &with_daemons(90));
    agent.run_shell("b2", "Replaced", "setsid sleep 913 & exec sleep 914");
    until("all", || {
        [running(90), running(91)] == [[1; 4], [0, 0, 1, 1]]
    });
    sandbox::signal(agent.process.id(), Signal::KILL);
    agent.process.await_exit();
    succeeds(&["stop", "b1"]);
    succeeds(&["stop", "b2"]);
    assert_eq!([running(90), running(91)], [[1, 1, 0, 0], [0; 4]]);
}

#[sandboxed]
fn what_survives_an_interrupted_stop_is_listed_by_a_running_watch() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Stubborn", "(trap '' TERM; exec sleep 901) & wait");
    until("the row", || {
        count_running("sleep 901") == 1 && descriptions(&watch.latest()) == ["Stubborn"]
    });
    let mut stop = trueidle_tests::cli::command(&["stop", "b1"])
        .spawn()
        .unwrap();
    until("the leader's end", || !is_running(leader));
    sandbox::kill(&mut stop);
    until("the survivor's row", || {
        tasks(&watch.latest())
            .iter()
            .any(|task| task["leftover"] == true)
    });
}

#[sandboxed]
fn a_task_that_could_not_be_probed_for_lack_of_descriptors_gets_its_stop_later() {
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
    agent.run_shell("b1", "Build", "sleep 901");
    observer.rescan(now());
    let limit = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(0),
            ..limit
        },
    )
    .unwrap();
    observer.advance(now());
    setrlimit(Resource::Nofile, limit).unwrap();
    let is_stoppable =
        |observer: &Observer| observer.snapshot(now()).sessions[0].tasks[0].stoppable;
    assert!(!is_stoppable(&observer));
    observer.advance(now() + Duration::from_secs(3));
    assert!(is_stoppable(&observer));
}

#[sandboxed]
fn the_resume_command_holds_nothing_that_steers_a_terminal() {
    let agent = StandIn::start("a\u{202e}b\u{1b}c");
    assert!(succeeds(&["reset", "--yes", &agent.session]).contains("cd '/tmp/home/a?b?c' && "));
}
