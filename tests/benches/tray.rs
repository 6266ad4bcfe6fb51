//! What it costs to leave TrueIdle on, beside `claudectl --watch` and a bare Tauri tray.

use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use trueidle_tests::cli::{status, tasks};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::desktop::{self, TrayMenu};
use trueidle_tests::sandbox::{self, program, tool};
use trueidle_tests::{eventually, load, measure, until};

fn start(path: std::path::PathBuf, arguments: &[&str]) -> Child {
    // TrueIdle sets this for itself, and the yardstick must not be heavier for the lack of it.
    Command::new(path)
        .args(arguments)
        .env("WEBKIT_DISABLE_COMPOSITING_MODE", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

fn end(mut child: Child) {
    sandbox::signal(child.id(), rustix::process::Signal::TERM);
    child.wait().unwrap();
}

/// Each tray runs alone, since two would share their libraries' pages and halve each other's
/// figure.
fn memory_mib(name: &str, arguments: &[&str]) -> f64 {
    let tray = start(program(name), arguments);
    TrayMenu::find();
    if !arguments.is_empty() {
        eventually("the window", desktop::window);
    }
    sleep(Duration::from_secs(4));
    let total = measure::tree(tray.id())
        .into_iter()
        .map(|pid| measure::mib(pid, "smaps_rollup", "Pss:"))
        .sum();
    end(tray);
    sleep(Duration::from_secs(1));
    total
}

/// Ten live threads of the real Codex, each with a terminal, and the rollouts of 5,000 old ones.
fn codex_threads() -> Child {
    let codex = Codex::prepare(
        codex::UNSANDBOXED,
        vec![("Serve it", vec![codex::terminals(&["sleep 900".into()])])],
    );
    let host = codex.serve(10, "Serve it");
    for number in 0..5000 {
        let day = format!(
            "/tmp/home/.codex/sessions/2025/{:02}/{:02}",
            number % 12 + 1,
            number % 28 + 1
        );
        std::fs::create_dir_all(&day).unwrap();
        std::fs::write(
            format!(
                "{day}/rollout-2025-01-01T00-00-00-{number:08}-0000-7000-8000-000000000000.jsonl"
            ),
            "{}\n",
        )
        .unwrap();
    }
    until("every row", || {
        tasks(&status()).len() == 10 * load::SHELLS + 10
    });
    host
}

fn main() {
    measure::enter(sandbox::DESKTOP);
    let _agents = load::sessions(0..10);
    println!(
        "| Memory (PSS of all its processes) | TrueIdle | A bare Tauri tray | Ratio |\n|---|---|---|---|"
    );
    for (state, arguments) in [
        ("Before the window opens", &[][..]),
        ("While it is open", &["--window"]),
    ] {
        let ours = memory_mib("trueidle-tray", arguments);
        let bare = memory_mib("examples/bare_tray", arguments);
        println!(
            "| {state} | {ours:.0} MiB | {bare:.0} MiB | {:.2} |",
            ours / bare
        );
    }

    let codex_host = codex_threads();
    let running = [
        (
            "`trueidle watch`",
            start(program("trueidle"), &["watch", "--json"]),
        ),
        (
            "The tray, window closed",
            start(program("trueidle-tray"), &[]),
        ),
        (
            "`claudectl --watch`",
            start(tool("bin/claudectl"), &["--watch", "--json"]),
        ),
    ];
    // The menu counts seconds for a task's first minute.
    sleep(Duration::from_secs(62));
    let shares = measure::cpu_shares(&running.each_ref().map(|(_, child)| child.id()), 60);
    println!("\n| While nothing changes | CPU, % of a core over 60 s |\n|---|---|");
    for ((name, child), share) in running.into_iter().zip(shares) {
        println!("| {name} | {share:.3} |");
        end(child);
    }
    end(codex_host);
}
