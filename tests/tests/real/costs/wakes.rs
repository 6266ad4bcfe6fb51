//! What Claude Code's background work is charged.

use serde_json::{Value, json};
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{Watch, column, history, succeeds, task_id};
use trueidle_tests::model::{call, foreground, held, monitor, release, say, subagent};
use trueidle_tests::tokens::Tokens;
use trueidle_tests::waiting::{PATIENCE, within};
use trueidle_tests::{eventually, sandboxed, until};

use super::{await_tokens, first_session, print_line, printing_on_demand, row};

#[sandboxed]
fn a_monitor_has_the_turns_that_it_woke_and_keeps_them_when_it_is_started_again() {
    let command = printing_on_demand("ci");
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![
        (
            "Go ahead",
            vec![monitor("CI", &command), monitor("Quiet", "sleep 900")],
        ),
        (
            "Be busy",
            vec![foreground(&format!("touch /tmp/busy; {}", held("turn")))],
        ),
        ("Again", vec![monitor("CI again", &command)]),
    ]);
    let model = agent.model.clone();
    let is_a_wake = |cue: &str| cue.contains("ci line") && !cue.contains("tool_result");
    let woken = || model.tokens_served(is_a_wake);
    let await_rest = || {
        until("the turn's end", || {
            watch.latest()["sessions"][0]["state"] == "background"
        });
    };
    let wake = |number: u32, wakes: usize| {
        await_rest();
        print_line("ci", number);
        until("the wake", || {
            model.cues().iter().filter(|cue| is_a_wake(cue)).count() == wakes
        });
    };
    task_id("Quiet");
    wake(1, 1);
    wake(2, 2);
    await_tokens(&watch, row("CI"), woken);

    agent.submit("Be busy");
    until("the command", || std::fs::exists("/tmp/busy").unwrap());
    print_line("ci", 3);
    until("the line", || {
        let session = agent.session();
        let path = format!("/tmp/home/.claude/projects/-tmp-home-shop/{session}.jsonl");
        std::fs::read_to_string(path).unwrap().contains("ci line 3")
    });
    release("turn");
    until("the notice", || model.times_told("ci line 3") == 1);
    await_tokens(&watch, first_session, || model.tokens_served(|_| true));
    let first = await_tokens(&watch, row("CI"), woken);
    assert_eq!(
        row("Quiet")(&watch.latest()).unwrap()["usage"]["output_tokens"],
        0
    );

    succeeds(&["stop", &task_id("CI")]);
    until("the news of it", || model.times_told("<status>") == 1);
    agent.submit("Again");
    task_id("CI again");
    wake(1, 3);
    let with_its_end = || model.tokens_served(|cue| is_a_wake(cue) || cue.contains("<status>"));
    let second = await_tokens(&watch, row("CI again"), with_its_end);
    assert!(
        second["wakes"].as_u64() > first["wakes"].as_u64(),
        "{second}"
    );
}

#[sandboxed]
fn subagents_and_workflows_have_their_own_calls_and_the_history_names_them() {
    let script =
        "export const meta = {name: 'survey', description: 'Survey'}; await agent('SURVEYOR')";
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![
        // A workflow's agent is also shown the person's prompt.
        ("SURVEYOR", vec![say("Looking."), foreground(&held("both"))]),
        (
            "Go ahead",
            vec![
                subagent("Review", "REVIEWER"),
                call("Workflow", json!({"script": script})),
            ],
        ),
        ("REVIEWER", vec![say("Reading."), foreground(&held("both"))]),
    ]);
    let served = |text| agent.model.tokens_served(|cue| cue.contains(text));
    until("both", || {
        served("REVIEWER").total() > 0 && served("SURVEYOR").total() > 0
    });
    await_tokens(&watch, row("Review"), || served("REVIEWER"));
    await_tokens(&watch, row("Survey"), || served("SURVEYOR"));
    release("both");
    watch.assert_alerts(&["done"]);
    let everything = agent.model.tokens_served(|_| true);
    await_tokens(&watch, first_session, || everything);

    let entry = eventually("the entry", || history().pop());
    assert_eq!(Tokens::of_usage(&entry["usage"]), everything);
    let report: Value = serde_json::from_str(&succeeds(&["usage", "--json"])).unwrap();
    assert_eq!(Tokens::of_usage(&report["usage"]), everything);
    let typed = agent
        .model
        .tokens_served(|cue| cue.contains("Go ahead") && !cue.contains("SURVEYOR"));
    assert!(Tokens::of_usage(&report["typed"]).total() >= typed.total());
    let mut costliest = column(report["costliest_tasks"].as_array().unwrap(), "description");
    costliest
        .as_array_mut()
        .unwrap()
        .sort_by_key(Value::to_string);
    assert_eq!(costliest, json!(["Review", "Survey"]));
}

#[sandboxed]
fn a_cron_has_the_turns_that_it_began() {
    let cron = call(
        "CronCreate",
        json!({"cron": "* * * * *", "prompt": "Poll the queue"}),
    );
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![("Go ahead", vec![cron])]);
    let is_its = |cue: &str| cue.contains("Poll the queue") && !cue.contains("tool_result");
    let woken = || agent.model.tokens_served(is_its);
    within(3 * PATIENCE, || (woken().total() > 0).then_some(())).unwrap();
    let row = await_tokens(
        &watch,
        |snapshot| snapshot["sessions"][0]["tasks"].get(0).cloned(),
        woken,
    );
    assert!(row["wakes"].as_u64() >= Some(1), "{row}");
}
