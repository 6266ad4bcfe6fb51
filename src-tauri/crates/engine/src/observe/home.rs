//! On macOS a watch takes in all that happens below its folder, so the home folder is looked at
//! instead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use trueidle_lifecycle::Time;
use trueidle_system::System;

/// An agent's first run makes its root, and then asks the person some questions.
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);

pub(super) struct UnwatchedHome {
    path: PathBuf,
    changed_at: Option<SystemTime>,
    looked_at: Time,
}

fn changed_at(folder: &Path) -> Option<SystemTime> {
    folder.metadata().and_then(|file| file.modified()).ok()
}

impl UnwatchedHome {
    pub fn of(home: Option<&Path>, system: System, now: Time) -> Option<Self> {
        let path = home
            .filter(|_| system == System::MacOs)?
            .canonicalize()
            .ok()?;
        Some(Self {
            changed_at: changed_at(&path),
            path,
            looked_at: now,
        })
    }

    pub fn next_look(&self) -> Time {
        self.looked_at + BETWEEN_LOOKS
    }

    pub fn leave_out(&self, folders: &mut BTreeSet<PathBuf>) {
        folders.retain(|folder| !self.path.starts_with(folder));
    }

    /// Looks, if that is due. Returns whether its entries have changed.
    pub fn has_changed(&mut self, now: Time) -> bool {
        if (self.looked_at..self.next_look()).contains(&now) {
            return false;
        }
        self.looked_at = now;
        let before = std::mem::replace(&mut self.changed_at, changed_at(&self.path));
        before != self.changed_at
    }
}
