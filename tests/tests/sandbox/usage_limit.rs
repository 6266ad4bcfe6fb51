//! At a usage limit, Claude Code can wait and then continue by itself. The rows are those of
//! 2.1.358.

use std::time::Duration;

use serde_json::json;
use trueidle_engine::now;
use trueidle_tests::cli::{Watch, await_state, tasks};
use trueidle_tests::sandboxed;
use trueidle_tests::stand_in::StandIn;

fn announce(agent: &StandIn, text: &str) {
    agent.append(json!({"type": "system", "subtype": "informational", "content": text}));
}

fn reach_the_limit(agent: &mut StandIn) {
    agent.begin_turn();
    agent.append(json!({
        "type": "assistant", "isApiErrorMessage": true, "quotaLimits": {"resetsAt": now().as_millis() / 1000 + 3600},
        "message": {"content": "You've hit your limit"},
    }));
    announce(
        agent,
        "Usage limit reached · set to continue automatically at 10:16am",
    );
}

fn waiting_at_the_limit() -> (Watch, StandIn) {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    reach_the_limit(&mut agent);
    agent.set_status("idle");
    let row = &tasks(&await_state("scheduled"))[0];
    assert!(
        row["description"] == "Continue after the usage limit" && row["next_fire_at"].is_string()
    );
    watch.assert_alerts(&[]);
    (watch, agent)
}

#[sandboxed]
fn the_wait_is_a_schedule_and_the_one_alert_comes_after_it() {
    let (watch, mut agent) = waiting_at_the_limit();
    agent.set_status("busy");
    announce(&agent, "Usage limit reset · Continuing automatically");
    agent.append(json!({"type": "user", "isMeta": true, "origin": {"kind": "auto-continuation"}, "message": {"content": "Continue"}}));
    agent.end_turn("Finished.", "idle");
    watch.assert_alerts(&["done"]);
    assert!(tasks(&await_state("idle")).is_empty());
}

#[sandboxed]
fn cancelling_the_wait_alerts_nothing() {
    let (watch, agent) = waiting_at_the_limit();
    announce(
        &agent,
        "Automatic continue cancelled · /rate-limit-options to wait again",
    );
    assert!(tasks(&await_state("idle")).is_empty());
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_late_start_believes_a_cancellation_that_came_long_after_the_rest() {
    let mut agent = StandIn::start("shop");
    agent.lag = Duration::from_secs(60);
    reach_the_limit(&mut agent);
    for (field, seconds_ago) in [
        ("startedAt", 90),
        ("promptedAt", 60),
        ("statusUpdatedAt", 50),
    ] {
        agent.entry[field] = (now() - Duration::from_secs(seconds_ago))
            .as_millis()
            .into();
    }
    agent.entry["status"] = "idle".into();
    std::fs::write(&agent.entry_path, agent.entry.to_string()).unwrap();
    await_state("scheduled");
    agent.lag = Duration::ZERO;
    agent.append(json!({"uuid": "1", "type": "system", "subtype": "informational", "content": "Automatic continue cancelled"}));
    assert!(tasks(&await_state("idle")).is_empty());
}
