//! A late start beside a conversation that two processes have had open.

use serde_json::json;
use trueidle_engine::now;
use trueidle_tests::cli::status;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandbox, sandboxed};

/// The reply's id is its text. The turn follows the row with the id `after`.
fn take_a_turn(agent: &mut StandIn, after: Option<&str>, reply: &str) {
    agent.entry["promptedAt"] = now().as_millis().into();
    let prompt = format!("before {reply}");
    agent.append(json!({
        "type": "user", "uuid": prompt, "parentUuid": after, "origin": {"kind": "human"},
        "message": {"content": "Go ahead"},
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
    std::thread::sleep(std::time::Duration::from_millis(300));
    let mut other = StandIn::start("shop");
    other.entry["sessionId"] = survivor.session.clone().into();
    other.transcript.clone_from(&survivor.transcript);
    take_a_turn(&mut other, Some("Mine."), "Theirs.");
    sandbox::kill(&mut other.process);
    assert_eq!(status()["sessions"][0]["last_reply"], "Mine.");
}
