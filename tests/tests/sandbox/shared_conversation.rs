//! A late start beside a conversation that two processes have had open.

use std::time::Duration;

use serde_json::json;
use trueidle_engine::now;
use trueidle_tests::cli::status;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandbox, sandboxed};

/// The reply's id is its text. The turn follows the row with the id `after`.
fn take_a_turn(agent: &mut StandIn, after: Option<&str>, reply: &str) {
    agent.entry["promptedAt"] = (now() - agent.lag).as_millis().into();
    let prompt = format!("before {reply}");
    agent.append(json!({
        "type": "user", "uuid": prompt, "parentUuid": after, "origin": {"kind": "human"},
        "turnOrigin": "human", "message": {"content": "Go ahead"},
    }));
    agent.append(json!({
        "type": "assistant", "uuid": reply, "parentUuid": prompt,
        "message": {"content": reply, "stop_reason": "end_turn"},
    }));
    agent.set_status("idle");
}

#[sandboxed]
fn the_last_turn_of_a_process_that_was_killed_is_not_the_survivors() {
    let mut survivor = StandIn::start("shop");
    take_a_turn(&mut survivor, None, "Mine.");
    // One prompt's time in an entry must not fit the other prompt too.
    std::thread::sleep(Duration::from_millis(300));
    let mut other = StandIn::start("shop");
    other.entry["sessionId"] = survivor.session.clone().into();
    other.transcript.clone_from(&survivor.transcript);
    take_a_turn(&mut other, Some("Mine."), "Theirs.");
    sandbox::kill(&mut other.process);
    assert_eq!(status()["sessions"][0]["last_reply"], "Mine.");
}

#[sandboxed]
fn nor_is_the_turn_of_one_that_left_before_a_third_came() {
    let mut first = StandIn::start("shop");
    first.entry["startedAt"] = 0.into();
    first.lag = Duration::from_secs(20);
    take_a_turn(&mut first, None, "Mine.");
    let join = |lag: u64, after: &str, reply: &str| {
        let mut other = StandIn::start("shop");
        other.lag = Duration::from_secs(lag);
        other.entry["sessionId"] = first.session.clone().into();
        other.transcript.clone_from(&first.transcript);
        take_a_turn(&mut other, Some(after), reply);
        other
    };
    let mut second = join(10, "Mine.", "The second's.");
    std::fs::remove_file(&second.entry_path).unwrap();
    sandbox::kill(&mut second.process);
    let _third = join(0, "The second's.", "The third's.");
    assert_eq!(status()["sessions"][0]["last_reply"], "Mine.");
}
