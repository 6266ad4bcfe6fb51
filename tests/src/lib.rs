//! What the tests and benchmarks share. Anything that starts a process runs inside [`sandbox`].

pub mod cli;
pub mod desktop;
pub mod git;
pub mod load;
pub mod machines;
pub mod measure;
pub mod recording;
pub mod sentinel;
pub mod stand_in;
pub mod webdriver;

pub use trueidle_harness::{
    agent, codex, eventually, model, other_agents, processes, sandbox, until, waiting,
};
