//! The clock is set while an agent runs.

use std::time::Duration;

use trueidle_engine::now;
use trueidle_tests::cli::status;
use trueidle_tests::sandboxed;
use trueidle_tests::stand_in::StandIn;

#[sandboxed]
fn a_turn_that_is_dated_before_the_last_one_is_no_straggler() {
    let mut agent = StandIn::start("shop");
    agent.entry["startedAt"] = (now() - Duration::from_secs(3600)).as_millis().into();
    agent.begin_turn();
    agent.end_turn("First.", "idle");
    agent.lag = Duration::from_secs(600);
    agent.begin_turn();
    assert_eq!(status()["sessions"][0]["turn_running"], true);
    agent.end_turn("Second.", "idle");
    assert_eq!(status()["sessions"][0]["last_reply"], "Second.");
}
