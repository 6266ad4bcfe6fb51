//! `wrap` and `follow` with stand-ins for the agent, which can misbehave on demand.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{Outcome, Watch, command, status, task_id, tasks, trueidle};
use trueidle_tests::sandbox::{self, count_running, output_of, pids_running, program};
use trueidle_tests::waiting::{EndsInTime, Timed};
use trueidle_tests::{sandboxed, until};

const STREAMS: [&str; 4] = [
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
];

fn wrapped(script: &str) -> Command {
    let mut wrapper = command(&["wrap", "--", "bash", "-c", script, "agent"]);
    wrapper
        .args(STREAMS)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    wrapper
}

fn first_line(child: &mut Child) -> String {
    let mut output = BufReader::new(Timed(child.stdout.take().unwrap()));
    let line = output.by_ref().lines().next().unwrap().unwrap();
    child.stdout = Some(output.into_inner().0);
    line
}

/// Each of its threads waits for something.
fn is_asleep(pid: u32) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    threads.all(|thread| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") S "))
    })
}

fn lines(frames: &[Value]) -> String {
    frames.iter().map(|frame| format!("{frame}\n")).collect()
}

fn turn(tasks: &[&str], reply: &str) -> String {
    let listed: Vec<_> = tasks
        .iter()
        .map(|id| json!({"task_id": id, "task_type": "local_agent", "description": id}))
        .collect();
    lines(&[
        json!({"type": "system", "subtype": "init", "session_id": "remote", "cwd": "/srv/shop"}),
        json!({"type": "system", "subtype": "background_tasks_changed", "tasks": listed}),
        json!({"type": "assistant", "message": {"content": reply}}),
        json!({"type": "result", "num_turns": 1}),
    ])
}

#[sandboxed]
fn any_bytes_pass_both_ways_even_when_the_journal_is_unusable() {
    let bytes = [
        turn(&["a1"], "Hi").as_bytes(),
        b"\xff\0not json\r\n\n",
        &vec![b'x'; 20 << 20],
        b"\n{\"unfinished",
    ]
    .concat();
    for _ in 0..2 {
        let mut wrapper = wrapped("cat; echo oops >&2; exit 7").spawn().unwrap();
        let mut input = wrapper.stdin.take().unwrap();
        let sent = bytes.clone();
        std::thread::spawn(move || input.write_all(&sent));
        let output = wrapper.await_output();
        assert!(output.stdout == bytes);
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(7), &b"oops\n"[..])
        );
        fs::remove_dir_all("/tmp/run/trueidle")
            .or_else(|_| fs::remove_file("/tmp/run/trueidle"))
            .unwrap();
        fs::write("/tmp/run/trueidle", "in the way").unwrap();
    }
}

#[sandboxed]
fn signals_reach_the_agent_and_nothing_outlives_the_wrapper() {
    let mut trapping = wrapped("trap 'exit 5' TERM; echo ready; while sleep 0.1; do :; done")
        .spawn()
        .unwrap();
    first_line(&mut trapping);
    sandbox::signal(trapping.id(), Signal::TERM);
    assert_eq!(trapping.await_exit().code(), Some(5));
    for signal in [Signal::HUP, Signal::KILL] {
        let mut wrapper = wrapped("echo ready; exec sleep 900").spawn().unwrap();
        first_line(&mut wrapper);
        sandbox::signal(wrapper.id(), signal);
        assert_eq!(wrapper.await_exit().signal(), Some(signal.as_raw()));
        until("the agent to go", || count_running("sleep 900") == 0);
    }
    // A grandchild that keeps the pipe open does not keep the wrapper.
    assert!(
        wrapped("sleep 901 & exit 0")
            .spawn()
            .unwrap()
            .await_exit()
            .success()
    );
}

#[sandboxed]
fn a_host_that_does_not_read_holds_the_agent_back() {
    let writer = "head -c 5000000 /dev/zero";
    let mut wrapper = wrapped(&format!("{writer}; touch /tmp/written"))
        .spawn()
        .unwrap();
    let mut output = Timed(wrapper.stdout.take().unwrap());
    let is_written = || fs::exists("/tmp/written").unwrap();
    until("the agent and the wrapper to block", || {
        is_written() || pids_running(writer).into_iter().any(is_asleep) && is_asleep(wrapper.id())
    });
    // However much the host takes, the agent is only a few buffers ahead of it.
    for _ in 0..400 {
        assert!(!is_written());
        output.read_exact(&mut [0; 10_000]).unwrap();
    }
    assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 1_000_000);
    assert!(wrapper.await_exit().success());
}

#[sandboxed]
fn a_request_waits_for_the_end_of_the_hosts_line_and_the_socket_takes_nothing_else() {
    fs::write("/tmp/frames", turn(&["a1"], "Hi")).unwrap();
    let mut wrapper = wrapped("cat /tmp/frames; cat > /tmp/received")
        .spawn()
        .unwrap();
    let mut input = wrapper.stdin.take().unwrap();
    input.write_all(b"{\"half\":").unwrap();
    until("the half line", || {
        fs::read("/tmp/received").is_ok_and(|bytes| !bytes.is_empty())
    });
    let refused = trueidle(&["stop", &task_id("a1")]);
    assert!(
        refused.code == 1 && refused.err.contains("has not ended it"),
        "{refused:?}"
    );
    assert_eq!(tasks(&status())[0]["state"], "running");

    let socket = output_of(&["sh", "-c", "ls /tmp/run/trueidle/journal-v1/*.sock"]);
    assert_eq!(
        fs::metadata(socket.trim()).unwrap().permissions().mode() & 0o777,
        0o600
    );
    let mut connection = UnixStream::connect(socket.trim()).unwrap();
    connection.write_all(b"{\"type\":\"user\"}\n").unwrap();
    assert!(
        BufReader::new(Timed(connection))
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .contains("not a Stop or a Reset")
    );

    input.write_all(b"1}\n{}\n").unwrap();
    drop(input);
    assert!(wrapper.await_exit().success() && !fs::exists(socket.trim()).unwrap());
    let received = fs::read_to_string("/tmp/received").unwrap();
    assert!(
        matches!(received.lines().collect::<Vec<_>>()[..], ["{\"half\":1}", stop, "{}"] if stop.contains("stop_task"))
    );
}

#[sandboxed]
fn trueidle_claude_becomes_the_agent_and_never_runs_itself() {
    fs::create_dir("/tmp/real").unwrap();
    std::os::unix::fs::symlink(program("trueidle-claude"), "/tmp/bin/claude").unwrap();
    let launch = || {
        Command::new("claude")
            .arg("--help")
            .env("PATH", "/tmp/bin:/tmp/real")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    assert_eq!(launch().await_exit().code(), Some(127));
    fs::write("/tmp/real/claude", "#!/bin/sh\necho $$ $1").unwrap();
    fs::set_permissions("/tmp/real/claude", PermissionsExt::from_mode(0o755)).unwrap();
    let agent = launch();
    let pid = agent.id();
    assert_eq!(
        Outcome::from(agent.await_output()).out,
        format!("{pid} --help\n")
    );
}

#[sandboxed]
fn a_remote_stream_notifies_is_never_signalled_and_is_unfinished_if_it_breaks_off() {
    let watch = Watch::start(&[]);
    let mut follow = command(&["follow", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = follow.stdin.take().unwrap();
    let sent = [turn(&[], "Done."), turn(&["a1"], "Started.")];
    input.write_all(sent[0].as_bytes()).unwrap();
    watch.assert_alerts(&["done"]);
    assert_eq!(watch.lines_of_type("alert")[0]["text"], "Done.");
    input.write_all(sent[1].as_bytes()).unwrap();
    assert_eq!(
        (
            trueidle(&["stop", &task_id("a1")]).code,
            trueidle(&["reset", "remote", "--yes"]).code
        ),
        (1, 1)
    );
    drop(input);
    assert_eq!(Outcome::from(follow.await_output()).out, sent.concat());
    watch.assert_alerts(&["done", "unfinished"]);
    assert_eq!(watch.latest()["sessions"], json!([]));
}

#[sandboxed]
fn a_followed_file_alerts_nothing_for_its_past_and_its_journal_stays_small() {
    assert!(
        trueidle(&["follow", "/tmp/stream"])
            .err
            .contains("No such file")
    );
    let watch = Watch::start(&[]);
    fs::write("/tmp/stream", turn(&[], "Old news.")).unwrap();
    let mut follow = command(&["follow", "/tmp/stream"]).spawn().unwrap();
    until("the session", || {
        watch.latest()["sessions"][0]["state"] == "idle"
    });
    watch.assert_alerts(&[]);

    let mut file = OpenOptions::new().append(true).open("/tmp/stream").unwrap();
    for batch in 0..30 {
        file.write_all(
            turn(&["a1", &format!("batch{batch}")], "Waiting.")
                .repeat(100)
                .as_bytes(),
        )
        .unwrap();
        task_id(&format!("batch{batch}"));
    }
    let size = output_of(&[
        "sh",
        "-c",
        "cat /tmp/run/trueidle/journal-v1/*.stream | wc -c",
    ]);
    assert!(size.trim().parse::<u32>().unwrap() < 1 << 20);
    file.write_all(turn(&[], "Done.").as_bytes()).unwrap();
    watch.assert_alerts(&["done"]);
    sandbox::signal(follow.id(), Signal::INT);
    assert_eq!(follow.await_exit().code(), Some(130));
}
