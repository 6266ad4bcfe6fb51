use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::SystemTable;
use crate::{ProcessId, ProcessTable};

/// A pinned process. Its pid may be reused, but a signal through the handle reaches it or nobody.
#[derive(Debug)]
pub struct Handle {
    pidfd: AsyncFd<OwnedFd>,
}

impl Handle {
    /// `None` if the process is gone. Needs a tokio runtime.
    pub fn pin(process: ProcessId) -> io::Result<Option<Self>> {
        let Some(pid) = i32::try_from(process.pid).ok().and_then(Pid::from_raw) else { return Ok(None) };
        let pidfd = match pidfd_open(pid, PidfdFlags::empty()) {
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return Ok(None),
            pidfd => pidfd?,
        };
        // Checked after pinning, so that the process we checked is the one we hold.
        if SystemTable.find(process.pid)?.is_none_or(|entry| entry.id != process) {
            return Ok(None);
        }
        // SAFETY: an `OwnedFd` keeps one open descriptor for as long as it lives, and the `AsyncFd` owns it.
        #[allow(unsafe_code)]
        let pidfd = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?;
        Ok(Some(Self { pidfd }))
    }

    /// SIGTERM, with SIGCONT so that a suspended process acts on it.
    pub(crate) fn ask_to_end(&self) -> io::Result<()> {
        self.send(Signal::TERM).and_then(|()| self.send(Signal::CONT))
    }

    pub(crate) fn kill(&self) -> io::Result<()> {
        self.send(Signal::KILL)
    }

    fn send(&self, signal: Signal) -> io::Result<()> {
        match pidfd_send_signal(self.pidfd.get_ref(), signal) {
            Err(Errno::SRCH) => Ok(()),
            sent => Ok(sent?),
        }
    }

    pub async fn exited(&self) -> io::Result<()> {
        self.pidfd.readable().await.map(drop)
    }
}
