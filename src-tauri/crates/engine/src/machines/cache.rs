//! What was last heard from a machine, in a file, so that a command which looks once need not
//! connect.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::Time;
use trueidle_system::files::{entries, private_folder, put_in_place};

use super::Host;
use super::clock::Offset;
use super::connection::{Heartbeat, LONGEST_SILENCE, Lost};
use super::protocol::MachineReport;
use crate::{Places, SettingsFile, now};

/// The file is dated when it was last known to be true.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Known {
    pub news: MachineReport,
    pub offset: Offset,
    pub lost: Option<Lost>,
}

#[derive(Clone, Debug)]
pub(super) struct Cache {
    places: Places,
    name: String,
}

impl Cache {
    pub fn of(places: &Places, host: &Host) -> Self {
        Self {
            places: places.clone(),
            name: host.file_name().to_owned(),
        }
    }

    fn folder(&self) -> io::Result<PathBuf> {
        let folder = self.places.runtime.join("machines");
        private_folder(&self.places.runtime)
            .and_then(|()| private_folder(&folder))
            .map(|()| folder)
    }

    fn path(&self, ending: &str) -> io::Result<PathBuf> {
        Ok(self.folder()?.join(format!("{}.{ending}", self.name)))
    }

    fn dated(&self, ending: &str) -> Option<Time> {
        Some(
            self.path(ending)
                .ok()?
                .metadata()
                .ok()?
                .modified()
                .ok()?
                .into(),
        )
    }

    fn is_within(&self, ending: &str, age: Duration) -> bool {
        self.dated(ending)
            .is_some_and(|at| now().since(at).max(at.since(now())) < age)
    }

    pub fn read(&self) -> Option<Known> {
        serde_json::from_slice(&fs::read(self.path("json").ok()?).ok()?).ok()
    }

    /// Only while a running engine is keeping it true.
    pub fn read_live(&self) -> Option<Known> {
        let is_held = File::open(self.path("lock").ok()?)
            .ok()?
            .try_lock()
            .is_err();
        (is_held && self.is_within("json", LONGEST_SILENCE))
            .then(|| self.read())?
            .filter(|known| known.lost.is_none())
    }

    /// The cache counts as live until the result is dropped.
    pub fn hold_live(&self) -> Option<File> {
        let lock = self.open_lock().ok()?;
        // A reader takes the lock for an instant, to see whether it is free.
        let is_taken = |_| {
            lock.try_lock_shared()
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(1)))
                .is_ok()
        };
        (0..20).any(is_taken).then_some(lock)
    }

    fn open_lock(&self) -> io::Result<File> {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path("lock")?)
    }

    /// Returns whether the caller may connect, which nobody may again until `interval` has passed.
    pub fn take_turn(&self, interval: Duration) -> bool {
        !self.is_within("tried", interval)
            && self
                .path("tried")
                .and_then(|path| fs::write(path, "\n"))
                .is_ok()
    }

    pub fn note(&self, heard: &Heartbeat) {
        match &heard.news {
            Some(news) => {
                let mut news = MachineReport {
                    alerts: Vec::new(),
                    rests: Vec::new(),
                    ..news.clone()
                };
                if SettingsFile::of(&self.places)
                    .in_force()
                    .settings
                    .history
                    .days
                    == 0
                {
                    news.forget_replies();
                }
                self.write(&Known {
                    news,
                    offset: heard.offset,
                    lost: None,
                });
            }
            None => {
                let path = self
                    .places
                    .runtime
                    .join(format!("machines/{}.json", self.name));
                _ = File::options()
                    .write(true)
                    .open(path)
                    .and_then(|file| file.set_modified(SystemTime::now()));
            }
        }
    }

    /// The sessions stay, as those that were last known.
    pub fn note_loss(&self, cause: &str) -> Known {
        let mut known = self.read().unwrap_or_default();
        let since = known
            .lost
            .map(|lost| lost.since)
            .or(self.dated("json"))
            .unwrap_or_else(now);
        known.lost = Some(Lost {
            since,
            cause: cause.to_owned(),
        });
        self.write(&known);
        known
    }

    pub fn remove(&self) {
        for ending in ["json", "tried"] {
            _ = self.path(ending).and_then(fs::remove_file);
        }
    }

    /// Without it a command connects for itself, so a failure costs only time.
    fn write(&self, known: &Known) {
        let write = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.folder()?)?;
            draft.write_all(&serde_json::to_vec(known)?)?;
            put_in_place(draft, &self.path("json")?)
        };
        _ = write();
    }
}

/// Takes the replies out of what was last heard before that time.
pub(crate) fn forget_replies(places: &Places, before: Time) {
    for path in entries(&places.runtime.join("machines")) {
        let Some(name) = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".json"))
        else {
            continue;
        };
        let cache = Cache {
            places: places.clone(),
            name: name.to_owned(),
        };
        let heard_at = path
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .filter(|at| Time::from(*at) <= before);
        if let Some((heard_at, mut known)) = heard_at.zip(cache.read()) {
            known.news.forget_replies();
            cache.write(&known);
            _ = File::options()
                .write(true)
                .open(&path)
                .and_then(|file| file.set_modified(heard_at));
        }
    }
}
