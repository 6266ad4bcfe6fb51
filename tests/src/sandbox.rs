//! Runs a test again inside `rigs/sandbox.sh`, where it cannot see this machine's agents.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use trueidle_system::{ProcessTable, SystemTable};

pub const PLAIN: &[&str] = &[];
pub const DESKTOP: &[&str] = &["/tmp/rigs/desktop.sh"];
pub const DESKTOP_WITHOUT_TRAY: &[&str] = &["/tmp/rigs/desktop.sh", "--no-tray"];
pub const WAYLAND: &[&str] = &["/tmp/rigs/desktop.sh", "--wayland"];

pub fn is_inside() -> bool {
    env::var_os("TRUEIDLE_SANDBOX").is_some()
}

/// The folder that holds the programs of the profile that we were built with.
fn profile_folder() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

pub fn program(name: &str) -> PathBuf {
    assert!(is_inside(), "{name} may only run inside the sandbox");
    let path = profile_folder().join(name);
    assert!(path.exists(), "{name} is not built; scripts/test builds it");
    path
}

/// Something that `scripts/test` installs.
pub fn tool(path: &str) -> PathBuf {
    let path = Path::new("/tmp/target/tools").join(path);
    assert!(path.exists(), "{} is missing; scripts/test installs it", path.display());
    path
}

fn sandbox() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rigs/sandbox.sh"));
    command.env("CARGO_TARGET_DIR", profile_folder().parent().unwrap());
    command
}

/// This program, started anew in the sandbox under `rig`.
pub fn this_program(rig: &[&str]) -> Command {
    let (own, profile) = (env::current_exe().unwrap(), profile_folder());
    let mut command = sandbox();
    command
        .args(rig)
        .arg(Path::new("/tmp/target").join(own.strip_prefix(profile.parent().unwrap()).unwrap()));
    command
}

pub fn run(rig: &[&str], test: impl FnOnce()) {
    if is_inside() {
        return test();
    }
    let thread = std::thread::current();
    let name = thread.name().unwrap();
    let trial = sandbox().arg("true").output().unwrap();
    if !trial.status.success() {
        let cause = String::from_utf8_lossy(&trial.stderr);
        assert!(env::var_os("TRUEIDLE_REQUIRE_SANDBOX").is_none(), "namespaces are not allowed: {cause}");
        // Written past the harness, which hides the output of a test that passes.
        _ = writeln!(std::io::stderr(), "\n*** SKIPPED {name}: namespaces are not allowed: {cause}");
        return;
    }
    let output = this_program(rig).args([name, "--exact", "--nocapture"]).output().unwrap();
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && out.contains("1 passed"), "\n{out}\n{err}");
}

/// How many processes have exactly this command line.
pub fn count_running(command: &str) -> usize {
    pids_running(command).len()
}

pub fn pids_running(command: &str) -> Vec<u32> {
    assert!(is_inside());
    let runs_it =
        |id| SystemTable.details(id, &[]).ok().flatten().is_some_and(|it| it.arguments.join(" ") == command);
    SystemTable.list().unwrap().iter().filter(|entry| runs_it(entry.id)).map(|entry| entry.id.pid).collect()
}

pub fn is_running(pid: u32) -> bool {
    SystemTable.find(pid).unwrap().is_some()
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    assert!(is_inside());
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid.cast_signed()).unwrap(), signal)
        .unwrap();
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &[&str]) -> String {
    let output = Command::new(command[0]).args(&command[1..]).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
