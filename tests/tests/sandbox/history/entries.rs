//! The history, and what has been seen of it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_engine::{History, Places, now};
use trueidle_tests::cli::{Watch, column, history, problems, status, succeeds, trueidle};
use trueidle_tests::load::past_rest;
use trueidle_tests::sandbox::{self, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};
use trueidle_view::Finished;

const FOLDER: &str = "/tmp/home/.local/state/trueidle/history-v1";
const DAY: Duration = Duration::from_secs(86_400);

fn files() -> Vec<PathBuf> {
    output_of(&["find", FOLDER, "-type", "f"])
        .lines()
        .map(PathBuf::from)
        .collect()
}

fn keep(rest: &Finished) {
    History::of(&Places::from_environment().unwrap())
        .keep(rest)
        .unwrap();
    let name = format!("{}-{}.json", rest.cause_at.as_millis(), rest.key);
    let file = ["unseen", "seen", "routine"]
        .iter()
        .find_map(|shelf| File::open(format!("{FOLDER}/{shelf}/{name}")).ok());
    file.unwrap()
        .set_modified(SystemTime::now() - now().since(rest.at))
        .unwrap();
}

#[sandboxed]
fn three_engines_keep_a_rest_once_for_the_owner_alone_although_nothing_was_shown() {
    succeeds(&["settings", "notifications.paused", "true"]);
    let watches = [(); 3].map(|()| Watch::start(&[]));
    let mut agent = StandIn::start("shop");
    agent.reply("It **works**.");
    for watch in &watches {
        until("its alert", || watch.alert_kinds().len() == 1);
    }
    let [entry] = &history()[..] else {
        panic!("{:?}", history())
    };
    let fields = [
        "kind", "session", "agent", "label", "machine", "cwd", "text", "unseen", "tasks",
    ];
    assert_eq!(
        Value::from_iter(fields.map(|name| entry.get(name).unwrap().clone())),
        json!([
            "done",
            agent.session,
            "claude-code",
            "shop",
            null,
            "/tmp/home/shop",
            "It **works**.",
            true,
            []
        ])
    );
    assert!(succeeds(&["history"]).contains("\n  It works.\n"));
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (files().iter().map(mode).collect(), mode(&FOLDER.into())),
        (vec![0o600], 0o700)
    );
    assert_eq!(watches[0].latest()["sessions"][0]["section"], "finished");

    assert_eq!(
        succeeds(&["seen", &agent.session[..8]]),
        "Marked 1 session as seen.\n"
    );
    for watch in &watches {
        until("it to be seen", || {
            watch.latest()["sessions"][0]["unseen"] == false
        });
    }
    assert_eq!(
        (
            column(&history(), "unseen"),
            trueidle(&["seen", "nobody"]).code
        ),
        (json!([false]), 2)
    );
    succeeds(&["history", "--clear"]);
    assert_eq!(files().len(), 0);
}

#[sandboxed]
fn typing_marks_it_with_no_engine_running_and_also_after_a_resume() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let mut killed = StandIn::start("api");
    agent.reply("One.");
    until("the first rest", || history().len() == 1);
    killed.begin_turn();
    until("its turn", || {
        watch.latest().to_string().contains("\"working\"")
    });
    sandbox::signal(killed.process.id(), Signal::KILL);
    until("the second", || history().len() == 2);
    drop(watch);
    // As after a reboot.
    fs::remove_dir_all("/tmp/run/trueidle").unwrap();
    assert_eq!(
        column(status()["ended"].as_array().unwrap(), "kind"),
        json!(["unfinished"])
    );
    assert!(succeeds(&["status"]).contains("api   Cut short just now"));

    agent.begin_turn();
    assert_eq!(column(&history(), "unseen"), json!([true, false]));
    let mut resumed = StandIn::start("api");
    resumed.entry["sessionId"] = killed.session.clone().into();
    resumed.transcript.clone_from(&killed.transcript);
    resumed.set_status("idle");
    assert_eq!(status()["ended"][0]["label"], "api · ended");
    resumed.begin_turn();
    assert_eq!(
        (&status()["ended"], column(&history(), "unseen")),
        (&json!([]), json!([false, false]))
    );
}

#[sandboxed]
fn the_persons_stop_is_kept_as_seen_and_a_failed_tasks_output_outlasts_its_file() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.run_shell("bserver", "Server", "sleep 900");
    agent.run_shell(
        "btests",
        "Tests",
        "seq 9999; printf '\\033[31m1 failed\\n'; exit 1",
    );
    until("its end", || {
        fs::read_to_string(agent.output_of("btests"))
            .unwrap()
            .contains("failed")
    });
    agent.wake_with("btests", "failed");
    agent.end_turn("A test fails.", "shell");
    until("its setback", || {
        watch.latest()["sessions"][0]["setbacks"][0]["how"] == "failed"
    });
    assert!(succeeds(&["output", "btes"]).ends_with("9999\n1 failed\n"));
    fs::remove_file(agent.output_of("btests")).unwrap();
    succeeds(&["stop", "bserver"]);
    agent.set_status("idle");
    until("the rest", || history().len() == 1);
    let entry = &history()[0];
    let tasks = entry["tasks"].as_array().unwrap();
    assert_eq!(
        (&entry["kind"], &entry["unseen"]),
        (&json!("stopped"), &json!(false))
    );
    assert_eq!(
        (column(tasks, "description"), column(tasks, "outcome")),
        (json!(["Server", "Tests"]), json!(["stopped", "failed"]))
    );
    drop(agent);
    let output = succeeds(&["output", "btests"]);
    assert!(
        output.ends_with("9999\n1 failed\n") && output.len() <= 4096,
        "{output}"
    );
    assert_eq!(trueidle(&["output", "bnone"]).code, 2);
}

#[sandboxed]
fn a_failed_tasks_output_is_kept_though_its_exit_is_seen_after_its_notice() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let command = "echo 1 failed; until [ -e /tmp/go ]; do sleep 0.05; done; exit 1";
    agent.run_shell("btests", "Tests", command);
    until("its Stop", || {
        watch.latest()["sessions"][0]["tasks"][0]["stoppable"] == true
    });
    agent.wake_with("btests", "failed");
    agent.end_turn("A test fails.", "shell");
    until("the reply", || {
        watch.latest()["sessions"][0]["last_reply"] == "A test fails."
    });
    fs::write("/tmp/go", "").unwrap();
    agent.set_status("idle");
    until("the entry", || history().len() == 1);
    assert_eq!(history()[0]["tasks"][0]["output"], "1 failed\n");
}

#[sandboxed]
fn an_engine_that_is_killed_in_mid_write_harms_no_entry_and_the_next_adds_what_it_lost() {
    keep(&past_rest(1, DAY));
    // The kernel ends it at the first byte past this size, so the file is half written.
    let mut limited = std::process::Command::new("prlimit");
    limited
        .args(["--fsize=200", "--core=0"])
        .arg(sandbox::program("trueidle"))
        .args(["watch", "--json"]);
    let mut watch = Watch::of(&mut limited);
    let mut agent = StandIn::start("shop");
    agent.reply("Cut off.");
    until("its death", || watch.child.try_wait().unwrap().is_some());
    let draft = files()
        .into_iter()
        .find(|file| file.parent().unwrap().ends_with("history-v1"))
        .unwrap();
    assert_eq!(
        (draft.metadata().unwrap().len(), trueidle(&["history"]).err),
        (200, String::new())
    );

    File::open(&draft)
        .unwrap()
        .set_modified(SystemTime::now() - DAY)
        .unwrap();
    let _watch = Watch::start(&[]);
    agent.reply("Kept.");
    until("both rests, and the draft to go", || {
        history().len() == 3 && !draft.exists()
    });
}

#[sandboxed]
fn a_damaged_entry_costs_only_itself() {
    for number in 1..=5 {
        keep(&past_rest(number, DAY));
    }
    let files = files();
    fs::write(&files[0], "").unwrap();
    fs::write(&files[1], &fs::read(&files[1]).unwrap()[..100]).unwrap();
    fs::remove_file(&files[2]).unwrap();
    output_of(&["mkfifo", files[2].to_str().unwrap()]);
    assert_eq!(
        (history().len(), status()["ended"].as_array().unwrap().len()),
        (2, 2)
    );
    assert!(
        trueidle(&["history"])
            .err
            .contains("Skipped 3 damaged entries")
    );
}

#[sandboxed]
fn rests_expire_but_not_while_the_settings_are_broken_and_zero_days_keeps_none() {
    const SETTINGS: &str = "/tmp/home/.config/trueidle/settings.toml";
    for (number, days) in [(1, 1), (2, 8), (3, 40)] {
        keep(&past_rest(number, DAY * days));
    }
    assert_eq!(column(&history(), "session"), json!(["past1"]));
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(SETTINGS, "[history]\ndays = 30\noops").unwrap();
    let watch = Watch::start(&[]);
    watch.settle();
    let past = || {
        files()
            .iter()
            .filter(|file| file.to_str().unwrap().ends_with("-1.json"))
            .count()
    };
    assert_eq!(past(), 3);
    fs::write(SETTINGS, "[history]\ndays = 30").unwrap();
    until("the oldest to go", || past() == 2);

    succeeds(&["settings", "history.days", "0"]);
    until("all to go", || files().is_empty());
    let mut agent = StandIn::start("shop");
    agent.reply("Secret.");
    watch.assert_alerts(&["done"]);
    assert_eq!(files().len(), 0);
}

#[sandboxed]
fn at_the_limit_routine_goes_first_and_a_listing_only_counts_the_older_ones() {
    keep(&Finished {
        unseen: false,
        routine: true,
        ..past_rest(0, Duration::ZERO)
    });
    for number in 1..=10_001 {
        keep(&past_rest(number, Duration::from_secs(number as u64)));
    }
    History::of(&Places::from_environment().unwrap())
        .sweep(Some(7), now())
        .unwrap();
    let entries = history();
    let snapshot = status();
    assert_eq!(
        (entries.len(), &entries[0]["session"]),
        (10_000, &json!("past1"))
    );
    assert_eq!(
        (
            snapshot["ended"].as_array().unwrap().len(),
            &snapshot["more_ended"]
        ),
        (50, &json!(9950))
    );
}

#[sandboxed]
fn a_history_that_cannot_be_written_is_named_and_the_alert_still_comes() {
    succeeds(&["status"]);
    fs::write(FOLDER, "").unwrap();
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.reply("Done.");
    watch.assert_alerts(&["done"]);
    assert!(problems(&watch.latest()).contains("Cannot keep the history"));
}

#[sandboxed]
fn goto_has_nowhere_to_go_and_then_gets_past_a_session_that_has_ended() {
    assert_eq!(trueidle(&["goto"]).code, 2);
    keep(&past_rest(1, DAY));
    let outcome = trueidle(&["goto"]);
    assert!(
        outcome.code == 1 && outcome.out.contains("claude --resume"),
        "{outcome:?}"
    );
    assert_eq!(trueidle(&["goto"]).code, 2);
}
