//! What finishes while no TrueIdle runs.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use trueidle_tests::agent::{PROJECT, claude, prepare};
use trueidle_tests::cli::{Watch, column, history, status, succeeds, tasks, trueidle};
use trueidle_tests::codex::{Codex, SANDBOXED};
use trueidle_tests::model::{Model, say};
use trueidle_tests::sandbox::{self, PLAIN};
use trueidle_tests::sentinel::Sentinel;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;
use trueidle_tests::waiting::RunsInTime;

const PROGRESS: &str = "/tmp/home/.local/state/trueidle/history-complete-until/here";

/// Oldest first.
fn entries() -> Vec<Value> {
    history()
        .into_iter()
        .rev()
        .filter(|entry| !Sentinel::is_name(entry["session"].as_str().unwrap()))
        .collect()
}

/// Runs an engine until it notes its progress, which it does only once it has caught up. It must not alert.
fn catch_up() {
    let (started_at, watch) = (SystemTime::now(), Watch::start(&[]));
    watch.assert_alerts(&[]);
    until("the catch-up", || fs::metadata(PROGRESS).unwrap().modified().unwrap() > started_at);
}

fn headless_run(reply: &str) -> StandIn {
    let mut run = StandIn::start_headless("batch");
    run.end_turn(reply, "idle");
    run
}

#[test]
fn each_finish_of_an_open_session_is_added_once_and_the_last_is_new() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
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
            assert_eq!(column(&entries(), "reply"), json!(["Seen live.", "First.", "It built."]));
            assert_eq!(column(&entries(), "unseen"), json!([false, false, true]));
            assert_eq!(column(&entries(), "prompt_reply"), json!([null, null, "Started."]));
        }
        assert_eq!(status()["sessions"][0]["section"], "finished");
    });
}

#[test]
fn nothing_is_added_at_the_very_first_start_nor_after_it_was_cleared() {
    sandbox::run(PLAIN, || {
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
    });
}

#[test]
fn a_file_from_before_the_last_run_is_not_read_and_goto_knows_the_run_that_is_found() {
    sandbox::run(PLAIN, || {
        catch_up();
        let (old, new) = (headless_run("Not read."), headless_run("Read."));
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        File::options().append(true).open(&old.transcript).unwrap().set_modified(yesterday).unwrap();
        let id = new.session.clone();
        drop((old, new));
        catch_up();
        assert_eq!(column(&entries(), "reply"), json!(["Read."]));
        assert_eq!(
            trueidle(&["goto", "batch"]).out.trim(),
            format!("cd /tmp/home/batch && claude --resume {id}")
        );
    });
}

#[test]
fn the_real_agents_headless_runs_are_added_once_whether_or_not_an_engine_saw_them() {
    sandbox::run(PLAIN, || {
        let rules = || vec![("Watched", vec![say("Seen.")]), ("Unwatched", vec![say("Missed.")])];
        let (variables, codex) = (prepare(&Model::start(rules())), Codex::prepare(SANDBOXED, rules()));
        let run_both = |prompt: &str| {
            let mut claude = Command::new(claude());
            claude.args(["-p", prompt]).envs(variables.clone()).current_dir(PROJECT);
            for mut command in [claude, codex.command(&["exec", "--skip-git-repo-check", prompt])] {
                assert!(command.run().status.success());
            }
        };
        let watch = Watch::start(&[]);
        run_both("Watched");
        until("their entries", || entries().len() == 2);
        drop(watch);
        run_both("Unwatched");
        catch_up();
        let entries = entries();
        assert_eq!(column(&entries, "reply"), json!(["Seen.", "Seen.", "Missed.", "Missed."]));
        assert_eq!(column(&entries, "agent"), json!(["claude-code", "codex", "claude-code", "codex"]));
        assert!(
            entries.iter().all(|entry| entry["kind"] == "done" && entry["unseen"] == true),
            "{entries:?}"
        );
    });
}

#[test]
fn dont_wait_outlasts_a_logout() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Server", "sleep 900");
        succeeds(&["ignore", "Server"]);
        fs::remove_dir_all("/tmp/run/trueidle").unwrap();
        assert_eq!(tasks(&status())[0]["ignored"], true);
        succeeds(&["ignore", "--undo", "Server"]);
        fs::remove_dir_all("/tmp/run/trueidle").unwrap();
        assert_eq!(tasks(&status())[0]["ignored"], false);
    });
}
