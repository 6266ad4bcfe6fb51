//! A live agent whose files are not there.

use std::fs;
use std::path::Path;

use serde_json::json;
use trueidle_lifecycle::Time;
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

#[test]
fn a_transcript_that_another_process_left_at_the_moment_of_a_clear_gives_no_rows() {
    sandbox::run(PLAIN, || {
        let (other, mut agent) = (StandIn::start("shop"), StandIn::start("shop"));
        let call =
            json!({"type": "tool_use", "id": "t1", "name": "Workflow", "input": {"description": "Survey"}});
        other.append(
            json!({"type": "assistant", "session_id": other.session, "message": {"content": [call]}}),
        );
        other.append(json!({
            "type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t1"}]},
            "toolUseResult": {"status": "async_launched", "taskId": "w1", "taskType": "local_workflow"},
        }));
        other.append_bytes(b"{\"type\":\"cost-state\"}\n");
        let left_at = Time::from(other.transcript.metadata().unwrap().modified().unwrap());
        drop(other);
        agent.entry["startedAt"] = (left_at.as_millis() - 60_000).into();
        agent.entry["sessionSince"] = left_at.as_millis().into();
        agent.begin_turn();
        agent.append(
            json!({"type": "system", "session_id": "its-own-earlier-one", "sessionId": agent.session}),
        );
        assert_eq!(descriptions(&status()), [""; 0]);
    });
}
