//! A thread that keeps one daemon's [`Approvals`] up to date, until it is dropped.

use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::SystemTime;

use trueidle_system::socket::Connection;

use super::frames::Frames;
use crate::codex::daemon::approvals::Approvals;
use crate::codex::daemon::control::{Client, Link};

pub struct Listener(Arc<Mutex<DaemonState>>);

#[derive(Default)]
pub struct DaemonState {
    pub approvals: Approvals,
    /// Why the connection has ended.
    pub failure: Option<String>,
    connection: Option<Connection>,
    is_dropped: bool,
}

fn lock(heard: &Mutex<DaemonState>) -> MutexGuard<'_, DaemonState> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Listener {
    pub fn start(socket: PathBuf, waker: Waker) -> Self {
        let heard = Arc::new(Mutex::default());
        let listener = Self(heard.clone());
        std::thread::spawn(move || {
            let failure = listen(&socket, &heard, &waker).err();
            lock(&heard).failure = failure;
            waker.wake();
        });
        listener
    }

    pub fn heard(&self) -> MutexGuard<'_, DaemonState> {
        lock(&self.0)
    }
}

/// Closing the connection ends its subscriptions, and the thread.
impl Drop for Listener {
    fn drop(&mut self) {
        let mut heard = self.heard();
        heard.is_dropped = true;
        if let Some(connection) = &heard.connection {
            _ = connection.shutdown(Shutdown::Both);
        }
    }
}

fn listen(socket: &Path, heard: &Mutex<DaemonState>, waker: &Waker) -> Result<(), String> {
    let mut frames = Client::greet(Frames::open(socket)?)?.into_link();
    let connection = frames
        .connection()
        .set_read_timeout(None)
        .and_then(|()| frames.connection().try_clone());
    lock(heard).connection = Some(connection.map_err(|error| error.to_string())?);
    let mut outgoing = vec![Approvals::first_message()];
    while !lock(heard).is_dropped {
        outgoing
            .iter()
            .try_for_each(|message| frames.send(message.to_string()))?;
        let message = frames.next()?;
        let approvals = &mut lock(heard).approvals;
        let before = (approvals.has_read_all(), approvals.waits().clone());
        outgoing = approvals.hear(&message, SystemTime::now().into());
        if (before.0, &before.1) != (approvals.has_read_all(), approvals.waits()) {
            waker.wake_by_ref();
        }
    }
    Ok(())
}
