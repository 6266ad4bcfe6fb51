use std::io;
use std::os::fd::AsFd;

use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Pin;
use crate::{Process, ProcessTable, SystemTable};

/// A pinned process. Its pid may be reused, but a signal through the handle reaches it or nobody.
#[derive(Debug)]
pub struct Handle(Pin);

impl Handle {
    /// `None` if the process is gone.
    pub fn pin(process: Process) -> io::Result<Option<Self>> {
        let Some(pin) = Pin::of(process.pid)? else {
            return Ok(None);
        };
        // Checked after pinning, so that the process we checked is the one we hold.
        Ok(SystemTable
            .find(process.pid)?
            .filter(|entry| entry.id == process)
            .map(|_| Self(pin)))
    }

    /// SIGTERM, with SIGCONT so that a suspended process acts on it.
    pub(crate) fn ask_to_end(&self) -> io::Result<()> {
        self.0
            .send(Signal::TERM)
            .and_then(|()| self.0.send(Signal::CONT))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn suspend(&self) -> io::Result<()> {
        self.0.send(Signal::STOP)
    }

    pub(crate) fn kill(&self) -> io::Result<()> {
        self.0.send(Signal::KILL)
    }

    /// Needs a tokio runtime.
    pub async fn exited(&self) -> io::Result<()> {
        // SAFETY: the borrow keeps the descriptor open for as long as the `AsyncFd` lives.
        #[allow(unsafe_code)]
        let notice =
            unsafe { AsyncFd::register_with_interest(self.0.as_fd(), Interest::READABLE) }?;
        notice.readable().await.map(drop)
    }
}
