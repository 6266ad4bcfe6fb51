//! What the wrapper costs a host, and `run` a script. `cat` stands in for the agent, so a frame
//! crosses the wrapper twice.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use trueidle_tests::{cli, measure, sandbox};

const LINE: u64 = 200_000_000;

fn start(wrapped: bool) -> Child {
    let mut command = Command::new(if wrapped {
        sandbox::program("trueidle-claude")
    } else {
        "sh".into()
    });
    command.env("TRUEIDLE_CLAUDE", "sh").args([
        "-c",
        "exec cat",
        "--input-format=stream-json",
        "--output-format=stream-json",
    ]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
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
        agent
            .stdin
            .as_ref()
            .unwrap()
            .write_all(frame.as_bytes())
            .unwrap();
        replies.next().unwrap().unwrap();
        std::mem::replace(&mut sent_at, Instant::now())
            .elapsed()
            .as_secs_f64()
            * 1000.
    };
    let times = (0..count).map(trip).collect();
    agent.wait().unwrap();
    times
}

/// The peak memory of a command whose agent prints one giant frame.
fn peak_with_a_giant_frame(command: &str, format: &str) -> f64 {
    let opening = r#"{"type":"result","result":""#;
    let closing = r#""}"#;
    let frame =
        format!("printf '{opening}'; head -c {LINE} /dev/zero | tr '\\0' x; echo '{closing}'");
    let mut child = cli::command(&[
        command,
        "--",
        "sh",
        "-c",
        &frame,
        "claude",
        "-p",
        "Go",
        "--output-format",
        format,
    ]);
    let mut child = child
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = child.stdout.take().unwrap();
    let mut count = |most| io::copy(&mut output.by_ref().take(most), &mut io::sink()).unwrap();
    // The wrapper is measured while it still waits to write the last megabyte.
    let first = count(LINE - 1_000_000);
    let peak = measure::peak_mib(child.id());
    let rest = count(u64::MAX);
    let around = if format == "text" {
        0
    } else {
        opening.len() + closing.len()
    };
    assert_eq!(first + rest, LINE + around as u64 + 1);
    assert!(child.wait().unwrap().success());
    peak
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
    println!(
        "| To start-up, as a median of 100 | {:.1} ms |",
        start_up(true) - start_up(false)
    );

    let mut agent = start(true);
    let mut input = agent.stdin.take().unwrap();
    let writer = std::thread::spawn(move || {
        io::copy(&mut io::repeat(b'x').take(LINE), &mut input).map(|_| input)
    });
    assert_eq!(
        io::copy(
            &mut agent.stdout.as_mut().unwrap().take(LINE),
            &mut io::sink()
        )
        .unwrap(),
        LINE
    );
    println!(
        "| Peak memory while a 200 MB line passes each way | {:.1} MiB |",
        measure::peak_mib(agent.id())
    );
    drop(writer.join());
    agent.wait().unwrap();
    for (command, format) in [
        ("wrap", "stream-json"),
        ("run", "stream-json"),
        ("run", "text"),
    ] {
        let peak = peak_with_a_giant_frame(command, format);
        println!(
            "| Peak memory of `{command}` with a 200 MB result, as `{format}` | {peak:.1} MiB |"
        );
    }
}
