//! The tokens in `events.jsonl`.

use serde::Deserialize;
use trueidle_lifecycle::{ModelCall, Tokens, Usage};

use super::rows::Record;

#[derive(Deserialize)]
struct Data {
    #[serde(alias = "compactionTokensUsed")]
    usage: Counts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

/// A compaction's call is told of only at its end.
pub fn call_in(record: &Record) -> Option<ModelCall> {
    if !matches!(
        record.r#type,
        "session.usage_record" | "session.compaction_complete"
    ) {
        return None;
    }
    let Data { usage } = record.data().ok()?;
    let tokens = Tokens {
        input: usage.input_tokens?,
        output: usage.output_tokens.unwrap_or_default(),
        cache_read: usage.cache_read_tokens.unwrap_or_default(),
        cache_write: usage.cache_write_tokens.unwrap_or_default(),
    };
    Some(ModelCall::new(
        record.id,
        Usage::of_tokens(tokens.with_cache_in_input()),
    ))
}
