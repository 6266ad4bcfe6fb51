//! What ten times the tasks cost, and what a reader that never reads does to memory.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;
use trueidle_tests::cli::{Watch, command, descriptions, status, tasks};
use trueidle_tests::measure::{self, percentile};
use trueidle_tests::sandbox::{self, count_running};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;

const MOST_GROWTH: f64 = 12.;
const MOST_MIB: f64 = 64.;

/// What is timed, the smaller number of tasks, and how to time it.
type Load = (&'static str, usize, fn(usize) -> f64);

fn millis(arguments: &[&str]) -> f64 {
    let start = Instant::now();
    let outcome = command(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert!(outcome.success(), "{arguments:?}");
    start.elapsed().as_secs_f64() * 1000.
}

fn median(runs: usize, run: impl FnMut() -> f64) -> f64 {
    percentile(std::iter::repeat_with(run).take(runs).collect(), 50)
}

/// Each task has a turn of its own, and no process.
fn with_past_tasks(count: usize, with_notices: bool) -> StandIn {
    let mut agent = StandIn::start("shop");
    for task in (0..count).map(|number| format!("b{number}")) {
        agent.begin_turn();
        agent.record_launch(&task, "Build", "make");
        agent.end_turn("Started.", "idle");
        if with_notices {
            agent.wake_for(&task);
            agent.end_turn("Built.", "idle");
        }
    }
    agent
}

fn with_live_tasks(count: usize) -> StandIn {
    let mut agent = StandIn::start("shop");
    for number in 0..count {
        _ = agent.run_shell(&format!("b{number}"), "Build", "sleep 900; true");
    }
    until("the tasks", || count_running("sleep 900") == count);
    agent
}

fn listing(count: usize, with_notices: bool) -> f64 {
    let _agent = with_past_tasks(count, with_notices);
    assert!(tasks(&status()).is_empty());
    median(7, || millis(&["status", "--json"]))
}

fn replay(count: usize, with_notices: bool, flags: &[&str]) -> f64 {
    let agent = with_past_tasks(count, with_notices);
    median(5, || {
        millis(&[&["replay", agent.transcript.to_str().unwrap()], flags].concat())
    })
}

fn live_listing(count: usize) -> f64 {
    let agent = with_live_tasks(count);
    assert_eq!(
        tasks(&status())
            .iter()
            .filter(|task| task["stoppable"] == true)
            .count(),
        count
    );
    let time = median(7, || millis(&["status", "--json"]));
    millis(&["stop", "--all", &agent.session]);
    time
}

fn stop_all(count: usize) -> f64 {
    median(5, || {
        let agent = with_live_tasks(count);
        let time = millis(&["stop", "--all", &agent.session]);
        assert_eq!(count_running("sleep 900"), 0);
        time
    })
}

/// From its files landing to its row, beside `count` that have finished.
fn new_subagent(count: usize) -> f64 {
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let folder = agent.transcript.with_extension("").join("subagents");
    fs::create_dir_all(&folder).unwrap();
    let write = |number: usize, finished: bool| {
        let meta =
            json!({"description": "Look", "requestShape": "background", "finished": finished});
        fs::write(
            folder.join(format!("agent-a{number}.jsonl")),
            "{\"type\":\"mode\"}\n",
        )
        .unwrap();
        fs::write(
            folder.join(format!("agent-a{number}.meta.json")),
            meta.to_string(),
        )
        .unwrap();
    };
    for number in 0..count {
        write(number, true);
    }
    let watch = Watch::start(&[]);
    let mut number = count;
    median(51, || {
        number += 1;
        let start = Instant::now();
        write(number, false);
        let delay = watch.arrival(start, |line| descriptions(line) == ["Look"]) - start;
        write(number, true);
        until("its end", || descriptions(&watch.latest()).is_empty());
        delay.as_secs_f64() * 1000.
    })
}

fn unread_watch_mib() -> f64 {
    let mut agent = with_live_tasks(30);
    let mut watch = command(&["watch", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let reader = Watch::start(&[]);
    for _ in 0..100_000 {
        agent.begin_turn();
        agent.end_turn("Done.", "shell");
        reader.forget();
    }
    reader.settle();
    let peak = measure::peak_mib(watch.id());
    sandbox::kill(&mut watch);
    millis(&["stop", "--all", &agent.session]);
    peak
}

fn main() {
    measure::enter(sandbox::PLAIN);
    let loads: [Load; 8] = [
        ("`status`, tasks that have ended", 1000, |count| {
            listing(count, true)
        }),
        ("`status`, tasks with no end notice", 1000, |count| {
            listing(count, false)
        }),
        ("`status`, live tasks", 30, live_listing),
        ("`replay`, tasks that have ended", 1000, |count| {
            replay(count, true, &[])
        }),
        ("`replay`, tasks with no end notice", 1000, |count| {
            replay(count, false, &[])
        }),
        ("`replay --json`, the same", 1000, |count| {
            replay(count, false, &["--json"])
        }),
        ("`stop --all`", 30, stop_all),
        (
            "A new subagent's row, beside finished ones",
            100,
            new_subagent,
        ),
    ];
    println!("| Work | Tasks | Time | With ten times the tasks | Ratio |\n|---|---|---|---|---|");
    let ratios = loads.map(|(work, count, time)| {
        let few = time(count);
        let many = time(10 * count);
        println!(
            "| {work} | {count} | {few:.1} ms | {many:.1} ms | {:.1} |",
            many / few
        );
        many / few
    });
    let peak = unread_watch_mib();
    println!(
        "\nA `watch --json` that nobody reads peaks at {peak:.0} MiB over 100,000 turns beside 30 live tasks."
    );
    assert!(
        ratios.iter().all(|ratio| *ratio <= MOST_GROWTH) && peak < MOST_MIB,
        "a limit has been passed"
    );
}
