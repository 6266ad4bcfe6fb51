//! The tokens in a conversation's transcript. Its telemetry records are counted and not its replies,
//! since only they tell of compaction and of the subagents' calls.

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueidle_lifecycle::{ModelCall, SessionId, TaskId, Tokens, Usage};

const RESPONSE: &str = "qwen-code.api_response";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    uuid: &'a str,
    session_id: SessionId,
    forked_from: Option<IgnoredAny>,
    system_payload: Payload,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    ui_event: Response,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    #[serde(rename = "event.name")]
    name: String,
    /// `<session>#<subagent>#<number>`, or `<session>########<number>` for a turn. The record's own
    /// label for a subagent may be on its parent's call too.
    prompt_id: String,
    input_token_count: u64,
    output_token_count: u64,
    cached_content_token_count: u64,
}

pub struct RecordedCall {
    pub call: ModelCall,
    pub conversation: SessionId,
    pub subagent: Option<TaskId>,
    pub is_a_copy: bool,
}

pub fn call_in(line: &[u8]) -> Option<RecordedCall> {
    memchr::memmem::find(line, RESPONSE.as_bytes())?;
    let record: Record = serde_json::from_slice(line).ok()?;
    let response = Some(record.system_payload.ui_event).filter(|event| event.name == RESPONSE)?;
    let tokens = Tokens {
        input: response.input_token_count,
        output: response.output_token_count,
        cache_read: response.cached_content_token_count,
        cache_write: 0,
    };
    let subagent = response.prompt_id.split('#').nth(1);
    Some(RecordedCall {
        call: ModelCall::new(record.uuid, Usage::of_tokens(tokens.with_cache_in_input())),
        conversation: record.session_id,
        subagent: subagent.filter(|id| !id.is_empty()).map(TaskId::from),
        is_a_copy: record.forked_from.is_some(),
    })
}
