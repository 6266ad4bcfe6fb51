//! Decodes a rollout's `rows` into the events of one `thread` and its `terminals`, and the
//! `stream` of `codex exec --json`.

pub mod approvals;
pub mod calls;
mod costs;
mod doing;
pub mod history;
pub mod rows;
pub mod stream;
pub mod terminals;
pub mod thread;
