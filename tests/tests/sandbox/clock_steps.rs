//! The clock is set while an agent runs.

use std::time::Duration;

use serde_json::json;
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

#[sandboxed]
fn a_step_back_gives_a_session_no_work_of_the_process_before_it() {
    let mut agent = StandIn::start("shop");
    let ahead = |seconds| now() + Duration::from_secs(seconds);
    let call = json!({"type": "tool_use", "id": "t1", "name": "Agent", "input": {"description": "Review"}});
    let result = json!({"type": "tool_result", "tool_use_id": "t1"});
    let launch = json!({"status": "async_launched", "agentId": "a1"});
    for mut row in [
        json!({"type": "assistant", "message": {"content": [call]}}),
        json!({"type": "user", "message": {"content": [result]}, "toolUseResult": launch}),
    ] {
        row["timestamp"] = ahead(3000).to_string().into();
        agent.append_bytes(format!("{row}\n").as_bytes());
    }
    agent.entry["startedAt"] = ahead(3600).as_millis().into();
    agent.entry["status"] = "busy".into();
    agent.entry["statusUpdatedAt"] = ahead(3610).as_millis().into();
    std::fs::write(&agent.entry_path, agent.entry.to_string()).unwrap();
    assert_eq!(status()["sessions"][0]["tasks"], json!([]));

    agent.reply("Written since the step.");
    assert_eq!(
        status()["sessions"][0]["last_reply"],
        "Written since the step."
    );
    agent.begin_turn();
    assert_eq!(status()["sessions"][0]["tasks"], json!([]));
}

#[sandboxed]
fn a_foreground_command_that_seems_older_than_its_turn_gets_no_row() {
    let mut agent = StandIn::start("shop");
    agent.start_process("b1", "sleep 900");
    // A process this young might be one whose record is still to come.
    std::thread::sleep(Duration::from_secs(3));
    agent.begin_turn();
    let input = json!({"command": "sleep 900"});
    let call = json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": input});
    agent.append(json!({"type": "assistant", "message": {"content": [call]}}));
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!(status()["sessions"][0]["tasks"], json!([]));
}
