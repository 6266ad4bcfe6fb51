use serde_json::json;
use trueidle_tests::cli::{self, Watch, column, sessions, status, succeeds, trueidle};
use trueidle_tests::sandbox::{self, count_running};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

/// The first word of each choice that is offered.
#[track_caller]
fn choices(arguments: &[&str]) -> Vec<String> {
    let outcome = trueidle(arguments);
    assert_eq!(outcome.code, 2, "{outcome:?}");
    outcome
        .err
        .lines()
        .skip(1)
        .map(|line| line.split_whitespace().next().unwrap().to_owned())
        .collect()
}

fn key_of(word: &str) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&succeeds(&["show", "--json", "--session", word]))
        .unwrap()["key"]
        .clone()
}

#[sandboxed]
fn a_session_goes_by_its_label_its_project_or_its_pid_if_that_means_one() {
    let mut agents = ["a/shop", "b/shop", "Café"].map(StandIn::start);
    for agent in &mut agents {
        agent.reply("Hello.");
    }
    let snapshot = status();
    for session in sessions(&snapshot) {
        assert_eq!(
            key_of(&session["label"].as_str().unwrap().to_uppercase()),
            session["key"]
        );
        assert_eq!(key_of(&session["pid"].to_string()), session["key"]);
    }
    let offered = choices(&["reset", "--yes", "shop"]);
    let mut meant: Vec<_> = offered.iter().map(|word| key_of(word)).collect();
    meant.dedup();
    assert_eq!(meant.len(), 2);
    for part in ["caf", "", "shop ·"] {
        assert_eq!(choices(&["reset", "--yes", part]), [""; 0]);
    }
    assert!(
        agents
            .iter()
            .all(|agent| sandbox::is_running(agent.process.id()))
    );
    succeeds(&["wait", "CAFÉ"]);
}

#[sandboxed]
fn a_task_goes_by_its_whole_description_and_an_id_comes_first() {
    let mut agent = StandIn::start("shop");
    for (id, description, seconds) in [
        ("b1", "Tests", 8501),
        ("b2", "tests", 8502),
        ("b3", "b4", 8503),
        ("b40", "Dev  server", 8504),
        ("b5", "Lint it", 8505),
    ] {
        agent.run_shell(id, description, &format!("sleep {seconds}"));
    }
    assert_eq!(choices(&["stop", "Tests"]), ["b1", "b2"]);
    assert_eq!(choices(&["stop", "Lint"]), [""; 0]);
    succeeds(&["ignore", "dev server"]);
    assert_eq!(succeeds(&["stop", "b4"]), "Stopped \"Dev server\".\n");
    succeeds(&["stop", "LINT IT"]);
    assert_eq!(
        (8501..=8505)
            .map(|seconds| count_running(&format!("sleep {seconds}")))
            .collect::<Vec<_>>(),
        [1, 1, 1, 0, 0]
    );
}

#[sandboxed]
fn a_session_that_has_ended_is_marked_as_seen_by_its_name() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.reply("Done.");
    watch.assert_alerts(&["done"]);
    drop(agent);
    until("it to go", || sessions(&status()).is_empty());
    assert_eq!(succeeds(&["seen", "Shop"]), "Marked 1 session as seen.\n");
    let own: Vec<_> = cli::history()
        .into_iter()
        .filter(|rest| rest["label"] == "shop")
        .collect();
    assert_eq!(column(&own, "unseen"), json!([false]));
}
