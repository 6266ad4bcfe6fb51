//! Children that we start on someone else's behalf.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;

use super::Pin;

/// After a request to end, whoever reads our output gets this long to take the rest of it.
pub const READER_GRACE: Duration = Duration::from_secs(3);

/// Starts a child that, where the system allows, is killed if this thread dies. It gets a process
/// group of its own, so that a signal to ours reaches it once, through us.
pub fn spawn_tied(command: &mut Command) -> io::Result<Child> {
    Pin::tie_to_us(command);
    command.process_group(0).spawn()
}

/// Passes on to `child` every signal that a host or a terminal would send it.
pub fn forward_signals(child: &Child) -> io::Result<()> {
    let Some(pin) = Pin::of(child.id())? else {
        return Ok(());
    };
    let mut signals = Signals::new([
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT,
    ])?;
    std::thread::spawn(move || {
        for number in &mut signals {
            _ = Signal::from_named_raw(number).map(|signal| pin.send(signal));
            if number == SIGTSTP {
                _ = signal_hook::low_level::raise(SIGSTOP);
            }
        }
    });
    Ok(())
}

/// Calls `on_signal` with the number of each signal that asks us to end.
pub fn on_request_to_end(on_signal: impl Fn(i32) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            on_signal(signal);
        }
    });
    Ok(())
}

/// Does what Ctrl+Z would, and returns when the shell has this process go on.
pub fn suspend() {
    _ = signal_hook::low_level::raise(signal_hook::consts::SIGTSTP);
}

/// Ends this process as a child ended, by the same signal if one killed it.
pub fn exit_like(status: ExitStatus) -> ! {
    _ = status
        .signal()
        .map(signal_hook::low_level::emulate_default_handler);
    std::process::exit(exit_code(status))
}

/// The status of a process which this signal ended.
pub fn status_of_signal(signal: i32) -> ExitStatus {
    ExitStatus::from_raw(signal)
}

/// As a shell would report it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1)
}

/// Replaces this process, and returns only if that fails.
pub fn become_program(command: &mut Command) -> io::Error {
    command.exec()
}

/// Lets whoever reads our output see its end while we live on.
pub fn close_output() {
    _ = std::fs::File::create("/dev/null").map(rustix::stdio::dup2_stdout);
}

/// Lets whoever writes our input learn that nobody reads it.
pub fn close_input() {
    _ = std::fs::File::open("/dev/null").map(rustix::stdio::dup2_stdin);
}

/// Whether a read would return within `wait`.
pub fn is_readable(input: &impl AsFd, wait: Duration) -> bool {
    let wait = Timespec::try_from(wait).ok();
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(input, PollFlags::IN)], wait.as_ref()))
        != Ok(0)
}

/// Copies bytes straight from and to a descriptor. It waits even where a host has made the
/// descriptor non-blocking, as Node does.
pub struct Pipe<Descriptor>(pub Descriptor);

impl<Descriptor: AsFd> Pipe<Descriptor> {
    fn patiently(
        &self,
        ready: PollFlags,
        mut call: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match rustix::io::retry_on_intr(&mut call) {
                Err(rustix::io::Errno::AGAIN) => _ = poll(&mut [PollFd::new(&self.0, ready)], None),
                done => return Ok(done?),
            }
        }
    }
}

impl<Descriptor: AsFd> io::Read for Pipe<Descriptor> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(PollFlags::IN, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<Descriptor: AsFd> io::Write for Pipe<Descriptor> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A child's output. It ends once the child has exited and what it wrote has been read, even if a
/// grandchild still holds the pipe open, or goes on writing to it.
pub struct Output {
    pipe: std::process::ChildStdout,
    /// `None` if it had exited before we looked.
    child: Option<Pin>,
    /// Known once the child has exited.
    bytes_left: Option<u64>,
}

impl Output {
    pub fn of(child: &mut Child) -> io::Result<Self> {
        let pipe = child
            .stdout
            .take()
            .ok_or_else(|| io::Error::other("its output is not piped"))?;
        Ok(Self {
            pipe,
            child: Pin::of(child.id())?,
            bytes_left: None,
        })
    }

    pub fn is_readable(&mut self, wait: Duration) -> bool {
        is_readable(&self.pipe, wait)
    }

    /// Returns whether the child has exited.
    fn wait_for_bytes_or_exit(&self) -> io::Result<bool> {
        let Some(child) = &self.child else {
            return Ok(true);
        };
        let mut waits = [
            PollFd::new(&self.pipe, PollFlags::IN),
            PollFd::new(child, PollFlags::IN),
        ];
        rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
        Ok(!waits[1].revents().is_empty())
    }
}

impl io::Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_left.is_none() && self.wait_for_bytes_or_exit()? {
            self.bytes_left = Some(rustix::io::ioctl_fionread(&self.pipe)?);
        }
        let count = Pipe(&self.pipe)
            .take(self.bytes_left.unwrap_or(u64::MAX))
            .read(buffer)?;
        self.bytes_left = self.bytes_left.map(|left| left - count as u64);
        Ok(count)
    }
}
