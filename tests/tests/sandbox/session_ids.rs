//! Which session an id means.

use trueidle_tests::cli::{status, succeeds, trueidle};
use trueidle_tests::sandbox::is_running;
use trueidle_tests::sandboxed;
use trueidle_tests::stand_in::StandIn;

fn resume(earlier: &StandIn) -> StandIn {
    let mut agent = StandIn::start("shop");
    agent.session = earlier.session.clone();
    agent.transcript = earlier.transcript.clone();
    agent.entry["sessionId"] = agent.session.clone().into();
    agent.set_status("idle");
    agent
}

#[sandboxed]
fn an_id_means_the_resumed_session_and_a_key_the_crashed_one() {
    let mut crashed = StandIn::start("shop");
    let orphan = crashed.run_shell("b1", "Orphan", "sleep 600");
    crashed.process.kill().unwrap();
    crashed.process.wait().unwrap();
    let key = status()["sessions"][0]["key"].as_str().unwrap().to_owned();
    let mut resumed = resume(&crashed);
    let build = resumed.run_shell("b2", "Build", "sleep 601");

    succeeds(&["stop", "--all", &resumed.session[..8]]);
    assert_eq!([orphan, build].map(is_running), [true, false]);
    succeeds(&["stop", "--all", &key]);
    assert!(!is_running(orphan) && is_running(resumed.process.id()));
}

#[sandboxed]
fn an_id_that_two_live_sessions_share_means_neither() {
    let one = StandIn::start("shop");
    let other = resume(&one);
    assert_eq!(trueidle(&["reset", "--yes", &one.session]).code, 2);
    assert!(is_running(one.process.id()) && is_running(other.process.id()));
}
