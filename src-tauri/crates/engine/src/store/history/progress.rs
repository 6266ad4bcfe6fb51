//! Up to when the history is complete, for this machine and for each other. A catch-up begins
//! there.
//!
//! Each time is the date of an empty file, so it can be set on a full disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use trueidle_lifecycle::Time;
use trueidle_system::files::{entries, private_folder};

use crate::{Host, Places};

const FOLDER: &str = "history-complete-until";

#[derive(Clone, Debug)]
pub(crate) struct Progress {
    places: Places,
    file: PathBuf,
}

impl Progress {
    /// `None` is this machine.
    pub fn of(places: &Places, host: Option<&Host>) -> Self {
        let name = host.map_or("here".into(), |host| format!("on-{}", host.file_name()));
        Self {
            places: places.clone(),
            file: places.state.join(FOLDER).join(name),
        }
    }

    /// The very first time there is nothing to catch up on, so that is `now`.
    pub fn read_or_begin(&self, now: Time) -> Time {
        read(&self.file).unwrap_or_else(|| {
            self.advance_to(now);
            now
        })
    }

    /// A failure only makes the next catch-up read more.
    pub fn advance_to(&self, time: Time) {
        // A time in the future is from before the clock was set back.
        if read(&self.file).is_some_and(|known| (time..=crate::now()).contains(&known)) {
            return;
        }
        let made = self
            .places
            .make_state()
            .and_then(|()| private_folder(&self.places.state.join(FOLDER)));
        if let Err(error) = made.and_then(|()| write(&self.file, time)) {
            tracing::warn!("Cannot write {}: {error}", self.file.display());
        }
    }

    pub fn forget(&self) {
        _ = fs::remove_file(&self.file);
    }

    /// Moves every machine's progress on, so that no catch-up brings back what the person has
    /// cleared.
    pub fn advance_all_to(places: &Places, time: Time) -> io::Result<()> {
        entries(&places.state.join(FOLDER)).try_for_each(|file| write(&file, time))
    }
}

fn read(file: &Path) -> Option<Time> {
    Some(file.metadata().ok()?.modified().ok()?.into())
}

fn write(file: &Path, time: Time) -> io::Result<()> {
    File::create(file)?.set_modified(std::time::UNIX_EPOCH + time.since(Time::default()))
}
