//! What it costs to watch one real session of each of the five agents, and to look for agents that
//! are not there.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{sessions, status, succeeds, tasks};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::model::{Model, shell};
use trueidle_tests::other_agents::{Agent, submit};
use trueidle_tests::sandbox::{self, program, tool};
use trueidle_tests::{measure, until};

const SERVE: &str = "sleep 900; echo served";

fn main() {
    measure::enter(sandbox::DESKTOP);
    let mut times: Vec<_> = (0..101)
        .map(|_| {
            Some(Instant::now())
                .inspect(|_| _ = status())
                .unwrap()
                .elapsed()
        })
        .collect();
    times.sort();
    println!(
        "With no agent installed, `status` takes {:.1} ms.\n",
        times[50].as_secs_f64() * 1000.0
    );

    let others = [Agent::Copilot, Agent::Qwen, Agent::OpenCode];
    for other in others {
        other.prepare();
    }
    succeeds(&["hooks", "install", "claude-code", "qwen-code", "opencode"]);
    let claude = Interactive::start(vec![("Serve it", vec![shell("Server", SERVE)])]);
    claude.submit("Serve it");
    let codex = Codex::prepare(
        codex::UNSANDBOXED,
        vec![("Serve it", vec![codex::terminals(&[SERVE.into()])])],
    );
    let mut codex_host = codex.serve(1, "Serve it");
    let _panes = others.map(|agent| {
        let (work, flags) = match agent {
            Agent::OpenCode => (agent.foreground("sleep 900 >/dev/null 2>&1 &"), &[][..]),
            _ => (agent.shell("Server", SERVE), &["--yolo"][..]),
        };
        let pane = agent.open(&Model::start(vec![("Serve it", vec![work])]), flags);
        submit(&pane, "Serve it");
        pane
    });
    until("a row of each", || {
        sessions(&status()).len() == 5 && tasks(&status()).len() == 5
    });

    let start = |program: PathBuf, arguments: &[&str]| {
        Command::new(program)
            .args(arguments)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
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
    println!("| Five agents, while nothing changes | CPU, % of a core over 60 s |\n|---|---|");
    for ((name, mut child), share) in running.into_iter().zip(shares) {
        println!("| {name} | {share:.3} |");
        sandbox::kill(&mut child);
    }
    sandbox::kill(&mut codex_host);
}
