//! What TrueIdle itself knows about a session, such as a Stop that was asked for: one append-only
//! file of observations per session, which every engine tails.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Event, Observation, SessionKey, Source};
use trueidle_system::files::private_folder;

use crate::Places;

/// A new record format gets a new folder, so that releases never misread each other.
const FOLDER: &str = "journal-v1";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Journal {
    folder: PathBuf,
}

impl Journal {
    pub fn open(places: &Places) -> io::Result<Self> {
        private_folder(&places.runtime)?;
        let folder = places.runtime.canonicalize()?.join(FOLDER);
        private_folder(&folder)?;
        Ok(Self { folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path_of(&self, key: &SessionKey) -> PathBuf {
        self.folder.join(format!("{key}.jsonl"))
    }

    pub fn key_of(&self, path: &Path) -> Option<SessionKey> {
        path.strip_prefix(&self.folder).ok()?.to_str()?.strip_suffix(".jsonl").map(SessionKey::from)
    }

    pub fn record(&self, key: &SessionKey, event: Event) -> io::Result<()> {
        // The leading break closes any line that a full disk left half written.
        let mut line = b"\n".to_vec();
        serde_json::to_writer(&mut line, &Observation { at: crate::now(), source: Source::Observer, event })?;
        line.push(b'\n');
        let mut file = OpenOptions::new().create(true).append(true).open(self.path_of(key))?;
        if file.metadata()?.len() > LARGEST_FILE {
            file.set_len(0)?;
        }
        file.write_all(&line)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }
}
