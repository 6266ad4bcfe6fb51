//! Decodes a rollout's `rows` into the events of one `thread`, and the `stream` of
//! `codex exec --json`.

pub mod calls;
mod doing;
pub mod history;
pub mod rows;
pub mod stream;
pub mod thread;
