//! What a host writes to the CLI, and the frames that it must act on.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use trueidle_lifecycle::TaskId;

use crate::json::Text;

/// Set to 1, it makes the CLI report when it is running and when it is idle.
pub const STATE_FRAMES_VARIABLE: &str = "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS";
/// The member of a result frame that holds its text.
pub const RESULT_TEXT: &str = "result";
/// Begins the id of each request of ours, so that its response can be held back from the real host.
const OWN_REQUEST: &str = "trueidle-request-";

fn line(frame: &Value) -> Vec<u8> {
    format!("{frame}\n").into_bytes()
}

fn request(number: u64, request: &Value) -> Vec<u8> {
    let id = format!("{OWN_REQUEST}{}-{number}", std::process::id());
    line(&json!({"type": "control_request", "request_id": id, "request": request}))
}

pub fn stop_task(number: u64, task: &TaskId) -> Vec<u8> {
    request(number, &json!({"subtype": "stop_task", "task_id": task}))
}

pub fn end_session(number: u64) -> Vec<u8> {
    request(number, &json!({"subtype": "end_session"}))
}

pub fn prompt(text: &str) -> Vec<u8> {
    line(
        &json!({"type": "user", "session_id": "", "parent_tool_use_id": null, "message": {"role": "user", "content": text}}),
    )
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    OwnResponse,
    State,
    /// The line that refuses what the CLI asks for.
    Request {
        refusal: Vec<u8>,
    },
    /// The answer to a prompt, even one that never reached the model, or the end of a turn that a
    /// wake began.
    Result {
        text: String,
        is_error: bool,
    },
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    subtype: Text<'a>,
    request_id: Option<String>,
    request: Option<Box<Head<'a>>>,
    response: Option<Response>,
    result: Option<Text<'a>>,
    errors: Vec<Text<'a>>,
    is_error: bool,
    num_turns: Option<u64>,
    origin: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Response {
    request_id: Option<String>,
}

pub fn classify(frame: &[u8]) -> Frame {
    let Ok(head) = serde_json::from_slice::<Head>(frame) else {
        return Frame::Other;
    };
    let own = format!("{OWN_REQUEST}{}-", std::process::id());
    match &*head.r#type {
        "control_response"
            if head
                .response
                .and_then(|response| response.request_id)
                .is_some_and(|id| id.starts_with(&own)) =>
        {
            Frame::OwnResponse
        }
        "system" if &*head.subtype == "session_state_changed" => Frame::State,
        "control_request" => {
            let reason = "Nobody is there to answer in a headless run.";
            let response = if head
                .request
                .is_some_and(|request| &*request.subtype == "can_use_tool")
            {
                json!({"subtype": "success", "request_id": head.request_id, "response": {"behavior": "deny", "message": reason}})
            } else {
                json!({"subtype": "error", "request_id": head.request_id, "error": reason})
            };
            Frame::Request {
                refusal: line(&json!({"type": "control_response", "response": response})),
            }
        }
        // With an origin and no turns, it only marks a notice as dealt with.
        "result" if head.is_error || head.num_turns != Some(0) || head.origin.is_none() => {
            let error = || format!("Error: {}", &**head.errors.first().unwrap_or(&head.subtype));
            let text = head.result.as_deref().map_or_else(error, str::to_owned);
            Frame::Result {
                text,
                is_error: head.is_error,
            }
        }
        _ => Frame::Other,
    }
}

/// Whether `--output-format json --verbose` lists this frame. It leaves out those that only report
/// progress.
pub fn is_message(frame: &[u8]) -> bool {
    let Ok(head) = serde_json::from_slice::<Head>(frame) else {
        return false;
    };
    let begins_with =
        |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let types = [
        "control_",
        "command_lifecycle",
        "keep_alive",
        "stream_event",
        "prompt_suggestion",
    ];
    let subtypes = [
        "task_",
        "background_tasks_changed",
        "session_state_changed",
        "hook_",
    ];
    !head.r#type.is_empty()
        && !begins_with(&head.r#type, &types)
        && !begins_with(&head.subtype, &subtypes)
}

/// The text of a piece of a JSON string's content.
pub fn unescape(piece: &[u8]) -> serde_json::Result<String> {
    serde_json::from_slice::<Text>(&[b"\"", piece, b"\""].concat()).map(|text| text.to_string())
}
