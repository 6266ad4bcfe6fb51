//! What an opened session or subagent shows, from its rollouts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use trueidle_lifecycle::{Session, Task, Time};

use crate::json::epoch_time;
use crate::recap::{DETAILS_CHARACTERS, Later, Recap, SubagentDetails};

/// A word that is longer than this is taken for cipher text.
const LONGEST_PLAIN_WORD: usize = 80;

pub fn of_session(paths: Vec<PathBuf>, session: &Session, since: Time) -> Later<Recap> {
    // A command is recorded only when it ends.
    let runs = |task: &&Task| {
        task.facts.kind.has_process() && !task.is_leftover() && task.started_at() >= since
    };
    let commands = session.tasks().filter(runs).count();
    Box::new(move || {
        // A forked subagent's rollout begins with a copy of its parent's.
        let mut recap = Recap {
            commands,
            ..Recap::default()
        };
        let mut counted = BTreeSet::new();
        for path in paths {
            recap.read(&path, since, |recap, line| {
                let record: Value = serde_json::from_slice(line).unwrap_or_default();
                let payload = &record["payload"];
                let started_at = payload["started_at_ms"].as_f64().map(epoch_time);
                let name = [
                    &payload["type"],
                    &payload["turn_id"],
                    &payload["item"]["id"],
                ]
                .map(Value::to_string);
                let started_at = started_at.or_else(|| record["timestamp"].as_str()?.parse().ok());
                if started_at.is_some_and(|at| at >= since) && counted.insert(name) {
                    count(payload, recap);
                }
            })?;
        }
        Ok(recap)
    })
}

fn count(payload: &Value, recap: &mut Recap) {
    let item = &payload["item"];
    match (payload["type"].as_str(), item["type"].as_str()) {
        (Some("task_started"), _) if payload["turn_attribution"]["turn_trigger"] == "goal" => {
            recap.wakes += 1
        }
        (_, Some("CommandExecution")) if item["status"] != "declined" => recap.commands += 1,
        (_, Some("SubAgentActivity")) if item["kind"] == "started" => recap.subagents += 1,
        (_, Some("FileChange")) if item["status"] == "completed" => {
            for (file, _) in item["changes"].as_object().into_iter().flatten() {
                recap.edited(file.clone());
            }
        }
        _ => {}
    }
}

pub fn of_subagent(rollout: PathBuf) -> Later<SubagentDetails> {
    Box::new(move || SubagentDetails::read(&rollout, prompt_in, text_in))
}

fn payload_of(line: &[u8]) -> Option<Value> {
    serde_json::from_slice::<Value>(line)
        .ok()?
        .get_mut("payload")
        .map(Value::take)
}

fn clipped(text: &str) -> String {
    text.chars().take(DETAILS_CHARACTERS).collect()
}

/// The service may hand Codex the prompt in a form that only it can read.
fn prompt_in(line: &[u8]) -> Option<String> {
    let payload = payload_of(line).filter(|payload| payload["type"] == "agent_message")?;
    let heading = payload["content"][0]["text"]
        .as_str()
        .filter(|text| text.contains("NEW_TASK"))?;
    let prompt = payload["content"][1]["encrypted_content"]
        .as_str()
        .or(Some(heading.split_once("Payload:\n")?.1));
    prompt
        .filter(|text| text.len() <= LONGEST_PLAIN_WORD || text.contains(char::is_whitespace))
        .map(clipped)
}

fn text_in(line: &[u8]) -> Option<String> {
    let payload = payload_of(line).filter(|payload| payload["item"]["type"] == "AgentMessage")?;
    payload["item"]["content"][0]["text"].as_str().map(clipped)
}
