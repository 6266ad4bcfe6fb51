//! What the wrapper costs a host. `cat` stands in for the agent, so a frame crosses the wrapper twice.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use trueidle_tests::{measure, sandbox};

fn start(wrapped: bool) -> Child {
    let mut command = Command::new(if wrapped { sandbox::program("trueidle-claude") } else { "sh".into() });
    command.env("TRUEIDLE_CLAUDE", "sh").args([
        "-c",
        "exec cat",
        "--input-format=stream-json",
        "--output-format=stream-json",
    ]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

fn round_trips(wrapped: bool, count: usize) -> Vec<f64> {
    let frame = format!(
        "{}\n",
        serde_json::json!({"type": "assistant", "message": {"content": "word ".repeat(200)}})
    );
    let mut sent_at = Instant::now();
    let mut agent = start(wrapped);
    let mut replies = BufReader::new(agent.stdout.take().unwrap()).lines();
    let trip = |_| {
        agent.stdin.as_ref().unwrap().write_all(frame.as_bytes()).unwrap();
        replies.next().unwrap().unwrap();
        std::mem::replace(&mut sent_at, Instant::now()).elapsed().as_secs_f64() * 1000.
    };
    let times = (0..count).map(trip).collect();
    agent.wait().unwrap();
    times
}

fn main() {
    measure::enter(sandbox::PLAIN);
    let frame = |wrapped| measure::percentile(round_trips(wrapped, 20_000), 99);
    let start_up =
        |wrapped| measure::percentile((0..100).flat_map(|_| round_trips(wrapped, 1)).collect(), 50);
    println!("| The wrapper adds | |\n|---|---|");
    println!(
        "| To a 1 kB frame's round trip, at the 99th percentile of 20,000 | {:.2} ms |",
        frame(true) - frame(false)
    );
    println!("| To start-up, as a median of 100 | {:.1} ms |", start_up(true) - start_up(false));

    const LINE: u64 = 200_000_000;
    let mut agent = start(true);
    let mut input = agent.stdin.take().unwrap();
    let writer =
        std::thread::spawn(move || io::copy(&mut io::repeat(b'x').take(LINE), &mut input).map(|_| input));
    assert_eq!(io::copy(&mut agent.stdout.as_mut().unwrap().take(LINE), &mut io::sink()).unwrap(), LINE);
    println!(
        "| Peak memory while a 200 MB line passes each way | {:.1} MiB |",
        measure::peak_mib(agent.id())
    );
    drop(writer.join());
    agent.wait().unwrap();
}
