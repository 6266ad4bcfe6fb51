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

/// The rows of one turn of ordinary work. `number` varies its length and the size of its outputs.
pub fn turn(session: &str, number: usize) -> Vec<String> {
    let uuid = format!("{number:08x}-0000-4000-8000-000000000000");
    let row = |body: String| {
        let tail = format!(
            r#""timestamp":"{}","userType":"external","entrypoint":"cli","cwd":"/tmp/home/shop","sessionId":"{session}","version":"2.1.358""#,
            now()
        );
        format!(
            "{{\"parentUuid\":\"{uuid}\",\"isSidechain\":false,{body},\"uuid\":\"{uuid}\",{tail}}}\n"
        )
    };
    let request = format!(
        "{{\"type\":\"api-request\",\"id\":\"{uuid}\",\"tail\":{}}}\n",
        json!(vec!["0123456789abcdef".repeat(4); 14])
    );
    let reply = |block: String, stop: &str| {
        let usage = r#"{"input_tokens":100,"cache_creation_input_tokens":0,"cache_read_input_tokens":40000,"output_tokens":90,"service_tier":"standard"}"#;
        row(format!(
            r#""message":{{"id":"msg_{number}","type":"message","role":"assistant","model":"claude-opus-5-6","content":[{block}],"stop_reason":"{stop}","usage":{usage}}},"type":"assistant""#
        ))
    };
    let mut rows = vec![row(
        r#""type":"user","message":{"role":"user","content":"Carry on"},"origin":{"kind":"human"}"#
            .into(),
    )];
    for call in 0..=number % 12 {
        let id = format!("toolu_{number}_{call}");
        let output = json!(PROSE.repeat([1, 2, 4, 8, 8, 16, 32, 160][(number + call * 3) % 8]));
        let result = format!(r#"{{"tool_use_id":"{id}","type":"tool_result","content":{output}}}"#);
        rows.extend([
            request.clone(),
            reply(format!(r#"{{"type":"tool_use","id":"{id}","name":"Bash","input":{{"command":"cargo test"}}}}"#), "tool_use"),
            row(format!(r#""type":"user","message":{{"role":"user","content":[{result}]}},"toolUseResult":{{"stdout":{output}}}"#)),
        ]);
    }
    let text = json!({"type": "text", "text": PROSE.repeat(3)}).to_string();
    rows.extend([
        request,
        reply(text, "end_turn"),
        row(r#""type":"system","subtype":"turn_duration","durationMs":1320"#.into()),
    ]);
    rows
}

/// Appends whole turns, of about this many bytes in all.
pub fn pad(file: File, session: &str, bytes: usize) {
    let mut file = BufWriter::new(file);
    let mut written = 0;
    for row in (0..).map(|number| turn(session, number).concat()) {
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
