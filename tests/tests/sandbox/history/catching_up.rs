//! What finishes while no TrueIdle runs.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use trueidle_engine::now;
use trueidle_tests::catch_up::{catch_up, entries};
use trueidle_tests::cli::{Watch, column, sessions, status, succeeds, tasks, trueidle};
use trueidle_tests::sandboxed;
use trueidle_tests::stand_in::StandIn;

fn headless_run(reply: &str) -> StandIn {
    let mut run = StandIn::start_headless("batch");
    run.end_turn(reply, "idle");
    run
}

#[sandboxed]
fn each_finish_of_an_open_session_is_added_once_and_the_last_is_new() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.reply("Seen live.");
    watch.assert_alerts(&["done"]);
    drop(watch);
    agent.reply("First.");
    agent.run_shell("b1", "Build", "true");
    agent.wake_for("b1");
    agent.end_turn("It built.", "idle");
    for _ in 0..2 {
        let _beside = Watch::start(&[]);
        catch_up();
        assert_eq!(
            column(&entries(), "reply"),
            json!(["Seen live.", "First.", "It built."])
        );
        assert_eq!(column(&entries(), "unseen"), json!([false, false, true]));
        assert_eq!(
            column(&entries(), "prompt_reply"),
            json!([null, null, "Started."])
        );
    }
    assert_eq!(status()["sessions"][0]["section"], "finished");
}

#[sandboxed]
fn a_reply_behind_a_cron_that_a_resume_brought_back_is_no_finish() {
    let watch = Watch::start(&[]);
    watch.settle();
    drop(watch);
    let mut agent = StandIn::start("shop");
    let call = |id: &str, name: &str, input: Value, result: Value| {
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let answer = json!({"type": "tool_result", "tool_use_id": id});
        [
            json!({"type": "assistant", "message": {"content": [call]}}),
            json!({"type": "user", "message": {"content": [answer]}, "toolUseResult": result}),
        ]
    };
    let cron = json!({"cron": "0 3 1 6 *", "prompt": "Check"});
    for mut row in call(
        "t1",
        "CronCreate",
        cron,
        json!({"id": "c1", "humanSchedule": "Once a year", "recurring": true}),
    ) {
        row["timestamp"] = json!(now() - Duration::from_secs(60));
        agent.append_bytes(format!("{row}\n").as_bytes());
    }
    agent.reply("Behind the cron.");
    assert_eq!(column(&tasks(&status()), "id"), json!(["c1"]));
    agent.begin_turn();
    for row in call("t2", "CronDelete", json!({"id": "c1"}), json!({"id": "c1"})) {
        agent.append(row);
    }
    agent.end_turn("Deleted.", "idle");
    catch_up();
    assert_eq!(column(&entries(), "reply"), json!(["Deleted."]));
}

#[sandboxed]
fn nothing_is_added_at_the_very_first_start_nor_after_it_was_cleared() {
    let mut agent = StandIn::start("shop");
    agent.reply("Before TrueIdle.");
    drop(headless_run("Before TrueIdle."));
    catch_up();
    assert_eq!(entries(), [] as [Value; 0]);

    agent.reply("Cleared.");
    drop(headless_run("Cleared."));
    succeeds(&["history", "--clear"]);
    catch_up();
    assert_eq!(entries(), [] as [Value; 0]);
}

#[sandboxed]
fn a_file_from_before_the_last_run_is_not_read_and_goto_knows_the_run_that_is_found() {
    catch_up();
    let old = headless_run("Not read.");
    let new = headless_run("Read.");
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    File::options()
        .append(true)
        .open(&old.transcript)
        .unwrap()
        .set_modified(yesterday)
        .unwrap();
    let id = new.session.clone();
    drop((old, new));
    catch_up();
    assert_eq!(column(&entries(), "reply"), json!(["Read."]));
    assert_eq!(
        trueidle(&["goto", "batch"]).out.trim(),
        format!("cd /tmp/home/batch && claude --resume {id}")
    );
}

#[sandboxed]
fn dont_wait_outlasts_a_logout() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Server", "sleep 900");
    succeeds(&["ignore", "Server"]);
    fs::remove_dir_all("/tmp/run/trueidle").unwrap();
    assert_eq!(tasks(&status())[0]["ignored"], true);
    succeeds(&["ignore", "--undo", "Server"]);
    fs::remove_dir_all("/tmp/run/trueidle").unwrap();
    assert_eq!(tasks(&status())[0]["ignored"], false);
}

/// A round reads the clock once, and a process can start while that round is under way.
#[sandboxed]
fn a_process_that_starts_during_a_round_does_not_take_the_rows_of_an_earlier_one() {
    let mut agent = StandIn::start("shop");
    agent.lag = Duration::from_secs(60);
    agent.reply("From an earlier process.");
    agent.lag = Duration::ZERO;
    agent.entry["startedAt"] = (now() + Duration::from_secs(4)).as_millis().into();
    agent.set_status("idle");
    assert_eq!(column(sessions(&status()), "last_reply"), json!([null]));
}
