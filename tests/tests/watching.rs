//! News must reach the engine, and ahead of its timers, however it is suspended, flooded or misled.

use std::process::Command;

use trueidle_lifecycle::Time;
use trueidle_tests::cli::Watch;
use trueidle_tests::sandbox::{self, PLAIN, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;

/// After a suspension, the engine can wake ahead of the thread that reads file events. Here it always does.
#[test]
fn what_is_waiting_is_read_before_any_timer_fires() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let mut tracer = Command::new("strace");
        tracer.args([
            "-f",
            "-o",
            "/dev/null",
            "-P",
            "anon_inode:inotify",
            "-e",
            "inject=read:delay_enter=400ms",
        ]);
        let watch = Watch::of(tracer.arg(program("trueidle")).args(["watch", "--json"]));
        let is_busy = || watch.latest()["sessions"][0]["busy"] == true;
        agent.begin_turn();
        until("the turn", is_busy);
        agent.end_turn("So far.", "idle");
        until("the gap", || !is_busy());
        agent.begin_turn();
        let gap_ended_at = trueidle_engine::now();

        watch.settle();
        // On a slow machine the gap itself can last long enough to be a rest. An alert bears its due time.
        let mut alerts = watch.lines_of_type("alert");
        alerts.retain(|alert| alert["at"].as_str().unwrap().parse::<Time>().unwrap() > gap_ended_at);
        assert!(alerts.is_empty(), "{alerts:?}");
    });
}
