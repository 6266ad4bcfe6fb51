//! What the tests and benchmarks share. Anything that starts a process runs inside the sandbox,
//! which needs Linux.

pub mod json_pin;
pub mod recording;

#[cfg(target_os = "linux")]
pub mod catch_up;
#[cfg(target_os = "linux")]
pub mod cli;
#[cfg(target_os = "linux")]
pub mod daemons;
#[cfg(target_os = "linux")]
pub mod desktop;
#[cfg(target_os = "linux")]
pub mod git;
#[cfg(target_os = "linux")]
pub mod load;
#[cfg(target_os = "linux")]
pub mod machines;
#[cfg(target_os = "linux")]
pub mod measure;
#[cfg(target_os = "linux")]
pub mod released;
#[cfg(target_os = "linux")]
pub mod runner;
#[cfg(target_os = "linux")]
pub mod sentinel;
#[cfg(target_os = "linux")]
pub mod small_disk;
#[cfg(target_os = "linux")]
pub mod stand_in;
#[cfg(target_os = "linux")]
pub mod webdriver;

#[cfg(not(target_os = "linux"))]
pub mod runner {
    /// Without a sandbox, there are no such tests.
    pub fn main(_switch: Option<&str>) -> std::process::ExitCode {
        std::process::ExitCode::SUCCESS
    }
}

#[cfg(target_os = "linux")]
pub use trueidle_harness::{
    agent, codex, eventually, model, other_agents, processes, sandbox, tokens, until, waiting,
};
pub use trueidle_test_macros::sandboxed;
