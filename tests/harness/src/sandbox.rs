//! Runs a test again inside `tests/rigs/sandbox.sh`, where it cannot see this machine's agents.

use std::env;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::processes::Process;
use crate::waiting::{PATIENCE, RunsInTime, within};

pub const PLAIN: &[&str] = &[];
pub const DESKTOP: &[&str] = &["/tmp/rigs/desktop.sh"];
pub const DESKTOP_WITHOUT_TRAY: &[&str] = &["/tmp/rigs/desktop.sh", "--no-tray"];
pub const WAYLAND: &[&str] = &["/tmp/rigs/desktop.sh", "--wayland"];

/// A test prints this at its end, since a rig could exit with 0 and not have run it.
pub const PASSED: &str = "The test has passed.";

/// Ends a test that hangs in a call with no deadline of its own, such as one to D-Bus.
const LONGEST_TEST: Duration = Duration::from_secs(600);

pub fn is_inside() -> bool {
    env::var_os("TRUEIDLE_SANDBOX").is_some()
}

/// The folder that holds the programs of the profile that we were built with.
fn profile_folder() -> PathBuf {
    env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned()
}

pub fn program(name: &str) -> PathBuf {
    assert!(is_inside(), "{name} may only run inside the sandbox");
    let path = profile_folder().join(name);
    assert!(path.exists(), "{name} is not built; scripts/test builds it");
    path
}

static USES_OLDEST_AGENTS: AtomicBool = AtomicBool::new(false);

/// From now on this test starts the versions in `scripts/tools/oldest.json`.
pub fn use_oldest_agents() {
    assert!(is_inside(), "only there has a test a process of its own");
    USES_OLDEST_AGENTS.store(true, Ordering::Relaxed);
}

pub fn uses_oldest_agents() -> bool {
    USES_OLDEST_AGENTS.load(Ordering::Relaxed)
}

/// Something that `scripts/test` installs.
pub fn tool(path: &str) -> PathBuf {
    let folder = if path.starts_with("node_modules/") && uses_oldest_agents() {
        "/tmp/target/tools/oldest"
    } else {
        "/tmp/target/tools"
    };
    let path = Path::new(folder).join(path);
    assert!(
        path.exists(),
        "{} is missing; scripts/test installs it",
        path.display()
    );
    path
}

fn sandbox() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../rigs/sandbox.sh"));
    command.env("CARGO_TARGET_DIR", profile_folder().parent().unwrap());
    command
}

/// This program, started anew in the sandbox under `rig`.
pub fn this_program(rig: &[&str]) -> Command {
    let own = env::current_exe().unwrap();
    let profile = profile_folder();
    let mut command = sandbox();
    command
        .args(rig)
        .arg(Path::new("/tmp/target").join(own.strip_prefix(profile.parent().unwrap()).unwrap()));
    command
}

/// Why there can be no sandbox on this system, if there cannot.
pub fn why_unavailable() -> Option<String> {
    let trial = sandbox().arg("true").run();
    let cause = String::from_utf8_lossy(&trial.stderr);
    (!trial.status.success()).then(|| {
        format!(
            "the sandbox needs namespaces and iproute2: {}",
            cause.trim()
        )
    })
}

/// Has this program run one of its tests in the sandbox. A failure holds all that the test printed.
pub fn run_test(rig: &[&str], name: &str) -> Result<(), String> {
    let mut log = tempfile::tempfile().unwrap();
    let mut command = this_program(rig);
    command
        .arg(name)
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log.try_clone().unwrap());
    let mut inside = command.spawn().unwrap();
    let status = within(LONGEST_TEST, || inside.try_wait().unwrap());
    kill(&mut inside);
    let mut printed = Vec::new();
    log.rewind()
        .and_then(|()| log.read_to_end(&mut printed))
        .unwrap();
    let printed = String::from_utf8_lossy(&printed);
    match status {
        Some(status) if status.success() && printed.contains(PASSED) => Ok(()),
        Some(status) => Err(format!("{status}\n{printed}")),
        None => Err(format!("gave up waiting for the test\n{printed}")),
    }
}

/// This cannot fail, so that it can run while a test is failing already.
pub fn kill(child: &mut Child) {
    _ = child.kill();
    within(PATIENCE, || child.try_wait().transpose());
}

/// How many processes have exactly this command line.
pub fn count_running(command: &str) -> usize {
    pids_running(command).len()
}

pub fn pids_running(command: &str) -> Vec<u32> {
    Process::all()
        .iter()
        .filter(|process| process.command == command)
        .map(|process| process.pid)
        .collect()
}

pub fn is_running(pid: u32) -> bool {
    Process::find(pid).is_some()
}

/// Whether `waiter` holds a pidfd for `pid`, as an engine does once it has found that agent.
pub fn awaits_exit(waiter: u32, pid: u32) -> bool {
    let descriptors = std::fs::read_dir(format!("/proc/{waiter}/fdinfo"))
        .unwrap()
        .flatten();
    let mut facts =
        descriptors.filter_map(|descriptor| std::fs::read_to_string(descriptor.path()).ok());
    facts.any(|facts| facts.contains(&format!("\nPid:\t{pid}\n")))
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    assert!(is_inside());
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(pid.cast_signed()).unwrap(),
        signal,
    )
    .unwrap();
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &[&str]) -> String {
    let output = Command::new(command[0]).args(&command[1..]).run();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}
