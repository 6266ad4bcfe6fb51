//! Synthetic homes for the benchmarks, with rows in the size and layout that the real agent writes.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::Duration;

use serde_json::{Value, json};
use trueidle_engine::now;
use trueidle_view::Finished;

use crate::stand_in::StandIn;

pub const MB: usize = 1_000_000;
pub const SHELLS: usize = 3;
const PROSE: &str =
    "fn total(cart: &Cart) -> u64 {\n\tlog(\"adding up…\"); cart.items().map(price).sum()\n}\n";

/// Writes the rows of one turn.
struct Turn<'a> {
    session: &'a str,
    number: usize,
    rows: Vec<String>,
}

impl Turn<'_> {
    fn uuid(&self) -> String {
        format!(
            "{:08x}-0000-4000-8000-{:012x}",
            self.number,
            self.rows.len()
        )
    }

    fn add(&mut self, body: &str) {
        let (uuid, session) = (self.uuid(), self.session);
        let tail = format!(
            r#""timestamp":"{}","userType":"external","entrypoint":"cli","cwd":"/tmp/home/shop","sessionId":"{session}","version":"2.1.358""#,
            now()
        );
        self.rows.push(format!(
            "{{\"parentUuid\":\"{uuid}\",\"isSidechain\":false,{body},\"uuid\":\"{uuid}\",{tail}}}\n"
        ));
    }

    fn prompt(&mut self, text: &str, origin: &str) {
        let text = json!(text);
        self.add(&format!(
            r#""type":"user","message":{{"role":"user","content":{text}}},"origin":{{"kind":"{origin}"}}"#
        ));
    }

    fn reply(&mut self, block: &str, stop: &str) {
        let uuid = self.uuid();
        let digests = json!(vec!["0123456789abcdef".repeat(4); 14]);
        self.rows.push(format!(
            "{{\"type\":\"api-request\",\"id\":\"{uuid}\",\"tail\":{digests}}}\n"
        ));
        let id = format!("{}_{}_{}", self.session, self.number, self.rows.len());
        let output = 20 + (self.number + self.rows.len()) % 200;
        let usage = format!(
            r#"{{"input_tokens":100,"cache_creation_input_tokens":7,"cache_read_input_tokens":40000,"output_tokens":{output},"service_tier":"standard"}}"#
        );
        self.add(&format!(
            r#""message":{{"id":"msg_{id}","type":"message","role":"assistant","model":"claude-opus-5-6","content":[{block}],"stop_reason":"{stop}","usage":{usage}}},"type":"assistant""#
        ));
    }

    fn run(&mut self, input: &Value, output: &str, answer: &Value) {
        let id = format!("toolu_{}_{}", self.number, self.rows.len());
        let call = format!(r#"{{"type":"tool_use","id":"{id}","name":"Bash","input":{input}}}"#);
        self.reply(&call, "tool_use");
        let output = json!(output);
        let result = format!(r#"{{"tool_use_id":"{id}","type":"tool_result","content":{output}}}"#);
        self.add(&format!(
            r#""type":"user","message":{{"role":"user","content":[{result}]}},"toolUseResult":{answer}"#
        ));
    }

    fn end(&mut self) {
        let text = json!(PROSE.repeat(3));
        self.reply(&format!(r#"{{"type":"text","text":{text}}}"#), "end_turn");
        self.add(r#""type":"system","subtype":"turn_duration","durationMs":1320"#);
    }
}

/// The rows of one turn of ordinary work. `number` varies its length and the size of its outputs.
pub fn turn(session: &str, number: usize) -> Vec<String> {
    let mut turn = Turn {
        session,
        number,
        rows: Vec::new(),
    };
    turn.prompt("Carry on", "human");
    for call in 0..=number % 12 {
        let output = PROSE.repeat([1, 2, 4, 8, 8, 16, 32, 160][(number + call * 3) % 8]);
        turn.run(
            &json!({"command": "cargo test"}),
            &output,
            &json!({"stdout": output}),
        );
    }
    turn.end();
    turn.rows
}

/// The rows of a turn that starts a shell, and of the one that its end wakes.
fn turn_with_a_shell(session: &str, number: usize) -> Vec<String> {
    let task = format!("b{number:08x}");
    let path = format!("/tmp/claude-0/a project/{session}/tasks/{task}.output");
    let mut turn = Turn {
        session,
        number,
        rows: Vec::new(),
    };
    turn.prompt("Carry on", "human");
    turn.run(
        &json!({"command": "cargo build", "description": "Build", "run_in_background": true}),
        &format!(
            "Command running in background with ID: {task}. Output is being written to: {path}."
        ),
        &json!({"stdout": "", "backgroundTaskId": task, "backgroundOutputPath": path}),
    );
    turn.end();
    let notice = format!(
        "<task-notification>\n<task-id>{task}</task-id>\n<output-file>{path}</output-file>\n<status>completed</status>\n\
         <summary>Background command \"Build\" completed (exit code 0)</summary>\n</task-notification>"
    );
    let queue = format!(r#""type":"queue-operation","timestamp":"{}""#, now());
    turn.rows.extend([
        format!(
            "{{{queue},\"operation\":\"enqueue\",\"content\":{}}}\n",
            json!(notice)
        ),
        format!("{{{queue},\"operation\":\"dequeue\"}}\n"),
    ]);
    turn.prompt(&notice, "task-notification");
    turn.end();
    turn.rows
}

/// Appends whole turns, of about this many bytes in all. One in five starts a shell.
pub fn pad(file: File, session: &str, bytes: usize) {
    let mut file = BufWriter::new(file);
    let mut written = 0;
    for number in 0.. {
        let rows_of = if number % 5 == 4 {
            turn_with_a_shell
        } else {
            turn
        };
        let row = rows_of(session, number).concat();
        file.write_all(row.as_bytes()).unwrap();
        written += row.len();
        if written >= bytes {
            return;
        }
    }
}

pub fn pad_transcript(agent: &StandIn, bytes: usize) {
    pad(
        File::options()
            .create(true)
            .append(true)
            .open(&agent.transcript)
            .unwrap(),
        &agent.session,
        bytes,
    );
}

pub fn start_shells(agent: &mut StandIn) {
    for shell in 0..SHELLS {
        agent.run_shell(
            &format!("b{}x{shell}", agent.process.id()),
            "Build",
            "echo ready; exec sleep 86400",
        );
    }
}

/// Sessions at rest, each with three live shells that began early in a 5 MB transcript.
pub fn sessions(numbers: std::ops::Range<usize>) -> Vec<StandIn> {
    let session = |number| {
        let mut agent = StandIn::start(&format!("project-{number}"));
        fs::create_dir_all(agent.entry["cwd"].as_str().unwrap()).unwrap();
        start_shells(&mut agent);
        pad_transcript(&agent, 5 * MB);
        agent
    };
    numbers.map(session).collect()
}

/// A rest of a session that has gone.
pub fn past_rest(number: usize, age: Duration) -> Finished {
    let stored: Value = serde_json::from_str(include_str!("../fixtures/history-v1.json")).unwrap();
    let rest: Finished = serde_json::from_value(stored["rest"].clone()).unwrap();
    let at = now() - age;
    Finished {
        at,
        cause_at: at,
        key: format!("{number}-1").into(),
        session: format!("past{number}").into(),
        ..rest
    }
}
