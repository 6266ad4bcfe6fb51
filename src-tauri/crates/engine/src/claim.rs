//! Which of several TrueIdle processes sends a notification, or acts on a budget. They take turns
//! under a lock, which ends with its process, and only one that has succeeded leaves a claim.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trueidle_system::files::private_folder;

const CLAIM_IS_KEPT: Duration = Duration::from_secs(2 * 3600);
/// A process that takes longer has been suspended, or hangs.
const LONGEST_TURN: Duration = Duration::from_secs(30);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Claim {
    runtime: PathBuf,
    name: String,
    longest_turn: Duration,
}

impl Claim {
    pub fn new(runtime: &Path, name: String) -> Self {
        Self {
            runtime: runtime.to_owned(),
            name,
            longest_turn: LONGEST_TURN,
        }
    }

    /// Returns `None` if another process has done it.
    pub fn once<T>(&self, send: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        let folder = self.runtime.join("notified");
        let claim = folder.join(&self.name);
        // Where claims cannot be made, a second notification is better than none.
        let warn = |error| {
            tracing::warn!(
                "Cannot claim a notification in {}: {error}",
                folder.display()
            )
        };
        let is_private = private_folder(&self.runtime)
            .and_then(|()| private_folder(&folder))
            .map_err(warn);
        if is_private.is_err() {
            return send().map(Some);
        }
        sweep(&folder).unwrap_or_else(warn);
        let _turn = self.await_turn(&folder).map_err(warn);
        if claim.exists() {
            return Ok(None);
        }
        let sent = send()?;
        File::create(claim).map(drop).unwrap_or_else(warn);
        Ok(Some(sent))
    }

    /// Processes that give up on one lock all go on to the next, so they still take turns.
    fn await_turn(&self, folder: &Path) -> io::Result<File> {
        let mut round = 0;
        loop {
            let lock = File::create(folder.join(format!("{}.{round}.lock", self.name)))?;
            let began = Instant::now();
            while began.elapsed() < self.longest_turn {
                match lock.try_lock() {
                    Ok(()) => return Ok(lock),
                    Err(TryLockError::WouldBlock) => std::thread::sleep(LOOK_INTERVAL),
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
            tracing::warn!("Passing over a process that has not finished sending a notification");
            round += 1;
        }
    }
}

fn sweep(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let remove_if_old = |made: std::time::SystemTime| match made.elapsed() {
            Ok(age) if age > CLAIM_IS_KEPT => fs::remove_file(&path),
            _ => Ok(()),
        };
        match path
            .symlink_metadata()
            .and_then(|file| file.modified())
            .and_then(remove_if_old)
        {
            // Another TrueIdle process has removed it first.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_hangs_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let claim = Claim::new(&folder.path().join("run"), "rest".into());
        let claim = Claim {
            longest_turn: LOOK_INTERVAL * 5,
            ..claim
        };
        let meanwhile = claim.once(|| claim.once(|| Ok("sent")));
        assert_eq!(meanwhile.unwrap(), Some(Some("sent")));
        assert_eq!(claim.once(|| Ok("sent again")).unwrap(), None);
    }
}
