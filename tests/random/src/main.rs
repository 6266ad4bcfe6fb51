//! `scripts/random-sessions` runs this.

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    trueidle_random::runner::main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("The random sessions need Linux, for its namespaces.");
    std::process::ExitCode::FAILURE
}
