//! A small log of what TrueIdle did to processes, and of its own failures. It holds ids and pids, and
//! never a command, a reply or an environment.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use trueidle_lifecycle::text::one_line;
use trueidle_system::files::private_folder;

use crate::Places;

const LARGEST_FILE: u64 = 256 << 10;

#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
}

impl Log {
    pub fn of(places: &Places) -> Self {
        Self { path: places.state.join("trueidle.log") }
    }

    /// Nothing depends on the log, so a failure to write it is passed over.
    pub fn note(&self, message: &str) {
        _ = self.append(&format!("{} {}\n", crate::now(), one_line(message, 2000)));
    }

    fn append(&self, line: &str) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            folder.parent().map_or(Ok(()), fs::create_dir_all)?;
            private_folder(folder)?;
        }
        if self.path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
            fs::rename(&self.path, self.path.with_extension("log.old"))?;
        }
        OpenOptions::new().create(true).append(true).open(&self.path)?.write_all(line.as_bytes())
    }
}
