//! What the tests and benchmarks share. Anything that starts a process runs inside [`sandbox`].

pub mod agent;
pub mod cli;
pub mod codex;
pub mod desktop;
pub mod load;
pub mod measure;
pub mod model;
pub mod recording;
pub mod sandbox;
pub mod sentinel;
pub mod stand_in;
pub mod waiting;
pub mod webdriver;

pub use waiting::{eventually, until};
