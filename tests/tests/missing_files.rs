//! A live agent whose files are not there.

use std::fs;
use std::path::Path;

use trueidle_tests::cli::{Watch, descriptions, problems, status};
use trueidle_tests::sandbox::{self, PLAIN};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;

#[test]
fn an_agent_whose_registry_entry_is_deleted_has_not_exited() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        let leader = agent.run_shell("b1", "Build", "exec sleep 900");
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
        fs::remove_file(&agent.entry_path).unwrap();
        // Its statuses now go nowhere.
        agent.entry_path = "/tmp/home/elsewhere.json".into();
        sandbox::signal(leader, rustix::process::Signal::KILL);
        agent.wake_for("b1");
        agent.end_turn("Built.", "idle");
        watch.assert_alerts(&["done"]);
    });
}

#[test]
fn a_session_that_works_without_a_transcript_says_so_until_it_has_one() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        agent.set_status("busy");
        until("the problem", || problems(&watch.latest()).contains("saves no transcript"));
        assert!(problems(&status()).contains("saves no transcript"));
        agent.begin_turn();
        until("it to clear", || problems(&watch.latest()) == "[]");
    });
}

#[test]
fn an_agent_in_a_container_has_exited_only_when_its_shells_have_ended_too() {
    sandbox::run(PLAIN, || {
        let watch = Watch::start(&[]);
        // Its first entry must not be read.
        let mut agent = StandIn::start_in("/tmp/home/unwatched", "shop");
        agent.entry["pidDomain"] = "linux:a container".into();
        agent.set_status("idle");
        fs::rename("/tmp/home/unwatched", "/tmp/home/.claude").unwrap();
        for path in [&mut agent.entry_path, &mut agent.transcript] {
            *path = Path::new("/tmp/home/.claude").join(path.strip_prefix("/tmp/home/unwatched").unwrap());
        }
        until("the session", || watch.latest()["sessions"][0]["state"] == "idle");
        agent.entry["entrypoint"] = "sdk-ts".into();
        agent.run_shell("b1", "Build", "exec sleep 900");
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
        fs::remove_file(&agent.entry_path).unwrap();
        agent.entry_path = "/tmp/home/elsewhere.json".into();
        watch.assert_alerts(&[]);
        assert_eq!(descriptions(&watch.latest()), ["Build"]);
        agent.wake_for("b1");
        agent.end_turn("Built.", "idle");
        watch.assert_alerts(&["done"]);
    });
}
