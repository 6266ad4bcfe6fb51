//! A small log of what TrueIdle did to processes, and of its own failures. It holds ids, pids and
//! paths, and never a command, a reply or an environment.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use trueidle_lifecycle::text::one_line;
use trueidle_system::files::private_folder;

use crate::Places;

const LARGEST_FILE: u64 = 256 << 10;
const LONGEST_LINE: usize = 2000;

#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
}

impl Log {
    pub fn of(places: &Places) -> Self {
        Self { path: places.state.join("trueidle.log") }
    }

    /// From now on, the `tracing` events of all our crates go here. Only the first call counts.
    pub fn install(&self) {
        _ = tracing::subscriber::set_global_default(self.subscriber());
    }

    /// Writes one line, whichever subscriber the program has installed.
    pub fn note(&self, message: &str) {
        tracing::subscriber::with_default(self.subscriber(), || tracing::info!("{message}"));
    }

    /// Nothing depends on the log, so a failure to write it is passed over. Other crates' events are
    /// left out, since they may quote a notification.
    fn subscriber(&self) -> impl Subscriber + Send + Sync + use<> {
        let log = self.clone();
        let lines = tracing_subscriber::fmt::layer().without_time().with_level(false).with_target(false);
        tracing_subscriber::registry()
            .with(Targets::new().with_target("trueidle", Level::INFO))
            .with(lines.log_internal_errors(false).with_writer(move || Lines(log.clone())))
    }
}

/// Each write is one event. Several processes share the file, so none holds it open.
struct Lines(Log);

impl Write for Lines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let path = &self.0.path;
        if let Some(folder) = path.parent() {
            folder.parent().map_or(Ok(()), fs::create_dir_all)?;
            private_folder(folder)?;
        }
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
            fs::rename(path, path.with_extension("log.old"))?;
        }
        let line = format!("{} {}\n", crate::now(), one_line(&String::from_utf8_lossy(event), LONGEST_LINE));
        OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::Time;

    use super::*;

    #[test]
    fn a_line_is_a_time_and_one_of_our_own_messages() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::of(&Places::inside(folder.path()));
        log.note("Stop of b1:\n done");
        tracing::subscriber::with_default(log.subscriber(), || {
            tracing::warn!(target: "zbus", "a notification's text");
            tracing::warn!("cannot watch");
        });
        let text = fs::read_to_string(&log.path).unwrap();
        let lines: Vec<_> = text.lines().map(|line| line.split_once(' ').unwrap()).collect();
        assert!(lines.iter().all(|(time, _)| time.parse::<Time>().is_ok()));
        assert_eq!(
            lines.iter().map(|(_, words)| *words).collect::<Vec<_>>(),
            ["Stop of b1: done", "cannot watch"]
        );
    }
}
