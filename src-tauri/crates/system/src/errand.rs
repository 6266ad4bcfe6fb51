//! Running a program that must not take long.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// Returns `None` if it ran out of time and was killed, on Unix with what it had started.
pub fn run_within(command: &mut Command, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let (mut child, began) = (spawn(command)?, Instant::now());
    while began.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(LOOK_INTERVAL);
    }
    kill(&mut child)?;
    child.wait().map(|_| None)
}

#[cfg(unix)]
fn spawn(command: &mut Command) -> io::Result<Child> {
    std::os::unix::process::CommandExt::process_group(command, 0).spawn()
}

/// The child has not been reaped, so the group with its number can be no other.
#[cfg(unix)]
fn kill(child: &mut Child) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};
    // It fails if the child has left the group.
    _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    child.kill()
}

#[cfg(windows)]
fn spawn(command: &mut Command) -> io::Result<Child> {
    use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW).spawn()
}

#[cfg(windows)]
fn kill(child: &mut Child) -> io::Result<()> {
    child.kill()
}
