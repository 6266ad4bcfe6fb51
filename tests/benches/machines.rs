//! Twenty machines with ten sessions each, over loopback.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use trueidle_tests::agent::Pane;
use trueidle_tests::cli::{Watch, sessions, tasks};
use trueidle_tests::desktop::TrayMenu;
use trueidle_tests::machines::{LAPTOP, Server, laptop, on_the_laptop};
use trueidle_tests::measure::{self, percentile};
use trueidle_tests::sandbox::{self, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;

const MACHINES: u16 = 20;
const SESSIONS: usize = 10;
const ROUNDS: usize = 50;
/// The menu counts a task's seconds for one minute.
const SETTLING: Duration = Duration::from_secs(62);

fn machine(number: u16) -> (Server, Vec<StandIn>) {
    let name = format!("box-{number}");
    let home = format!("/tmp/box-{number}");
    let server = Server::start_as(&name, 2200 + number, &home);
    let session = |project| {
        let mut agent =
            StandIn::start_in(&format!("{home}/.claude"), &format!("project-{project}"));
        agent.run_shell(
            &format!("b{}", agent.process.id()),
            "Build",
            "exec sleep 86400",
        );
        agent
    };
    let agents = (0..SESSIONS).map(session).collect();
    laptop::succeeds(&["machines", "add", &name]);
    (server, agents)
}

fn pid_of(name: &str, arguments: &str) -> u32 {
    let command = format!("{} {arguments}", program(name).display());
    trueidle_tests::eventually(name, || sandbox::pids_running(command.trim()).pop())
}

fn report_idling(what: &str, pid: u32) {
    std::thread::sleep(Duration::from_secs(5));
    let cpu = measure::cpu_shares(&[pid], 60)[0];
    let [shared_out, own] =
        ["Pss:", "Anonymous:"].map(|field| measure::mib(pid, "smaps_rollup", field));
    println!("| {what} | {cpu:.3} | {shared_out:.1} MiB | {own:.1} MiB |");
}

fn main() {
    measure::enter(&[
        "/tmp/rigs/account.sh",
        "--mount",
        "--keep-caps",
        "/tmp/rigs/desktop.sh",
    ]);
    let mut machines: Vec<_> = (0..MACHINES).map(machine).collect();
    let count = usize::from(MACHINES) * SESSIONS;
    let summary = format!("{count} running");
    println!(
        "| While nothing changes | CPU, % of a core over 60 s | Memory (PSS) | Its own data |\n|---|---|---|---|"
    );

    let mut tray = Command::new(program("trueidle-tray"));
    std::fs::write(format!("{LAPTOP}/.config/trueidle/window.json"), "{}").unwrap();
    let mut tray = tray
        .env("HOME", LAPTOP)
        .env("WEBKIT_DISABLE_COMPOSITING_MODE", "1")
        .spawn()
        .unwrap();
    let menu = TrayMenu::find();
    until("the tray's sessions", || menu.tooltip().contains(&summary));
    std::thread::sleep(SETTLING);
    report_idling("The tray, window closed", tray.id());
    sandbox::kill(&mut tray);

    let words = on_the_laptop(&[program("trueidle").to_str().unwrap(), "top"]);
    let top = Pane::open_in(
        LAPTOP,
        &words.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    until("its sessions", || top.screen().contains(&summary));
    report_idling("`trueidle top`, with its clock", pid_of("trueidle", "top"));
    top.press("q");

    let watch = Watch::of(&mut laptop::command(&["watch", "--json"]));
    until("its sessions", || sessions(&watch.latest()).len() == count);
    report_idling("`trueidle watch`", pid_of("trueidle", "watch --json"));

    let agent = &mut machines[0].1[0];
    let delay = |round| {
        let task = format!("bprobe{round}");
        agent.begin_turn();
        let leader = agent.start_process(&task, "exec sleep 600");
        std::thread::sleep(Duration::from_millis(200));
        watch.forget();
        let start = Instant::now();
        agent.record_launch(&task, "Probe", "exec sleep 600");
        let delay = watch.arrival(start, |line| {
            tasks(line).iter().any(|row| row["id"] == task)
        }) - start;
        sandbox::signal(leader, Signal::KILL);
        agent.end_turn("Started.", "shell");
        delay.as_secs_f64() * 1000.
    };
    let delays: Vec<_> = (0..ROUNDS).map(delay).collect();
    let [median, worst] = [50, 100].map(|percent| percentile(delays.clone(), percent));
    println!(
        "\nA row that starts on one of them is listed here after {median:.0} ms, and {worst:.0} ms at the worst of {ROUNDS}."
    );
}
