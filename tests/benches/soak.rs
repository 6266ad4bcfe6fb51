//! Whether anything grows with use: 100,000 tasks and 100 openings of the window.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use trueidle_tests::cli::succeeds;
use trueidle_tests::desktop::{self, TrayMenu, start_tray};
use trueidle_tests::sandbox::{self, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, measure, until};

const ROUNDS: usize = 100;
const TASKS_A_ROUND: usize = 1000;

fn report(round: usize, pid: u32) {
    sleep(Duration::from_secs(3));
    let descriptors: Vec<_> = fs::read_dir(format!("/proc/{pid}/fdinfo"))
        .unwrap()
        .flatten()
        .collect();
    let infos = descriptors
        .iter()
        .filter_map(|descriptor| fs::read_to_string(descriptor.path()).ok());
    let watches: usize = infos.map(|info| info.matches("inotify wd").count()).sum();
    let journal = output_of(&["sh", "-c", "cat /tmp/run/trueidle/journal-v1/* | wc -c"])
        .trim()
        .parse::<u64>()
        .unwrap();
    let memory = measure::mib(pid, "smaps_rollup", "Anonymous:");
    let tasks = round * TASKS_A_ROUND;
    println!(
        "| {tasks} | {round} | {memory:.1} MiB | {} | {watches} | {} kB |",
        descriptors.len(),
        journal / 1000
    );
}

fn main() {
    measure::enter(sandbox::DESKTOP);
    let mut tray = start_tray(&[]);
    let mut agent = StandIn::start("shop");
    let menu = TrayMenu::find();
    println!(
        "| Tasks | Openings | The tray's own memory | Descriptors | Watches | Journal |\n|---|---|---|---|---|---|"
    );
    for round in 1..=ROUNDS {
        // One task a round has a process and is stopped. The others end by their notices.
        for task in (1..TASKS_A_ROUND).map(|number| format!("b{round}x{number}")) {
            agent.record_launch(&task, "Build", "make");
            agent.wake_for(&task);
            agent.end_turn("Noted.", "busy");
        }
        agent.run_shell(
            &format!("b{round}"),
            &format!("Server {round}"),
            "exec sleep 600",
        );
        menu.id_of(&format!("Stop “Server {round}”"));
        menu.click("Show list");
        let window = eventually("the window", desktop::window);
        sleep(Duration::from_millis(400));
        succeeds(&["stop", &format!("b{round}")]);
        output_of(&["wmctrl", "-i", "-c", &window]);
        until("the window to close", || desktop::window().is_none());
        if round % 25 == 0 {
            report(round, tray.id());
        }
    }
    tray.kill().unwrap();
    tray.wait().unwrap();
}
