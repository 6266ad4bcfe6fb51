//! Plays many seeds, each in a sandbox of its own.

use std::hash::{BuildHasher, RandomState};
use std::panic;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use clap::Parser;
use trueidle_harness::sandbox::{self, PLAIN};

use crate::check::FAULT;
use crate::tally::{self, Tally};

/// Under the target folder.
const EVIDENCE: &str = "random-sessions";

/// Plays random sessions of the real agents, and checks TrueIdle at each quiet point.
#[derive(Parser)]
struct Arguments {
    /// Play fresh seeds until this many turns have run
    #[arg(long, default_value_t = 1000)]
    turns: usize,
    /// Replay this seed instead, and print its steps. It can be given several times
    #[arg(long = "seed", conflicts_with = "turns")]
    seeds: Vec<u64>,
    /// Play Copilot CLI, Qwen Code and OpenCode, in place of Claude Code and Codex
    #[arg(long)]
    others: bool,
    /// How many sandboxes run at once
    #[arg(long, default_value_t = 4)]
    jobs: usize,
}

#[derive(Default)]
struct Progress {
    tally: Tally,
    begun: usize,
    failed: Vec<u64>,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if sandbox::is_inside() {
        return play_and_keep_evidence(
            arguments.seeds[0],
            if arguments.others {
                crate::others::play
            } else {
                crate::play
            },
        );
    }
    let progress = Mutex::<Progress>::default();
    std::thread::scope(|scope| {
        for _ in 0..arguments.jobs {
            scope.spawn(|| {
                while let Some(seed) = next_seed(&arguments, &progress) {
                    play_in_a_sandbox(seed, &arguments, &progress);
                }
            });
        }
    });
    let Progress { tally, failed, .. } = progress.into_inner().unwrap();
    print!("\n{tally}");
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!(
        "\nFailed: {failed:?}. What the agents wrote is in the target folder, under {EVIDENCE}."
    );
    ExitCode::FAILURE
}

fn next_seed(arguments: &Arguments, progress: &Mutex<Progress>) -> Option<u64> {
    let mut progress = progress.lock().unwrap();
    progress.begun += 1;
    if !arguments.seeds.is_empty() {
        return arguments.seeds.get(progress.begun - 1).copied();
    }
    let turns = progress.tally.total("turns");
    // Where no agent can start, more seeds would bring no turns.
    let is_stuck = turns == 0 && !progress.failed.is_empty();
    (turns < arguments.turns && !is_stuck).then(|| RandomState::new().hash_one(()) % 1_000_000_000)
}

fn play_in_a_sandbox(seed: u64, arguments: &Arguments, progress: &Mutex<Progress>) {
    let mut command = sandbox::this_program(PLAIN);
    command.args(arguments.others.then_some("--others"));
    let output = command
        .args(["--seed", &seed.to_string()])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let mut progress = progress.lock().unwrap();
    let steps = progress
        .tally
        .absorb(&String::from_utf8_lossy(&output.stdout));
    let complaint = String::from_utf8_lossy(&output.stderr);
    let outcome = if output.status.success() {
        "passed"
    } else if complaint.contains(FAULT) {
        "failed a check"
    } else {
        "did not go as scripted"
    };
    progress.tally.add("seeds", outcome);
    if !output.status.success() {
        progress.failed.push(seed);
    }
    if !output.status.success() || !arguments.seeds.is_empty() {
        print!("\n{steps}{complaint}");
    }
    println!(
        "Seed {seed} {outcome}. Turns so far: {}",
        progress.tally.total("turns")
    );
}

fn play_and_keep_evidence(seed: u64, play: fn(u64)) -> ExitCode {
    let complain = panic::take_hook();

    panic::set_hook(Box::new(move |panic| {
        complain(panic);
        let folder = Path::new("/tmp/target").join(EVIDENCE);
        let kept = [
            "home/.claude/projects",
            "home/.claude/sessions",
            "home/status.log",
            "home/watch.log",
            "home/.codex/sessions",
            "home/.copilot/session-state",
            "home/.qwen",
            "home/.local/state/trueidle",
            "claude-0",
            "run",
        ];
        let mut tar = Command::new("tar");
        tar.arg("-czf")
            .arg(folder.join(format!("{seed}.tar.gz")))
            .args(["-C", "/tmp"])
            .args(kept);
        // Not every seed has each of them.
        _ = std::fs::create_dir_all(folder).and_then(|()| tar.output());
    }));
    tally::start_counting();
    play(seed);
    ExitCode::SUCCESS
}
