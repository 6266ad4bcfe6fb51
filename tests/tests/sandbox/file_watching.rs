//! News must reach the engine, and ahead of its timers, however it is suspended, flooded or misled.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use trueidle_lifecycle::Time;
use trueidle_tests::cli::{Watch, descriptions, problems};
use trueidle_tests::sandbox::{self, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

/// Two names take turns, since the kernel merges an event with its like.
fn queue_events(count: usize) {
    for number in 0..count {
        fs::write(format!("/tmp/home/noise{}", number % 2), "x").unwrap();
    }
}

/// After a suspension, the engine can wake ahead of the thread that reads file events. Here it
/// always does.
#[sandboxed(needs(&["strace"]))]
fn what_is_waiting_is_read_before_any_timer_fires() {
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
    // On a slow machine the gap itself can last long enough to be a rest. An alert bears its due
    // time.
    let mut alerts = watch.lines_of_type("alert");
    alerts.retain(|alert| alert["at"].as_str().unwrap().parse::<Time>().unwrap() > gap_ended_at);
    assert!(alerts.is_empty(), "{alerts:?}");
}

#[sandboxed]
fn a_busy_watched_folder_does_not_starve_those_that_are_polled() {
    let mut agent = StandIn::start("shop");
    // The only watch goes to the home folder.
    let watch = Watch::at_the_watch_limit();
    assert!(problems(&watch.latest()).contains("Checking every second"));
    agent.run_shell("b1", "Build", "sleep 900");
    until("the row", || {
        queue_events(1);
        descriptions(&watch.latest()) == ["Build"]
    });
}

fn a_session_is_noticed_after_a_swap(events_before_it: usize) {
    fs::create_dir_all("/tmp/home/.claude/sessions").unwrap();
    fs::create_dir_all("/tmp/restored/sessions").unwrap();
    let watch = Watch::start(&[]);
    sandbox::signal(watch.child.id(), Signal::STOP);
    queue_events(events_before_it);
    sandbox::output_of(&["mv", "/tmp/home/.claude", "/tmp/home/before"]);
    sandbox::output_of(&["mv", "/tmp/restored", "/tmp/home/.claude"]);
    fs::create_dir("/tmp/home/.claude/projects").unwrap();
    sandbox::signal(watch.child.id(), Signal::CONT);
    watch.settle();

    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    until("the row", || descriptions(&watch.latest()) == ["Build"]);
}

#[sandboxed]
fn the_folders_inside_one_that_was_swapped_are_watched_anew() {
    a_session_is_noticed_after_a_swap(0);
}

#[sandboxed]
fn a_swap_whose_events_were_lost_renews_the_watches_too() {
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    a_session_is_noticed_after_a_swap(room.trim().parse::<usize>().unwrap().min(200_000));
}

#[sandboxed]
fn a_session_that_began_and_finished_while_the_engine_was_held_up_still_alerts() {
    let _earlier = StandIn::start("api");
    let watch = Watch::start(&[]);
    sandbox::signal(watch.child.id(), Signal::STOP);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    agent.end_turn("Built.", "idle");
    // A session that an attentive engine finds only after this long is old news.
    std::thread::sleep(std::time::Duration::from_secs(11));
    sandbox::signal(watch.child.id(), Signal::CONT);
    watch.assert_alerts(&["done"]);
}
