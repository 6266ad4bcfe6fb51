//! Money and plan limits, which come only from the agent's own figures.

use std::process::Stdio;

use serde_json::{Value, json};
use trueidle_tests::agent::{Interactive, PROJECT, Pane, claude, prepare};
use trueidle_tests::cli::{Watch, command, history, status, succeeds, task_id};
use trueidle_tests::codex::{Codex, UNSANDBOXED};
use trueidle_tests::model::{Model, foreground, held, monitor, release, shell, subagent};
use trueidle_tests::other_agents::Agent::OpenCode;
use trueidle_tests::other_agents::submit;
use trueidle_tests::tokens::{LONG_WINDOW_USED, SHORT_WINDOW_USED, Tokens, WINDOWS_RESET_AT};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{eventually, sandboxed, until};

use super::{await_tokens, first_session, print_line, printing_on_demand, row};
use crate::plugin::scene::Scene;

/// By the rates that the pinned Claude Code has for its default model, with an API key.
fn price_of(tokens: Tokens) -> f64 {
    let cached = 0.2 * tokens.cache_read as f64 + 5. * tokens.cache_write as f64;
    (4. * tokens.input as f64 + 20. * tokens.output as f64 + cached) / 1e6
}

fn usd(object: &Value) -> f64 {
    object["usage"]["cost_usd"].as_f64().unwrap_or_default()
}

#[sandboxed]
fn without_the_plugin_money_is_unknown() {
    let watch = Watch::start(&[]);
    let agent = Interactive::start(Vec::new());
    watch.assert_alerts(&["done"]);
    let session = await_tokens(&watch, first_session, || {
        agent.model.tokens_served(|_| true)
    });
    assert_eq!(session["usage"]["cost_usd"], Value::Null);
    assert_eq!(history()[0]["usage"]["cost_usd"], Value::Null);
    assert!(!succeeds(&["usage"]).contains('$'));
}

#[sandboxed]
fn the_plugin_prices_the_session_its_monitor_and_its_subagent() {
    let work = vec![
        monitor("CI", &printing_on_demand("ci")),
        subagent("Review", "REVIEWER"),
    ];
    let Scene { watch, agent } = &Scene::start(
        vec![
            ("Go ahead", work),
            ("REVIEWER", vec![foreground(&held("review"))]),
        ],
        &[],
    );
    task_id("CI");
    until("the turn's end", || {
        watch.latest()["sessions"][0]["state"] == "background"
    });
    print_line("ci", 1);
    until("the wake", || agent.model.times_told("ci line 1") == 1);
    for (name, cue) in [("CI", "ci line"), ("Review", "REVIEWER")] {
        let served = || agent.model.tokens_served(|it| it.contains(cue));
        await_tokens(watch, row(name), served);
        until(
            &format!("the price of {name}, {}", price_of(served())),
            || {
                let prices = [watch.latest(), status()].map(|it| usd(&row(name)(&it).unwrap()));
                prices
                    .iter()
                    .all(|usd| (usd - price_of(served())).abs() < 1e-6)
            },
        );
    }
    // The agent's figure also has the call for the title, which no transcript has.
    let turns = price_of(agent.model.tokens_served(|_| true));
    let total = usd(&status()["sessions"][0]);
    assert!(
        turns <= total + 1e-9 && total < turns + 0.02,
        "{turns} {total}"
    );
    assert!(succeeds(&["status"]).contains('$'));
}

#[sandboxed]
fn a_stream_gives_the_price_of_a_run() {
    let model = Model::start(vec![("Go ahead", vec![shell("Build", &held("build"))])]);
    let watch = Watch::start(&[]);
    let mut run = command(&[
        "wrap",
        "--",
        claude().to_str().unwrap(),
        "-p",
        "Go ahead",
        "--output-format",
        "stream-json",
        "--verbose",
    ]);
    run.envs(prepare(&model))
        .current_dir(PROJECT)
        .stdin(Stdio::null());
    let run = std::thread::spawn(move || run.run());
    task_id("Build");
    until("a price", || usd(&watch.latest()["sessions"][0]) > 0.);
    release("build");
    let frames = String::from_utf8(run.join().unwrap().stdout).unwrap();
    let last: Value = serde_json::from_str(
        frames
            .lines()
            .rfind(|line| line.contains("total_cost_usd"))
            .unwrap(),
    )
    .unwrap();
    let entry = eventually("the entry", || history().pop());
    assert_eq!(
        Tokens::of_usage(&entry["usage"]),
        model.tokens_served(|_| true)
    );
    assert!(
        (usd(&entry) - last["total_cost_usd"].as_f64().unwrap()).abs() < 1e-6,
        "{entry} {last}"
    );
}

#[sandboxed]
fn opencode_gives_the_price_of_a_model_that_it_knows() {
    OpenCode.prepare();
    succeeds(&["hooks", "install", "opencode"]);
    let model = Model::start(Vec::new());
    let watch = Watch::start(&[]);
    let pane = OpenCode.open(&model, &[]);
    submit(&pane, "Go ahead");
    watch.assert_alerts(&["done"]);
    let served = model.tokens_served(|_| true);
    let session = await_tokens(&watch, first_session, || served);
    let price =
        (3. * served.input as f64 + 15. * served.output as f64 + 0.3 * served.cache_read as f64)
            / 1e6;
    assert!((usd(&session) - price).abs() < 1e-9, "{price} {session}");
}

#[track_caller]
fn await_plan_limits(watch: &Watch, agent: &str) {
    let resets_at = trueidle_lifecycle::Time::from_millis(1000 * *WINDOWS_RESET_AT as i64);
    let windows = json!([
        {"name": "5 hours", "used_percent": f64::from(SHORT_WINDOW_USED), "resets_at": resets_at},
        {"name": "7 days", "used_percent": f64::from(LONG_WINDOW_USED), "resets_at": resets_at},
    ]);
    until("the limits", || {
        !watch.latest()["plan_limits"][agent].is_null()
    });
    assert_eq!(watch.latest()["plan_limits"], json!({agent: windows}));
    assert_eq!(status()["plan_limits"], json!({agent: windows}));
    let text = succeeds(&["status"]);
    assert!(text.contains("42%") && !text.contains(" 7%"), "{text}");
}

#[sandboxed]
fn codex_tells_of_its_plan() {
    let watch = Watch::start(&[]);
    let _pane = Codex::prepare(UNSANDBOXED, Vec::new()).open(&[], "Go ahead");
    await_plan_limits(&watch, "codex");
}

#[sandboxed]
fn claude_code_tells_the_plugin_of_its_plan() {
    let model = Model::start(Vec::new());
    let mut variables = prepare(&model);
    variables.retain(|(name, _)| *name != "ANTHROPIC_API_KEY");
    variables.push((
        "CLAUDE_CODE_OAUTH_TOKEN",
        "dummy-token-for-the-scripted-model".into(),
    ));
    succeeds(&["hooks", "install", "claude-code"]);
    let watch = Watch::start(&[]);
    let mut words: Vec<_> = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    words.extend([claude().display().to_string(), "Go ahead".into()]);
    let _pane = Pane::open(&words.iter().map(String::as_str).collect::<Vec<_>>());
    await_plan_limits(&watch, "claude-code");
}
