//! Faults in files and in the watcher. None may give a crash, a false `done` or a stuck row.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use trueidle_lifecycle::Time;
use trueidle_tests::cli::{
    Watch, command, descriptions, problems, status, tasks, trueidle, unprivileged,
};
use trueidle_tests::sandbox::{self, count_running, output_of, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

/// A whole turn, which must alert once more than has been alerted so far.
fn assert_still_works(watch: &Watch, agent: &mut StandIn) {
    let rests = watch.alert_kinds().len() + 1;
    agent.begin_turn();
    agent.end_turn("Done.", "idle");
    watch.assert_alerts(&vec!["done"; rests]);
}

/// Every claim that no alert came rests on this.
#[sandboxed]
fn a_watch_has_settled_only_once_the_slowest_rest_has_alerted() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    // No row marks the end of this turn.
    agent.append(
        json!({"type": "assistant", "message": {"content": "Done.", "stop_reason": "end_turn"}}),
    );
    agent.set_status("idle");
    watch.settle();
    assert_eq!(watch.alert_kinds(), ["done"]);
    assert_eq!(watch.latest()["sessions"].as_array().unwrap().len(), 1);
}

#[sandboxed]
fn bad_lines_are_skipped_and_counted_and_what_follows_is_read() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let nested = format!(
        "{{\"type\":\"user\",\"message\":{{\"content\":{}",
        "[".repeat(100_000)
    );
    let giant = format!(
        "{{\"type\":\"user\",\"message\":{{\"content\":\"{}\"}}}}",
        "x".repeat(50 << 20)
    );
    for line in [
        &b"{\"type\":\"user\",\xff\xfe"[..],
        nested.as_bytes(),
        giant.as_bytes(),
        b"{\"type\":\"from-the-future\"}",
    ] {
        agent.append_bytes(&[line, b"\n"].concat());
    }
    agent.run_shell("b1", "Build", "sleep 900");
    agent.append_bytes(b"{\"type\":\"system\",\"subt");
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
    assert!(
        problems(&watch.latest()).contains("Skipped 3 ")
            && problems(&status()).contains("Skipped 3 ")
    );
    assert_eq!(descriptions(&status()), ["Build"]);
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_transcript_that_is_cut_replaced_or_deleted_keeps_its_rows_and_repeats_no_alert() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    assert_still_works(&watch, &mut agent);
    fs::copy(&agent.transcript, "/tmp/home/copy").unwrap();
    fs::rename("/tmp/home/copy", &agent.transcript).unwrap();
    watch.assert_alerts(&["done"]);

    let leader = agent.run_shell("b1", "Build", "exec sleep 900");
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
    fs::write(&agent.transcript, "").unwrap();
    fs::remove_dir_all("/tmp/home/.claude/projects").unwrap();
    watch.assert_alerts(&["done"]);
    assert_eq!(descriptions(&watch.latest()), ["Build"]);
    sandbox::signal(leader, Signal::KILL);
    until("the row to go", || tasks(&watch.latest()).is_empty());
    fs::create_dir_all(agent.transcript.parent().unwrap()).unwrap();
    assert_still_works(&watch, &mut agent);
}

#[sandboxed]
fn a_fifo_a_link_loop_or_a_torn_file_in_the_registry_is_named_and_blocks_nothing() {
    let mut agent = StandIn::start("shop");
    let blocked = StandIn::start("api");
    output_of(&[
        "mkfifo",
        "/tmp/home/.claude/sessions/7001.json",
        blocked.transcript.to_str().unwrap(),
    ]);
    output_of(&["mkfifo", "/tmp/home/.claude/sessions/7002.secret.key"]);
    symlink("7003.json", "/tmp/home/.claude/sessions/7003.json").unwrap();
    let watch = Watch::start(&[]);
    let named = problems(&watch.latest());
    assert!(
        ["7001.json", "7003.json", &blocked.session]
            .iter()
            .all(|name| named.contains(name))
            && !named.contains(".key"),
        "{named}"
    );

    agent.run_shell("b1", "Build", "sleep 900");
    fs::write(&agent.entry_path, "{\"pid\":").unwrap();
    watch.assert_alerts(&[]);
    assert_eq!(descriptions(&watch.latest()), ["Build"]);
}

#[sandboxed]
fn a_newer_agents_rows_fields_and_statuses_are_counted_and_never_idle() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    for _ in 0..2 {
        agent.append(json!({"type": "musing"}));
    }
    agent.entry["mood"] = "calm".into();
    agent.end_turn("Done.", "pondering");
    let counts = json!({"transcript row \"musing\"": 2, "registry field \"mood\"": 1, "status \"pondering\"": 1});
    assert_eq!(status()["unrecognised"], counts);
    watch.assert_alerts(&[]);
    assert!(
        watch.latest()["sessions"][0]["state"] == "unknown"
            && problems(&watch.latest()).contains("does not know")
    );
}

#[sandboxed]
fn an_output_path_that_is_not_the_tasks_own_file_is_not_read() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    fs::write("/tmp/home/secret", "hunter2").unwrap();
    fs::remove_file(agent.output_of("b1")).unwrap();
    symlink("/tmp/home/secret", agent.output_of("b1")).unwrap();
    let outcome = trueidle(&["output", "b1"]);
    assert!(
        outcome.code == 1 && outcome.out.is_empty() && outcome.err.contains("not this task's"),
        "{outcome:?}"
    );
}

#[sandboxed]
fn a_root_with_no_registry_lists_its_live_transcript_and_stops_nothing() {
    let mut agent = StandIn::start("shop");
    fs::remove_dir_all("/tmp/home/.claude/sessions").unwrap();
    agent.entry_path = "/tmp/home/nowhere".into();
    let watch = Watch::start(&[]);
    let started = trueidle_engine::now();
    // A file is dated by a clock that runs a little behind.
    until("a write to count as later than the start", || {
        fs::write("/tmp/clock", "tick").unwrap();
        Time::from(fs::metadata("/tmp/clock").unwrap().modified().unwrap()) > started
    });
    agent.append(json!({"type": "user", "cwd": "/tmp/home/shop", "message": {"content": "Go"}}));
    agent.run_shell("b1", "Build", "sleep 900");
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
    assert_eq!(
        (trueidle(&["stop", "b1"]).code, count_running("sleep 900")),
        (1, 1)
    );
    agent.wake_for("b1");
    agent.end_turn("Done.", "idle");
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn an_overflowing_event_queue_loses_nothing() {
    let mut agent = StandIn::start("shop");
    let watch = Watch::start(&[]);
    sandbox::signal(watch.child.id(), Signal::STOP);
    let room: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    for number in 0..room.min(200_000) {
        fs::write(
            format!("/tmp/home/.claude/sessions/noise{}", number % 2),
            "x",
        )
        .unwrap()
    }
    agent.run_shell("b1", "Build", "sleep 900");
    sandbox::signal(watch.child.id(), Signal::CONT);
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
}

#[sandboxed]
fn at_the_watch_limit_it_polls_and_says_so() {
    let mut agent = StandIn::start("shop");
    let watch = Watch::at_the_watch_limit();
    assert!(problems(&watch.latest()).contains("Checking every second"));
    assert_still_works(&watch, &mut agent);
}

#[sandboxed(needs(&["strace"]))]
fn on_a_file_system_that_sends_no_events_it_polls_and_says_so() {
    let mut agent = StandIn::start("shop");
    // Every folder is made to read as NFS, where no watch is set.
    let mut tracer = Command::new("strace");
    tracer.args([
        "-o",
        "/dev/null",
        "-e",
        "inject=statfs:poke_exit=@arg2=6969000000000000",
    ]);
    let watch = Watch::of(tracer.arg(program("trueidle")).args(["watch", "--json"]));
    assert!(problems(&watch.latest()).contains("may not report changes"));
    assert_still_works(&watch, &mut agent);
}

#[sandboxed]
fn an_unreadable_folder_is_named_and_read_once_it_can_be() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    let transcripts = agent.transcript.parent().unwrap();
    for folder in [agent.entry_path.parent().unwrap(), transcripts] {
        fs::set_permissions(folder, PermissionsExt::from_mode(0o000)).unwrap();
        let watch = Watch::of(&mut unprivileged(&["watch", "--json"]));
        assert!(
            problems(&watch.latest()).contains("Permission denied"),
            "{folder:?}"
        );
        let listing = unprivileged(&["status"]).run();
        assert!(
            String::from_utf8_lossy(&listing.stderr).contains("Permission denied"),
            "{folder:?}"
        );
        fs::set_permissions(folder, PermissionsExt::from_mode(0o700)).unwrap();
        until("the row", || {
            descriptions(&watch.latest()) == ["Build"] && problems(&watch.latest()) == "[]"
        });
        watch.assert_alerts(&[]);
    }
}

#[sandboxed]
fn the_agents_own_idle_notice_changes_nothing_and_a_cron_runs_on_local_time() {
    let mut agent = StandIn::start("shop");
    let watch = Watch::of(command(&["watch", "--json"]).env("TZ", "<+0530>-5:30"));
    let hook = |input: serde_json::Value| {
        fs::write("/tmp/input", input.to_string()).unwrap();
        let mut hook = command(&["hook"]);
        hook.env("CLAUDE_PID", agent.process.id().to_string())
            .stdin(fs::File::open("/tmp/input").unwrap());
        assert!(hook.run().status.success());
    };
    let cron = json!({"id": "c1", "schedule": "0 3 * * *", "recurring": true, "prompt": "Check"});
    hook(json!({"hook_event_name": "Stop", "session_crons": [cron]}));
    hook(json!({"hook_event_name": "Notification", "notification_type": "idle_prompt"}));
    agent.begin_turn();
    agent.end_turn("Set.", "idle");
    watch.assert_alerts(&[]);
    assert!(
        tasks(&watch.latest())[0]["next_fire_at"]
            .as_str()
            .unwrap()
            .ends_with("T21:30:00.000Z")
    );
}
