//! A process locks a file for each thread that it has loaded. A lock is only ever looked up: taking
//! it would make Codex refuse to resume the thread.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use trueidle_lifecycle::{SessionId, Time};
use trueidle_system::{Process, ProcessTable};

use crate::codex::layout;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub root: PathBuf,
    pub thread: SessionId,
    /// A load makes the file anew, unless the last one has left it behind.
    pub made_at: Time,
}

impl Lock {
    pub fn at(root: &Path, path: &Path) -> Option<Self> {
        let thread = layout::thread_of_lock(path)?;
        let made_at = path.metadata().ok()?.modified().ok()?.into();
        Some(Self {
            root: root.to_owned(),
            thread,
            made_at,
        })
    }

    pub fn path(&self) -> PathBuf {
        layout::lock_of(&self.root, &self.thread)
    }

    pub fn is_there(&self) -> bool {
        Self::at(&self.root, &self.path()).as_ref() == Some(self)
    }

    /// Where its rollout could appear, whatever time zone its process is in, and the folders above.
    pub fn folders(&self) -> Vec<PathBuf> {
        let day = |time: Time| {
            let local = Timestamp::from_millisecond(time.as_millis())
                .unwrap_or_default()
                .to_zoned_datetime(TimeZone::UTC);
            self.root
                .join(local.strftime(layout::DAY_FOLDER).to_string())
        };
        let days = [self.made_at - DAY, self.made_at, self.made_at + DAY].map(day);
        let mut folders: Vec<_> = days
            .iter()
            .flat_map(|day| day.ancestors().take(4))
            .map(Path::to_owned)
            .collect();
        // Codex's databases are in the root, and are written all day.
        if !layout::rollouts_folder(&self.root).exists() {
            folders.push(self.root.clone());
        }
        folders
    }
}

/// The members of `locks` that `holder` does not have open. A process that cannot be read is taken
/// to hold them all.
pub fn not_held_by(table: &dyn ProcessTable, holder: Process, locks: &[&Lock]) -> Vec<Lock> {
    let paths: Vec<_> = locks.iter().map(|lock| lock.path()).collect();
    if table.has_locked_all(holder, &paths) {
        return Vec::new();
    }
    let Ok(Some(details)) = table.details(holder, &[]) else {
        return Vec::new();
    };
    let Ok(held) = threads_held_by(table, holder, &details.writes, &paths) else {
        return Vec::new();
    };
    locks
        .iter()
        .filter(|lock| !held.contains(&lock.thread))
        .map(|lock| (*lock).clone())
        .collect()
}

/// `writes` is what `holder` has open. Where a system does not say, each of `locks` is asked about
/// instead.
pub fn threads_held_by(
    table: &dyn ProcessTable,
    holder: Process,
    writes: &[String],
    locks: &[PathBuf],
) -> io::Result<Vec<SessionId>> {
    let mut held: Vec<_> = writes.iter().map(Path::new).collect();
    for lock in locks {
        if table.holders(lock)?.contains(&holder) {
            held.push(lock.as_path());
        }
    }
    Ok(held
        .into_iter()
        .filter_map(layout::thread_of_lock)
        .collect())
}
