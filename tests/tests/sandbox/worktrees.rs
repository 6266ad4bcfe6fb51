//! Labels and rules, beside real git checkouts.

use std::fs;

use serde_json::{Value, json};
use trueidle_tests::cli::{Watch, column, command, sessions, status, succeeds, tasks, trueidle};
use trueidle_tests::git::{git, repository};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandbox, sandboxed, until};

fn of_each(agents: &[StandIn], snapshot: &Value, field: &str) -> Value {
    let of = |agent: &StandIn| {
        sessions(snapshot)
            .iter()
            .find(|session| session["id"] == agent.session)
            .map(|session| session[field].clone())
    };
    agents
        .iter()
        .map(|agent| of(agent).unwrap_or_default())
        .collect()
}

#[sandboxed(needs(&["git"]))]
fn worktrees_are_told_apart_with_no_git_on_the_path_and_a_switch_shows_at_once() {
    repository(
        "/tmp/home/shop",
        &[
            ("/tmp/home/a/shop", "feature/dark"),
            ("/tmp/home/shop/.claude/worktrees/x", "fix"),
        ],
    );
    let watch = Watch::of(command(&["watch", "--json"]).env("PATH", ""));
    let mut agents = ["shop", "a/shop", "shop/.claude/worktrees/x", "notes"].map(StandIn::start);
    let labels = json!(["shop · main", "shop · feature/dark", "shop · fix", "notes"]);
    until("the labels", || {
        of_each(&agents, &watch.latest(), "label") == labels
    });
    assert_eq!(
        of_each(&agents, &status(), "branch"),
        json!(["main", "feature/dark", "fix", null])
    );

    git("/tmp/home/shop", &["switch", "-c", "next"]);
    git(
        "/tmp/home/shop/.claude/worktrees/x",
        &["switch", "--detach"],
    );
    let labels = json!(["shop · next", "shop · feature/dark", "shop · x", "notes"]);
    until("the new labels", || {
        of_each(&agents, &watch.latest(), "label") == labels
    });
    agents[1].reply("Done.");
    watch.assert_alerts(&["done"]);
    let alert = &watch.lines_of_type("alert")[0];
    assert_eq!(
        (&alert["label"], alert.get("machine")),
        (&labels[1], Some(&Value::Null))
    );
    assert!(
        alert["headline"]
            .as_str()
            .unwrap()
            .starts_with("shop · feature/dark: Finished"),
        "{alert}"
    );
}

#[sandboxed]
fn a_checkout_that_is_damaged_or_saved_on_windows_harms_nothing() {
    for folder in ["fifo/.git", "crlf/.git", "dangling"] {
        fs::create_dir_all(format!("/tmp/home/{folder}")).unwrap();
    }
    sandbox::output_of(&["mkfifo", "/tmp/home/fifo/.git/HEAD"]);
    fs::write("/tmp/home/crlf/.git/HEAD", "ref: refs/heads/main\r\n").unwrap();
    fs::write("/tmp/home/dangling/.git", "gitdir: /gone").unwrap();
    let agents = ["fifo", "crlf", "dangling"].map(StandIn::start);
    assert_eq!(
        of_each(&agents, &status(), "branch"),
        json!([null, "main", null])
    );
}

#[sandboxed(needs(&["git"]))]
fn always_covers_the_projects_worktrees_and_an_older_rule_only_its_folder() {
    repository(
        "/tmp/home/shop",
        &[("/tmp/home/one", "one"), ("/tmp/home/two", "two")],
    );
    let mut agents = ["shop", "one", "two", "two/docs", "api"].map(StandIn::start);
    for (number, agent) in agents.iter_mut().enumerate() {
        agent.run_shell(&format!("b{number}"), "Server", "sleep 900");
    }
    let covered = || {
        let mut tasks = tasks(&status());
        tasks.sort_by_key(|task| task["id"].to_string());
        column(&tasks, "ignored_by_rule")
    };
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    let older = "[[ignore]]\nproject = '/tmp/home/shop'\ncommand = 'sleep 900'\n";
    fs::write("/tmp/home/.config/trueidle/settings.toml", older).unwrap();
    assert_eq!(covered(), json!([true, false, false, false, false]));

    succeeds(&["ignore", "b1", "--always"]);
    assert_eq!(covered(), json!([true, true, true, false, false]));
    assert!(succeeds(&["rules"]).contains("/tmp/home/shop and its worktrees"));
    succeeds(&["ignore", "b2", "--undo"]);
    assert_eq!(covered(), json!([true, false, false, false, false]));

    assert!(
        trueidle(&["ignore", "b4", "--always", "--pattern", "npm*"])
            .err
            .contains("does not match")
    );
    succeeds(&[
        "ignore",
        "b4",
        "--always",
        "--everywhere",
        "--pattern",
        "sleep *",
    ]);
    assert_eq!(covered(), json!([true, true, true, true, true]));
}
