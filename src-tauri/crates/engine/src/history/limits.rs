//! Removes what has expired, and what there is no room for.

use std::fs;
use std::io;
use std::time::Duration;

use trueidle_lifecycle::Time;
use trueidle_system::files::entries;

use super::{History, SHELVES, Shelf, cutoff, unless_gone};
use crate::SettingsFile;

const MOST_RESTS: usize = 10_000;
const MOST_BYTES: u64 = 50 << 20;
const SAVING_TAKES: Duration = Duration::from_secs(1);
/// A draft that is older was left by an engine that was killed.
const DRAFT_TAKES: Duration = Duration::from_secs(60);

impl History {
    /// It blocks for a moment. The defaults stand in for a broken settings file, and for one that an editor
    /// has just emptied to write it again. They may keep less than the person chose to.
    pub(crate) fn sweep_by_the_settings(&self) -> io::Result<()> {
        let days = || {
            let (settings, _, is_whole) = SettingsFile::of(&self.places).load_or_last_good();
            is_whole.then_some(settings.history.days)
        };
        let first = days();
        std::thread::sleep(SAVING_TAKES);
        self.sweep(first.zip(days()).map(|(first, second)| first.max(second)), crate::now())
    }

    /// With no `days`, nothing expires.
    pub fn sweep(&self, days: Option<u32>, now: Time) -> io::Result<()> {
        let cutoff = days.map(|days| cutoff(days, now));
        self.remove_drafts(if days == Some(0) { now } else { now - DRAFT_TAKES })?;
        let mut files = Vec::new();
        for shelf in SHELVES {
            for path in self.names(shelf)?.iter().map(|name| self.path(shelf, name)) {
                let Ok(file) = path.symlink_metadata() else { continue };
                files.push((shelf != Shelf::Routine, Time::from(file.modified()?), file.len(), path));
            }
        }
        files.sort();
        let (mut count, mut bytes) = (0, 0);
        for (_, written_at, size, path) in files.into_iter().rev() {
            if Some(written_at) < cutoff || count == MOST_RESTS || bytes + size > MOST_BYTES {
                unless_gone(fs::remove_file(path))?;
            } else {
                (count, bytes) = (count + 1, bytes + size);
            }
        }
        Ok(())
    }

    pub fn clear(&self) -> io::Result<()> {
        self.sweep(Some(0), crate::now())
    }

    fn remove_drafts(&self, written_before: Time) -> io::Result<()> {
        let is_old = |file: fs::Metadata| {
            file.is_file() && file.modified().is_ok_and(|at| Time::from(at) <= written_before)
        };
        let mut old = entries(&self.folder).filter(|path| path.symlink_metadata().is_ok_and(is_old));
        old.try_for_each(|path| unless_gone(fs::remove_file(path)))
    }
}
