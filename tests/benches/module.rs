//! A Stop through the plugin's module in the real Claude Code, and what its helper costs.

use std::time::{Duration, Instant};

use serde_json::json;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{status, succeeds, task_id, tasks};
use trueidle_tests::measure::{self, peak_mib, percentile};
use trueidle_tests::model::{call, foreground, monitor, shell, subagent};
use trueidle_tests::processes::Process;
use trueidle_tests::sandbox::{self, count_running};
use trueidle_tests::{eventually, until};

const ROUNDS: usize = 20;
const IDLE: Duration = Duration::from_secs(60);
const ROWS: [&str; 5] = [
    "Shell",
    "Monitor",
    "Subagent with a command",
    "Cron",
    "Wake-up",
];

fn main() {
    measure::enter(sandbox::PLAIN);
    let work = vec![
        shell(ROWS[0], "sleep 601 | cat"),
        monitor(ROWS[1], "sleep 602 | cat"),
        subagent(ROWS[2], "REVIEWER"),
        call(
            "CronCreate",
            json!({"cron": "0 3 1 6 *", "prompt": ROWS[3]}),
        ),
        call(
            "ScheduleWakeup",
            json!({"delaySeconds": 1800, "reason": ROWS[4], "prompt": "Look", "noop": false}),
        ),
        foreground("sleep 604"),
    ];
    std::fs::create_dir_all("/tmp/home/.claude").unwrap();
    succeeds(&["hooks", "install", "claude-code"]);
    let agent = Interactive::launch(
        vec![
            ("Go ahead", work),
            ("REVIEWER", vec![foreground("sleep 603")]),
        ],
        &[],
    );
    let running = || {
        (601..=604)
            .map(|seconds| count_running(&format!("sleep {seconds}")))
            .sum::<usize>()
    };
    let mut times: [Vec<f64>; 6] = Default::default();
    for _ in 0..ROUNDS {
        agent.submit("Go ahead");
        until("the work", || {
            running() == 4 && tasks(&status()).len() == ROWS.len()
        });
        let stops = ROWS.map(|row| ["stop".to_owned(), task_id(row)]);
        for ([action, id], times) in stops
            .iter()
            .chain([&["interrupt".to_owned(), agent.session()]])
            .zip(&mut times)
        {
            let asked = Instant::now();
            succeeds(&[action, id]);
            times.push(asked.elapsed().as_secs_f64() * 1000.);
        }
        assert_eq!((running(), tasks(&status()).len()), (0, 0));
    }
    println!("| Through the module | Median | Worst of {ROUNDS} |\n|---|---|---|");
    for (name, times) in ROWS.iter().chain(&["Interrupt, with a command"]).zip(times) {
        println!(
            "| {name} | {:.0} ms | {:.0} ms |",
            percentile(times.clone(), 50),
            percentile(times, 100)
        );
    }

    let is_the_helper =
        |process: &Process| process.command.ends_with(&format!("helper {}", agent.pid));
    let helper = eventually("the helper", || {
        Process::all().into_iter().find(is_the_helper)
    })
    .pid;
    std::thread::sleep(Duration::from_secs(1));
    let before = context_switches(helper);
    std::thread::sleep(IDLE);
    let woken = context_switches(helper) - before;
    println!(
        "\nThe helper peaked at {:.1} MiB, and woke {woken} times in {IDLE:?} of idling.",
        peak_mib(helper)
    );
}

/// Of all its threads.
fn context_switches(pid: u32) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .flatten();
    let facts: String = threads
        .map(|thread| std::fs::read_to_string(thread.path().join("status")).unwrap())
        .collect();
    facts
        .lines()
        .filter_map(|line| {
            line.split_once("ctxt_switches:")?
                .1
                .trim()
                .parse::<u64>()
                .ok()
        })
        .sum()
}
