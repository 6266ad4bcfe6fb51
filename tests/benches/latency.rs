//! How long TrueIdle takes to react, measured from outside on the release build.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use trueidle_tests::cli::{Watch, succeeds, tasks};
use trueidle_tests::sandbox;
use trueidle_tests::stand_in::StandIn;

const ROUNDS: usize = 50;

fn main() {
    trueidle_tests::measure::enter(sandbox::PLAIN);
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let [mut started, mut exited, mut done, mut stopped]: [Vec<Duration>; 4] = Default::default();
    for round in 0..ROUNDS {
        let task = format!("b{round}");
        agent.begin_turn();
        let leader = agent.start_process(&task, "exec sleep 600");
        started.push(timed(
            &watch,
            || agent.record_launch(&task, "Build", "exec sleep 600"),
            |line| tasks(line).len() == 1,
        ));
        agent.end_turn("Started.", "shell");
        exited.push(timed(
            &watch,
            || sandbox::signal(leader, Signal::KILL),
            |line| tasks(line).is_empty(),
        ));
        agent.wake_for(&task);
        done.push(timed(
            &watch,
            || agent.end_turn("Built.", "idle"),
            |line| line["kind"] == "done",
        ));

        let task = format!("bs{round}");
        agent.run_shell(&task, "Server", "sleep 601 | cat");
        trueidle_tests::until("the server", || sandbox::count_running("sleep 601") == 1);
        let asked = Instant::now();
        succeeds(&["stop", &task]);
        stopped.push(asked.elapsed());
        assert_eq!(sandbox::count_running("sleep 601"), 0);
    }
    println!("| From | To | Median | Worst of {ROUNDS} |\n|---|---|---|---|");
    report("The row that closes the last turn lands", "`done`", done);
    report("A task's start row lands", "The snapshot shows it", started);
    report("A task's process exits", "The snapshot drops it", exited);
    report(
        "`trueidle stop` starts",
        "It returns, all processes gone",
        stopped,
    );
}

fn timed(
    watch: &Watch,
    act: impl FnOnce(),
    shows_it: impl Fn(&serde_json::Value) -> bool,
) -> Duration {
    let start = Instant::now();
    act();
    watch.arrival(start, shows_it) - start
}

fn report(from: &str, to: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let millis = |index: usize| times[index].as_secs_f64() * 1000.;
    println!(
        "| {from} | {to} | {:.1} ms | {:.1} ms |",
        millis(times.len() / 2),
        millis(times.len() - 1)
    );
}
