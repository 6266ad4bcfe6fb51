//! `trueidle run`, beside the bare command.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_agents::claude_sdk::arguments::OneShot;
use trueidle_tests::agent::{PROJECT, claude, claude_2_1_252};
use trueidle_tests::cli::{self, Watch, await_state, descriptions, status, succeeds, task_id};
use trueidle_tests::model::{Model, call, held, release, say, shell};
use trueidle_tests::sandbox::{self, count_running, output_of};
use trueidle_tests::{sandboxed, until};

use super::{bare, beside, building, finish};

fn run(model: &Model, flags: &[&str], agent: &Path, arguments: &[&str]) -> Command {
    let mut command = beside(model, cli::command(&["run"]));
    command.args(flags).arg("--").arg(agent).args(arguments);
    command
}

#[sandboxed]
fn run_finishes_a_shell_that_the_bare_old_version_drops() {
    let watch = Watch::start(&[]);
    let model = building(&format!("{}; touch built", held("build")));
    let hosted = run(&model, &[], &claude_2_1_252(), &["-p", "Go ahead"])
        .spawn()
        .unwrap();
    await_state("background");

    // The bare agent starts later, so when it gives up on its shell, the hosted one has waited for
    // longer.
    let agent = bare(&model, &claude_2_1_252()).spawn().unwrap();
    let waited = cli::trueidle(&["wait", "--pid", &agent.id().to_string()]);
    assert_eq!((finish(agent).code, waited.code), (0, 3));
    watch.assert_alerts(&["unfinished"]);
    assert!(
        watch.lines_of_type("alert")[0]["text"]
            .as_str()
            .unwrap()
            .contains("Build")
    );

    assert_eq!(descriptions(&status()), ["Build"]);
    release("build");
    let outcome = finish(hosted);
    assert_eq!(
        (outcome.code, outcome.out.as_str(), outcome.err.as_str()),
        (0, "It builds.\n", "")
    );
    assert!(Path::new(PROJECT).join("built").exists());
    watch.assert_alerts(&["unfinished", "done"]);
}

#[sandboxed]
fn run_honours_formats_and_standard_input_grants_nothing_and_is_not_held_by_a_cron() {
    let blocks = vec![
        call(
            "CronCreate",
            json!({"cron": "0 3 * * *", "prompt": "Nightly check"}),
        ),
        call(
            "Write",
            json!({"file_path": format!("{PROJECT}/forbidden"), "content": "x"}),
        ),
        shell("Build", "sleep 2"),
    ];
    let model = Model::start(vec![
        ("Go ahead", blocks),
        ("<status>completed", vec![say("It builds.")]),
    ]);
    fs::write("/tmp/prompt", "Go ahead").unwrap();
    let mut from_input = run(&model, &[], &claude(), &["-p", "--output-format", "json"]);
    let outcome = finish(
        from_input
            .stdin(File::open("/tmp/prompt").unwrap())
            .spawn()
            .unwrap(),
    );
    assert!(
        outcome.code == 0 && outcome.err.contains("Nightly check"),
        "{outcome:?}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&outcome.out).unwrap()["result"],
        "It builds."
    );

    let arguments = [
        "--output-format=stream-json",
        "--permission-prompt-tool",
        "stdio",
        "-p",
        "Go ahead",
    ];
    let outcome = finish(run(&model, &[], &claude(), &arguments).spawn().unwrap());
    assert!(
        outcome.code == 0
            && outcome.out.contains("task_started")
            && outcome.out.contains("It builds."),
        "{outcome:?}"
    );
    assert!(
        !outcome.out.contains("session_state_changed") && !outcome.out.contains("\"control_re")
    );
    assert!(!Path::new(PROJECT).join("forbidden").exists());
}

/// Settings with a hook that blocks each prompt which holds `text`.
fn blocking(text: &str) -> String {
    let hook =
        json!({"type": "command", "command": format!("! grep -q '\"prompt\":\"{text}' || exit 2")});
    json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}).to_string()
}

#[sandboxed]
fn run_ends_where_the_bare_command_does_and_prints_the_same() {
    let model = Model::start(vec![
        ("aardvark", vec![say("The first.")]),
        ("buffalo", vec![say("The second.")]),
        ("FORKED", vec![say("Reviewed.")]),
    ]);
    let skill = Path::new(PROJECT).join(".claude/skills/check");
    fs::create_dir_all(&skill).unwrap();
    fs::write(
        skill.join("SKILL.md"),
        "---\ndescription: Checks\ncontext: fork\n---\nFORKED\n",
    )
    .unwrap();
    fs::write("/tmp/prompt", "buffalo").unwrap();
    let agent = claude().display().to_string();
    let blocked = blocking("aardvark");
    let both = |words: &[&str]| {
        let under_run = run(&model, &[], Path::new(words[0]), &words[1..]);
        let mut bare = beside(&model, Command::new(words[0]));
        bare.args(&words[1..]);
        [bare, under_run].map(|mut command| {
            if words[0] == "env" {
                command.stdin(File::open("/tmp/prompt").unwrap());
            }
            let outcome = finish(command.spawn().unwrap());
            assert_eq!(outcome.code, 0, "{words:?}: {outcome:?}");
            outcome.out
        })
    };
    for (words, begins) in [
        (&[&agent, "-p", "aardvark", "buffalo"][..], "The first."),
        (&[&agent, "-cp", "aardvark"], "The first."),
        (&[&agent, "-p", "--init", "aardvark"], "The first."),
        (&[&agent, "-p", "--name", "-x", "aardvark"], "The first."),
        (&["env", "A=1", &agent, "-p"], "The second."),
        (&[&agent, "-p", "/check"], "Reviewed."),
        (&[&agent, "-p", "/clear"], "\n"),
        (
            &[&agent, "-p", "aardvark", "--settings", &blocked],
            "UserPromptSubmit operation blocked",
        ),
        (&[&agent, "--help"], "Usage:"),
    ] {
        let [bare, under_run] = both(words);
        assert!(bare.starts_with(begins), "{words:?}: {bare}");
        assert_eq!(bare, under_run, "{words:?}");
    }
    assert!(
        both(&[&agent, "-p", "/cost"])
            .iter()
            .all(|printed| printed.contains("cost:"))
    );
    let [bare, under_run] = both(&[
        &agent,
        "-p",
        "aardvark",
        "--output-format",
        "json",
        "--verbose",
    ])
    .map(|output| {
        let messages: Vec<Value> = serde_json::from_str(&output).unwrap();
        messages
            .iter()
            .map(|message| json!([message["type"], message["result"]]))
            .collect::<Vec<_>>()
    });
    assert_eq!(bare, under_run);

    let watch = Watch::start(&[]);
    assert_eq!(
        finish(
            run(&model, &[], &claude(), &["-p", "/check"])
                .spawn()
                .unwrap()
        )
        .code,
        0
    );
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn each_flag_in_the_agents_help_takes_as_many_words_under_run() {
    let help = output_of(&[claude().to_str().unwrap(), "--help"]);
    let usages = help
        .lines()
        .filter(|line| line.starts_with("  -") && !line.contains("put-format"));
    let usages: Vec<_> = usages
        .filter_map(|line| line.trim().split("  ").next())
        .collect();
    assert!(usages.len() > 50);
    for usage in usages {
        let (after, prompt) = match usage.split(' ').find(|word| !word.starts_with('-')) {
            None => ("first second", "first"),
            Some(value) if value.ends_with("...>") => ("-x first -p second", "second"),
            Some(value) if value.starts_with('<') => ("--model first second", "first"),
            Some(_) => ("first second", "second"),
        };
        for flag in usage.split([' ', ',']).filter(|word| word.starts_with('-')) {
            let words: Vec<_> = ["-p", flag]
                .into_iter()
                .chain(after.split(' '))
                .map(str::to_owned)
                .collect();
            assert_eq!(
                OneShot::of_program("claude", &words)
                    .unwrap()
                    .prompt
                    .as_deref(),
                Some(prompt),
                "{usage}"
            );
        }
    }
}

#[sandboxed]
fn a_run_whose_wake_is_swallowed_holds_its_session_and_alerts_once() {
    let model = Model::start(vec![
        ("previous process", vec![say("Picked it up.")]),
        ("Go ahead", vec![shell("Build", &held("build"))]),
    ]);
    let watch = Watch::start(&[]);
    let settings = blocking("<task-notification");
    let hosted = run(
        &model,
        &[],
        &claude(),
        &["-p", "Go ahead", "--settings", &settings],
    )
    .spawn()
    .unwrap();
    await_state("background");
    release("build");
    let row = task_id("Resume, unless the agent wakes");
    watch.assert_alerts(&[]);
    succeeds(&["ignore", &row]);
    let outcome = finish(hosted);
    assert_eq!(
        (outcome.code, outcome.out.as_str()),
        (0, "Picked it up.\n"),
        "{outcome:?}"
    );
    watch.assert_alerts(&["done"]);
    assert_eq!(watch.lines_of_type("alert")[0]["text"], "Picked it up.");
}

fn kill_the_agent_once(command: &str) {
    until("the shell", || count_running(command) == 1);
    let snapshot = await_state("background");
    sandbox::signal(
        snapshot["sessions"][0]["pid"].as_u64().unwrap() as u32,
        Signal::KILL,
    );
}

#[sandboxed]
fn run_resumes_a_killed_agent_with_the_state_of_its_work_but_only_so_often() {
    let model = Model::start(vec![
        ("previous process", vec![say("Picked it up.")]),
        (
            "Go ahead",
            vec![shell("Build", "echo half$((1+1))way; sleep 900")],
        ),
    ]);
    let watch = Watch::start(&[]);
    let hosted = run(&model, &[], &claude(), &["-p", "Go ahead"])
        .spawn()
        .unwrap();
    kill_the_agent_once("sleep 900");
    let outcome = finish(hosted);
    assert_eq!(
        (
            outcome.code,
            outcome.out.as_str(),
            count_running("sleep 900")
        ),
        (0, "Picked it up.\n", 0),
        "{outcome:?}"
    );
    assert_eq!(model.times_told("> half2way"), 1);
    watch.assert_alerts(&["done"]);

    let hosted = run(
        &model,
        &["--max-resumes", "0"],
        &claude(),
        &["-p", "Go ahead"],
    )
    .spawn()
    .unwrap();
    kill_the_agent_once("sleep 900");
    let outcome = finish(hosted);
    assert!(
        outcome.code == 3 && outcome.err.contains("\"Build\""),
        "{outcome:?}"
    );
    watch.assert_alerts(&["done", "unfinished"]);
}

#[sandboxed]
fn run_stops_its_work_at_the_timeout_and_never_resumes_after_the_person_steps_in() {
    let model = building("sleep 900");
    let start = |flags: &[&str]| {
        let hosted = run(&model, flags, &claude(), &["-p", "Go ahead"])
            .spawn()
            .unwrap();
        (
            await_state("background")["sessions"][0]["id"]
                .as_str()
                .unwrap()
                .to_owned(),
            hosted,
        )
    };
    let outcome = finish(start(&["--timeout", "15"]).1);
    assert!(
        outcome.code == 124 && outcome.err.contains("\"Build\""),
        "{outcome:?}"
    );

    let (_, hosted) = start(&[]);
    sandbox::signal(hosted.id(), Signal::INT);
    assert_eq!(finish(hosted).code, 130);

    let (session, hosted) = start(&[]);
    succeeds(&["reset", "--yes", &session]);
    assert_eq!(finish(hosted).code, 3);

    let (_, hosted) = start(&[]);
    succeeds(&["stop", &task_id("Build")]);
    assert_eq!(finish(hosted).code, 0);
    assert_eq!(
        (
            count_running("sleep 900"),
            model.times_told("previous process")
        ),
        (0, 0)
    );
}
