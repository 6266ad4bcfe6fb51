//! Removes what has expired, and what there is no room for.

use std::time::Duration;
use std::{fs, io};

use trueidle_lifecycle::Time;
use trueidle_system::files::entries;

use super::files::{History, SHELVES, Shelf, cutoff, unless_gone};
use super::progress::Progress;
use crate::store::unsent::UnsentAlerts;
use crate::{SettingsFile, machines, plugin};

const MOST_RESTS: usize = 10_000;
const MOST_BYTES: u64 = 50 << 20;
const SAVING_TAKES: Duration = Duration::from_secs(1);
/// A reply stays in a plugin's notes until every engine has had time to read it for its alert.
pub(crate) const READING_TAKES: Duration = Duration::from_secs(5);
/// A draft that is older was left by an engine that was killed.
const DRAFT_TAKES: Duration = Duration::from_secs(60);

impl History {
    /// This blocks for a moment. An editor may save "6" on the way to "60", so the settings are
    /// read twice.
    pub(crate) fn sweep_by_the_settings(&self) -> io::Result<()> {
        let days = || {
            let in_force = SettingsFile::of(&self.places).in_force();
            in_force.may_expire.then_some(in_force.history_days)
        };
        let first = days();
        std::thread::sleep(SAVING_TAKES);
        let days = first.zip(days()).map(|(first, second)| first.max(second));
        let now = crate::now();
        self.sweep(days, now)?;
        match days {
            Some(days) => self.forget_other_replies(cutoff(days, now).min(now - READING_TAKES)),
            None => Ok(()),
        }
    }

    /// The plugins' notes, unsent alerts and what was last heard from other machines hold replies
    /// too.
    fn forget_other_replies(&self, before: Time) -> io::Result<()> {
        machines::forget_replies(&self.places, before);
        UnsentAlerts::of(&self.places).forget_replies(before)?;
        plugin::forget_replies(&self.places, before)
    }

    /// With no `days`, nothing expires.
    pub fn sweep(&self, days: Option<u32>, now: Time) -> io::Result<()> {
        let cutoff = days.map(|days| cutoff(days, now));
        self.remove_drafts(if days == Some(0) {
            now
        } else {
            now - DRAFT_TAKES
        })?;
        let mut files = Vec::new();
        for shelf in SHELVES {
            for path in self.names(shelf)?.iter().map(|name| self.path(shelf, name)) {
                let Ok(file) = path.symlink_metadata() else {
                    continue;
                };
                files.push((
                    shelf != Shelf::Routine,
                    Time::from(file.modified()?),
                    file.len(),
                    path,
                ));
            }
        }
        files.sort();
        let mut count = 0;
        let mut bytes = 0;
        for (_, written_at, size, path) in files.into_iter().rev() {
            let has_expired = cutoff.is_some_and(|cutoff| written_at < cutoff);
            if has_expired || count == MOST_RESTS || bytes + size > MOST_BYTES {
                unless_gone(fs::remove_file(path))?;
            } else {
                count += 1;
                bytes += size;
            }
        }
        Ok(())
    }

    pub fn clear(&self) -> io::Result<()> {
        let now = crate::now();
        Progress::advance_all_to(&self.places, now)?;
        self.sweep(Some(0), now)?;
        self.forget_other_replies(now)
    }

    fn remove_drafts(&self, written_before: Time) -> io::Result<()> {
        let is_old = |file: fs::Metadata| {
            file.is_file()
                && file
                    .modified()
                    .is_ok_and(|at| Time::from(at) <= written_before)
        };
        let mut old =
            entries(&self.folder).filter(|path| path.symlink_metadata().is_ok_and(is_old));
        old.try_for_each(|path| unless_gone(fs::remove_file(path)))
    }
}
