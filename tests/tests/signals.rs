//! What a Stop or a Reset must spare, and what it must not miss.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_engine::{Observer, Places, now};
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{Watch, await_state, descriptions, status, succeeds, task_id, tasks, trueidle};
use trueidle_tests::codex::{Codex, UNSANDBOXED, terminals};
use trueidle_tests::model::monitor;
use trueidle_tests::sandbox::{self, PLAIN, count_running, is_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{eventually, until};

/// One daemon keeps the task's output open, and one does not. The third `sleep` only has a session of its own.
fn with_daemons(tens: u32) -> String {
    format!(
        "setsid -f sleep {tens}1; setsid -f sleep {tens}2 >/dev/null 2>&1; setsid sleep {tens}3 & sleep {tens}4; true"
    )
}

fn running(tens: u32) -> [usize; 4] {
    [1, 2, 3, 4].map(|unit| count_running(&format!("sleep {tens}{unit}")))
}

fn row(snapshot: &Value, text: &str) -> Option<Value> {
    tasks(snapshot).into_iter().find(|task| task["command"].as_str().is_some_and(|it| it.contains(text)))
}

#[test]
fn a_daemon_that_a_shell_started_survives_stop_and_reset_and_goes_by_its_own_stop() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Build", &with_daemons(90));
        agent.run_shell("b2", "Test", &with_daemons(91));
        until("all", || [running(90), running(91)] == [[1; 4]; 2]);
        succeeds(&["stop", "b1"]);
        assert_eq!(running(90), [1, 1, 0, 0]);
        succeeds(&["stop", row(&status(), "sleep 901").unwrap()["id"].as_str().unwrap()]);
        assert_eq!(running(90), [0, 1, 0, 0]);
        succeeds(&["reset", "--yes", &agent.session]);
        assert_eq!([running(90), running(91)], [[0, 1, 0, 0], [1, 1, 0, 0]]);
    });
}

#[test]
fn a_daemon_that_a_codex_terminal_started_survives_stop_and_reset() {
    sandbox::run(PLAIN, || {
        let work = terminals(&[json!(with_daemons(90)), json!(with_daemons(91))]);
        let codex = Codex::prepare(UNSANDBOXED, vec![("Build it", vec![work])]);
        let _pane = codex.open(&[], "Build it");
        let snapshot = await_state("background");
        until("all", || [running(90), running(91)] == [[1; 4]; 2]);
        succeeds(&["stop", row(&snapshot, "sleep 904").unwrap()["id"].as_str().unwrap()]);
        assert_eq!(running(90), [1, 1, 0, 0]);
        succeeds(&["reset", "--yes", snapshot["sessions"][0]["id"].as_str().unwrap()]);
        assert_eq!([running(90), running(91)], [[1, 1, 0, 0]; 2]);
    });
}

#[test]
fn a_leftover_that_holds_a_terminal_has_no_stop() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let leader = agent.run_shell("b1", "Serve", "tmux -f /dev/null new -d -s dev 'sleep 901'");
        until("its end", || !is_running(leader) && count_running("sleep 901") == 1);
        output_of(&["tmux", "new", "-d", "-s", "mine", "sleep 902"]);
        let server = row(&status(), "tmux").unwrap();
        assert!(server["why_not_stoppable"].as_str().is_some_and(|why| why.contains("terminal")), "{server}");
        assert_eq!(trueidle(&["stop", server["id"].as_str().unwrap()]).code, 1);
        assert_eq!(count_running("sleep 902"), 1);
    });
}

#[test]
fn a_leftover_is_judged_again_at_the_click() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let server = "until test -e /tmp/go; do sleep 0.1; done; sleep 901; true";
        let leader = agent.run_shell("b1", "Serve", &format!("setsid -f sh -c '{server}' >/dev/null 2>&1"));
        until("its end", || !is_running(leader));
        let id = eventually("the leftover", || row(&status(), "sh -c"))["id"].as_str().unwrap().to_owned();
        let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
        assert!(observer.plan_stop(&id).is_ok());

        // The process that it now starts is an agent.
        fs::write("/tmp/go", "").unwrap();
        let pid = eventually("its child", || sandbox::pids_running("sleep 901").pop());
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let mut entry = agent.entry.clone();
        (entry["pid"], entry["procStart"], entry["sessionId"]) =
            (json!(pid), json!(stat.split(' ').nth(21)), json!("inner"));
        let path = agent.entry_path.with_file_name(format!("{pid}.json"));
        fs::write(&path, entry.to_string()).unwrap();
        observer.path_changed(&path, now());
        let refusal = observer.plan_stop(&id).unwrap_err().to_string();
        assert!(refusal.contains("agent"), "{refusal}");
        observer.advance(now());
        assert_eq!(row(&json!(observer.snapshot(now())), "sh -c").unwrap()["why_not_stoppable"], refusal);
    });
}

#[test]
fn stop_refuses_a_twin_from_one_reply_and_stop_all_ends_them_together() {
    sandbox::run(PLAIN, || {
        let (watch, twin) = (Watch::start(&[]), |name| monitor(name, "sleep 901; true"));
        let agent = Interactive::start(vec![("Go ahead", vec![twin("One"), twin("Two"), twin("Three")])]);
        until("the twins", || count_running("sleep 901") == 3 && tasks(&status()).len() == 3);
        await_state("background");
        let refusal = trueidle(&["stop", &task_id("Two")]);
        assert!(refusal.code == 1 && refusal.err.contains("Stop all"), "{refusal:?}");
        assert_eq!(count_running("sleep 901"), 3);
        assert_eq!(succeeds(&["stop", "--all", &agent.session()]), "Stopped 3 tasks.\n");
        assert_eq!((count_running("sleep 901"), is_running(agent.pid)), (0, true));
        until("the wake", || agent.model.times_told("<status>failed") > 0);
        await_state("idle");
        watch.assert_alerts(&[]);
    });
}

#[test]
fn an_orphan_is_listed_after_a_late_start_though_others_write_its_output() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Wrapped", &with_daemons(90));
        agent.run_shell("b2", "Replaced", "setsid sleep 913 & exec sleep 914");
        until("all", || [running(90), running(91)] == [[1; 4], [0, 0, 1, 1]]);
        sandbox::signal(agent.process.id(), Signal::KILL);
        agent.process.await_exit();
        succeeds(&["stop", "b1"]);
        succeeds(&["stop", "b2"]);
        assert_eq!([running(90), running(91)], [[1, 1, 0, 0], [0; 4]]);
    });
}

#[test]
fn what_survives_an_interrupted_stop_is_listed_by_a_running_watch() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        let leader = agent.run_shell("b1", "Stubborn", "(trap '' TERM; exec sleep 901) & wait");
        until("the row", || count_running("sleep 901") == 1 && descriptions(&watch.latest()) == ["Stubborn"]);
        let mut stop = trueidle_tests::cli::command(&["stop", "b1"]).spawn().unwrap();
        until("the leader's end", || !is_running(leader));
        sandbox::kill(&mut stop);
        until("the survivor's row", || tasks(&watch.latest()).iter().any(|task| task["leftover"] == true));
    });
}
