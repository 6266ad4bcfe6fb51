//! `discovery` finds each session in the registry or the plugin's notes, and a `follower` reads
//! each `conversation` of it. `statuses` makes rows of shells and subagents, `crons` lists the
//! durable ones, and `prompts` acts on what the plugin has noted. `ended` reads a conversation
//! whose Qwen has gone. The `driver` offers all this to the host.

mod after_turn;
mod branches;
mod conversation;
mod crons;
mod departed;
pub mod discovery;
mod driver;
mod ended;
pub mod follower;
mod fork;
mod found;
mod prompts;
mod screen;
mod silence;
mod statuses;
mod unfollowed;
