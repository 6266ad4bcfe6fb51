//! Each released JSON field is still printed, with the same type.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use trueidle_lifecycle::{Agent, AlertKind, Ending, SessionState, TaskKind, TaskState, Time};
use trueidle_tests::cli::{Watch, succeeds, trueidle};
use trueidle_tests::recording::{Recording, Step};
use trueidle_tests::sandbox::{self, PLAIN};
use trueidle_tests::stand_in::StandIn;

const RELEASED: &str = include_str!("../../fixtures/released/json-fields.txt");
/// Its keys are data.
const MAP: &str = "unrecognised";

/// The types that each path has been seen with. Which fields may be null is pinned with the libraries' types.
#[derive(Default)]
struct Fields(BTreeMap<String, BTreeSet<String>>);

impl Fields {
    fn add(&mut self, path: &str, value: &Value) {
        self.0.entry(path.into()).or_default();
        let kind = match value {
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "integer",
            Value::String(text) if text.parse::<Time>().is_ok() => "time",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| self.add(&format!("{path}[]"), item));
                "array"
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.add(&format!("{path}.{}", if path.ends_with(MAP) { "*" } else { name }), field);
                }
                "object"
            }
        };
        self.0.entry(path.into()).or_default().insert(kind.into());
    }

    /// Each line is named by its `type`, so that this is pinned too.
    fn add_lines(&mut self, output: &str) {
        for line in output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let version = line.get("version").map(|version| format!("-v{version}")).unwrap_or_default();
            self.add(&format!("{}{version}", line["type"].as_str().unwrap_or("show")), &line);
        }
    }

    fn listing(&self) -> String {
        let line = |(path, kinds): (&String, &BTreeSet<String>)| {
            format!("{path}:{}\n", String::from_iter(kinds.iter().map(|kind| format!(" {kind}"))))
        };
        self.0.iter().map(line).collect()
    }
}

/// Between them, they have each kind of task, a question, a setback and a failure.
const STREAMS: [&str; 6] = [
    "api_error_400",
    "cron_recurring",
    "host_stops_each_kind",
    "permission_request",
    "shell_fails",
    "subagent_with_shell",
];

fn replayed(name: &str) -> String {
    let steps = Recording::load(&format!("headless-2.1.358/{name}")).steps.into_iter();
    let frames = steps.filter_map(|(_, step)| match step {
        Step::Stream(frame) => Some(format!("{frame}\n")),
        _ => None,
    });
    fs::write("stream", frames.collect::<String>()).unwrap();
    succeeds(&["replay", "stream", "--json"])
}

#[test]
fn every_field_keeps_its_name_and_type() {
    sandbox::run(PLAIN, || {
        let (mut fields, watch, mut agent) = (Fields::default(), Watch::start(&[]), StandIn::start("shop"));
        agent.entry["name"] = "Fix checkout".into();
        agent.begin_turn();
        agent.append(json!({"type": "from-the-future"}));
        agent.append_bytes(b"{torn\n");
        agent.end_turn("Done.", "idle");
        watch.assert_alerts(&["done"]);
        let server = "exec node -e 'require(\"net\").createServer().listen(8123, () => console.log(\"up\"))'";
        agent.run_shell("b1", "Serve", server);
        trueidle_tests::until("the server", || succeeds(&["output", "b1"]) == "up\n");

        for line in [watch.latest()].iter().chain(&watch.lines_of_type("alert")) {
            fields.add_lines(&line.to_string());
        }
        for command in [&["status", "--json"][..], &["show", "b1", "--json"], &["doctor", "--json"]] {
            fields.add_lines(&trueidle(command).out);
        }
        STREAMS.iter().for_each(|name| fields.add_lines(&replayed(name)));

        // `scripts/pin-release` takes the next release's listing from here.
        let listing = fields.listing();
        fs::write("/tmp/target/json-fields.txt", &listing).unwrap();
        // A field that was only ever null is listed without a type.
        let is_kept = |line: &str| {
            listing.lines().any(|now| now == line || (line.ends_with(':') && now.starts_with(line)))
        };
        let changed: Vec<_> = RELEASED.lines().filter(|line| !is_kept(line)).collect();
        assert!(changed.is_empty(), "gone or changed:\n{}\n\nnow:\n{listing}", changed.join("\n"));
    });
}

#[test]
fn every_value_keeps_its_spelling() {
    use AlertKind::{Done, Runaway, Stalled, Unfinished};
    use SessionState::{Background, Ended, Idle, Scheduled, Unknown, Working};
    use TaskKind::{Monitor, Other, Schedule, Shell, Subagent, Workflow};

    assert_eq!(json!([Agent::ClaudeCode, Agent::Codex]), json!(["claude-code", "codex"]));
    assert_eq!(
        json!([SessionState::NeedsInput, Working, Background, Scheduled, Idle, Ended, Unknown]),
        json!(["needs_input", "working", "background", "scheduled", "idle", "ended", "unknown"])
    );
    assert_eq!(
        json!([Shell, Monitor, Subagent, Workflow, Schedule, Other]),
        json!(["shell", "monitor", "subagent", "workflow", "schedule", "other"])
    );
    assert_eq!(json!([TaskState::Running, TaskState::Stopping]), json!(["running", "stopping"]));
    assert_eq!(
        json!([Ending::Completed, Ending::Failed, Ending::Stopped]),
        json!(["completed", "failed", "stopped"])
    );
    assert_eq!(
        json!([Done, AlertKind::Failed, Unfinished, Stalled, AlertKind::NeedsInput, Runaway]),
        json!(["done", "failed", "unfinished", "stalled", "needs_input", "runaway"])
    );
}

#[test]
fn doctor_keeps_its_checks_and_their_statuses() {
    sandbox::run(PLAIN, || {
        let report: Value = serde_json::from_str(&trueidle(&["doctor", "--json"]).out).unwrap();
        let checks = report["checks"].as_array().unwrap();
        for (status, names) in [
            ("ok", &["version", "agents", "watches", "settings", "files", "log"][..]),
            ("note", &["tray", "notifications", "plugin"]),
            ("fault", &["roots"]),
        ] {
            for name in names {
                let is_there = checks.iter().any(|check| check["name"] == *name && check["status"] == status);
                assert!(is_there, "{name} is not {status}: {report}");
            }
        }
    });
}
