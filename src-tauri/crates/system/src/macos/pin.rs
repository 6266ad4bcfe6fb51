use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::time::Duration;

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::child::is_readable;

/// A kqueue that becomes readable when one process exits, whoever gets its pid next.
#[derive(Debug)]
pub(crate) struct Pin {
    pid: Pid,
    queue: OwnedFd,
}

impl Pin {
    /// `None` if no process has this pid, or it has exited.
    pub fn of(pid: u32) -> io::Result<Option<Self>> {
        let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else {
            return Ok(None);
        };
        let queue = kqueue()?;
        let filter = EventFilter::Proc {
            pid,
            flags: ProcessEvents::EXIT,
        };
        let change = Event::new(filter, EventFlags::ADD, std::ptr::null_mut());
        let mut no_events = [] as [Event; 0];
        // SAFETY: `kevent` needs the descriptors in its changes to stay open, and this change names
        // none.
        #[allow(unsafe_code)]
        let added = unsafe { kevent(&queue, &[change], &mut no_events, Some(Duration::ZERO)) };
        match added {
            Err(Errno::SRCH) => Ok(None),
            added => added.map(|_| Some(Self { pid, queue })).map_err(Into::into),
        }
    }

    /// macOS signals only by pid. For a wrong one to be hit, the process would have to exit, and
    /// the pids to wrap around, between these two calls.
    pub fn send(&self, signal: Signal) -> io::Result<()> {
        if is_readable(&self.queue, Duration::ZERO) {
            return Ok(());
        }
        match kill_process(self.pid, signal) {
            Err(Errno::SRCH) => Ok(()),
            sent => Ok(sent?),
        }
    }

    /// macOS has no signal at a parent's death. The child sees its pipes close instead.
    pub fn tie_to_us(_command: &mut Command) {}
}

impl AsFd for Pin {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}
