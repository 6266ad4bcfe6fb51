//! Decodes a session's `events.jsonl`. `events` is the decoder, and the others keep its books.

pub mod authorship;
mod costs;
pub mod events;
pub mod rows;
pub mod shells;
pub mod subagents;
