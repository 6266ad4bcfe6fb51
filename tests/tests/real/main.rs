//! The real agents and real desktops, in a sandbox. `scripts/test --all` installs them, and runs
//! these tests.

#[cfg(target_os = "linux")]
mod catching_up;
#[cfg(target_os = "linux")]
mod claude_code;
#[cfg(target_os = "linux")]
mod codex;
#[cfg(target_os = "linux")]
mod costs;
#[cfg(target_os = "linux")]
mod desktop;
#[cfg(target_os = "linux")]
mod first_run;
#[cfg(target_os = "linux")]
mod go_to_terminal;
#[cfg(target_os = "linux")]
mod like_macos;
#[cfg(target_os = "linux")]
mod machines;
#[cfg(target_os = "linux")]
mod notifications;
#[cfg(target_os = "linux")]
mod other_agents;
#[cfg(target_os = "linux")]
mod plugin;
#[cfg(target_os = "linux")]
mod random_sessions;
#[cfg(target_os = "linux")]
mod resume;
#[cfg(target_os = "linux")]
mod scenarios;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(target_os = "linux")]
mod wine;

fn main() -> std::process::ExitCode {
    trueidle_tests::runner::main(Some("TRUEIDLE_TEST_ALL"))
}
