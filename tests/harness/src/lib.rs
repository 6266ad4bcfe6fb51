//! Runs the real agents against a scripted model, inside [`sandbox`].
//!
//! It must not depend on TrueIdle's crates, since the random sessions learn the truth through it.

#![cfg(target_os = "linux")]

pub mod agent;
pub mod codex;
pub mod editor;
pub mod model;
pub mod other_agents;
pub mod processes;
pub mod sandbox;
pub mod tokens;
pub mod waiting;

pub use waiting::{eventually, until};
