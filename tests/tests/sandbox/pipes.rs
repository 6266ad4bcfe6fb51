//! `run` and `wrap` beside pipes that are blocked, left open or very full. Scripts stand in for the
//! agent.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{Outcome, Watch, command, task_id, trueidle};
use trueidle_tests::sandbox::{self, count_running};
use trueidle_tests::waiting::{EndsInTime, Timed};
use trueidle_tests::{eventually, measure, sandboxed, until};

const STREAM: [&str; 3] = ["--output-format", "stream-json", "--verbose"];
const INIT: &str = r#"{"type":"system","subtype":"init","session_id":"one"}"#;
const RESULT: &str = r#"{"type":"result","num_turns":1,"result":"Fine."}"#;
/// What a hosted agent does after its last frame.
const AWAIT_THE_END: &str = "exec cat > /dev/null";

fn with_agent(script: &str, before: &[&str], arguments: &[&str]) -> Command {
    let mut command = command(before);
    command
        .args(["--", "bash", "-c", script, "claude"])
        .args(arguments);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run(script: &str, flags: &[&str], arguments: &[&str]) -> Command {
    with_agent(
        script,
        &[&["run"], flags].concat(),
        &[&["-p", "Go ahead"], arguments].concat(),
    )
}

fn wrap(script: &str) -> Command {
    let mut wrapper = with_agent(script, &["wrap"], &STREAM);
    wrapper
        .args(["--input-format", "stream-json"])
        .stdin(Stdio::piped());
    wrapper
}

/// A pipe's pages may be only half used when it is full.
fn await_full(pipe: &impl std::os::fd::AsFd) {
    until("the pipe to fill", || {
        rustix::io::ioctl_fionread(pipe).unwrap() > 32_000
    });
}

/// Leaves its input open, as `await_exit` does not.
fn code_of(child: &mut Child) -> Option<i32> {
    let _input = child.stdin.take();
    child.await_exit().code()
}

fn numbered_frames(count: usize) -> String {
    let frame = |number| {
        format!(
            "{}\n",
            json!({"type": "stream_event", "n": number, "x": "x".repeat(500)})
        )
    };
    (0..count).map(frame).collect()
}

#[sandboxed]
fn run_obeys_its_timeout_and_signals_while_nobody_reads() {
    fs::write(
        "/tmp/long",
        json!({"type": "result", "result": "x".repeat(1 << 20)}).to_string() + "\n",
    )
    .unwrap();
    let frames = format!("exec yes '{INIT}'");
    let result = "cat /tmp/long".to_owned();
    for (script, arguments) in [(&frames, &STREAM[..]), (&result, &[])] {
        let mut timed = run(script, &["--timeout", "1"], arguments).spawn().unwrap();
        assert_eq!(code_of(&mut timed), Some(124), "{script}");
        let said = Outcome::from(timed.await_output()).err;
        assert!(said.contains("output was not read"), "{said}");

        let mut signalled = run(script, &[], arguments).spawn().unwrap();
        await_full(signalled.stdout.as_ref().unwrap());
        sandbox::signal(signalled.id(), Signal::TERM);
        assert_eq!(code_of(&mut signalled), Some(143), "{script}");
    }
}

#[sandboxed]
fn run_obeys_its_timeout_whichever_other_pipe_is_stuck() {
    let request =
        r#"{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool"}}"#;
    let timed = |script: &str| run(script, &["--timeout", "1"], &[]);
    fs::write("/tmp/prompt", "x".repeat(1 << 20)).unwrap();
    let mut deaf = timed("exec sleep 900");
    deaf.stdin(fs::File::open("/tmp/prompt").unwrap());
    let mut unprompted = with_agent("exec sleep 900", &["run", "--timeout", "1"], &["-p"]);
    unprompted.stdin(Stdio::piped());
    for (stuck, mut command) in [
        ("the agent reads no prompt", deaf),
        (
            "the agent reads no answer",
            timed(&format!("yes '{request}' | head -5000; exec sleep 900")),
        ),
        ("the agent closes its output", timed("exec sleep 900 >&-")),
        ("nobody reads the errors", timed("exec yes >&2")),
        ("our input never ends", unprompted),
    ] {
        assert_eq!(code_of(&mut command.spawn().unwrap()), Some(124), "{stuck}");
        assert_eq!(count_running("sleep 900"), 0, "{stuck}");
    }
}

#[sandboxed]
fn a_grandchild_that_keeps_writing_keeps_neither_run_nor_wrap() {
    let script =
        format!("echo '{RESULT}'; yes '{INIT}' 2>&- & until test -e /tmp/go; do sleep 0.1; done");
    for mut command in [
        run(&script, &["--max-resumes", "0"], &STREAM),
        wrap(&script),
    ] {
        _ = fs::remove_file("/tmp/go");
        let mut child = command.spawn().unwrap();
        let mut output = Timed(child.stdout.take().unwrap());
        await_full(&output.0);
        fs::write("/tmp/go", "").unwrap();
        until("its output to end", || {
            output.read(&mut [0; 64 << 10]).unwrap() == 0
        });
        assert!(code_of(&mut child).is_some());
    }
}

#[sandboxed]
fn a_reader_that_is_only_slow_gets_everything_in_order() {
    let frames = format!("{INIT}\n{}{RESULT}\n", numbered_frames(200));
    fs::write("/tmp/frames", &frames).unwrap();
    let script = "cat /tmp/frames";
    for mut command in [run(script, &["--timeout", "600"], &STREAM), wrap(script)] {
        let child = command.spawn().unwrap();
        await_full(child.stdout.as_ref().unwrap());
        // This takes longer than a reader is given after a signal.
        std::thread::sleep(std::time::Duration::from_secs(4));
        let outcome = Outcome::from(child.await_output());
        assert!(
            outcome.code == 0 && outcome.out == frames,
            "{}: {}",
            outcome.code,
            outcome.err
        );
    }
}

#[sandboxed]
fn wrap_obeys_a_signal_while_its_host_does_not_read() {
    // The second agent has exited, with its last bytes still in the wrapper.
    for (script, has_exited) in [
        ("exec yes", false),
        ("head -c 100000 /dev/zero; touch /tmp/done", true),
    ] {
        let mut wrapper = wrap(script).spawn().unwrap();
        await_full(wrapper.stdout.as_ref().unwrap());
        until("the agent", || {
            fs::exists("/tmp/done").unwrap() == has_exited
        });
        sandbox::signal(wrapper.id(), Signal::TERM);
        assert_eq!(
            wrapper.await_exit().signal(),
            Some(Signal::TERM.as_raw()),
            "{script}"
        );
    }
}

#[sandboxed]
fn a_wrapper_answers_a_stop_while_its_agent_does_not_read() {
    let task = json!({"task_id": "a1", "task_type": "local_agent", "description": "Review"});
    let level = json!({"type": "system", "subtype": "background_tasks_changed", "tasks": [task]});
    let mut wrapper = wrap(&format!("echo '{INIT}'; echo '{level}'; exec sleep 900"))
        .spawn()
        .unwrap();
    let mut input = wrapper.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(&vec![b'x'; 1 << 20]));
    let agent = eventually("the agent", || sandbox::pids_running("sleep 900").pop());
    await_full(&fs::File::open(format!("/proc/{agent}/fd/0")).unwrap());
    let refused = trueidle(&["stop", &task_id("Review")]);
    assert!(refused.err.contains("has not ended it"), "{refused:?}");
    sandbox::kill(&mut wrapper);
}

#[sandboxed]
fn a_giant_frame_arrives_whole_and_is_not_held_in_memory() {
    let frames = format!(
        "{INIT}\n{{\"type\":\"user\",\"x\":\"{}\"}}\n{RESULT}\n",
        "x".repeat(80 << 20)
    );
    fs::write("/tmp/frames", &frames).unwrap();
    for mut command in [
        run("cat /tmp/frames", &[], &STREAM),
        wrap("cat /tmp/frames"),
    ] {
        let mut child = command.spawn().unwrap();
        let mut output = Timed(child.stdout.take().unwrap());
        let mut got = vec![0; 79 << 20];
        output.read_exact(&mut got).unwrap();
        assert!(measure::peak_mib(child.id()) < 64.);
        output.read_to_end(&mut got).unwrap();
        assert!(got == frames.as_bytes());
        assert_eq!(code_of(&mut child), Some(0));
    }
}

#[sandboxed]
fn a_giant_result_ends_the_turn_and_is_printed_whole() {
    let text = "A \"line\" with a \\, an é and a 🦀.\n".repeat(150_000) + "The end.";
    let denials = vec![json!({"tool_name": "Write"}); 200_000];
    let result =
        json!({"permission_denials": denials, "result": text, "type": "result", "num_turns": 1});
    let escaped = result.to_string().replace('🦀', r"\ud83e\udd80");
    fs::write("/tmp/frames", format!("{INIT}\n{escaped}\n")).unwrap();
    let script = format!("cat /tmp/frames; {AWAIT_THE_END}");
    let printed =
        |arguments| Outcome::from(run(&script, &[], arguments).spawn().unwrap().await_output());
    assert!(printed(&[]).out == text + "\n");
    assert!(
        serde_json::from_str::<Value>(&printed(&["--output-format=json"]).out).unwrap() == result
    );

    let watch = Watch::start(&[]);
    let mut wrapper = wrap(&script).stdout(Stdio::null()).spawn().unwrap();
    watch.assert_alerts(&["done"]);
    assert!(wrapper.await_exit().success());

    let homeless = run(&script, &[], &[])
        .env("TMPDIR", "/tmp/nowhere")
        .spawn()
        .unwrap();
    let refused = Outcome::from(homeless.await_output());
    assert!(
        refused.code == 1 && refused.err.contains("/tmp/nowhere"),
        "{refused:?}"
    );
}

#[sandboxed]
fn a_prompt_beyond_the_agents_own_limit_is_refused() {
    fs::write("/tmp/prompt", vec![b'x'; 11 << 20]).unwrap();
    let long = run("exit 9", &[], &[])
        .stdin(fs::File::open("/tmp/prompt").unwrap())
        .spawn()
        .unwrap();
    let refused = Outcome::from(long.await_output());
    assert!(
        refused.code == 1 && refused.err.contains("10 MiB"),
        "{refused:?}"
    );
}
