//! A small log of what TrueIdle did to processes, and of its own failures. It holds ids, pids and
//! paths, and never a command, a reply or an environment.
//!
//! With `TRUEIDLE_LOG=debug`, standard error gets that too, and each event, timer and decision.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use tracing::Subscriber;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{DefaultFields, Format, Full};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};
use trueidle_system::files::private_folder;
use trueidle_view::text::one_line;

use crate::Places;

const LEVEL_VARIABLE: &str = "TRUEIDLE_LOG";
const LARGEST_FILE: u64 = 256 << 10;
const LONGEST_LINE: usize = 2000;

#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
}

impl Log {
    pub fn of(places: &Places) -> Self {
        Self {
            path: places.state.join("trueidle.log"),
        }
    }

    /// From now on, the `tracing` events of all our crates go here. Only the first call counts.
    pub fn install(&self) {
        if level_on_standard_error().is_none() {
            _ = writeln!(
                io::stderr(),
                "trueidle: {LEVEL_VARIABLE} must be debug, info, warn or off, so it is ignored"
            );
        }
        _ = tracing::subscriber::set_global_default(self.subscriber());
    }

    /// Writes one line, whichever subscriber the program has installed.
    pub fn note(&self, message: &str) {
        tracing::subscriber::with_default(self.subscriber(), || tracing::info!("{message}"));
    }

    /// Nothing depends on the log, so a failure to write it is passed over. Other crates' events
    /// are left out, since they may quote a notification.
    fn subscriber(&self) -> impl Subscriber + Send + Sync + use<> {
        let log = self.clone();
        let ours = |level| Targets::new().with_target("trueidle", level);
        let file = plain_lines()
            .with_writer(move || Lines(log.clone()))
            .with_filter(ours(LevelFilter::INFO));
        let level = level_on_standard_error().unwrap_or(LevelFilter::OFF);
        let standard_error = plain_lines()
            .with_writer(|| StandardError)
            .with_filter(ours(level));
        tracing_subscriber::registry()
            .with(file)
            .with(standard_error)
    }
}

/// `None` for a word that is no level.
fn level_on_standard_error() -> Option<LevelFilter> {
    match std::env::var(LEVEL_VARIABLE).unwrap_or_default().trim() {
        "" => Some(LevelFilter::OFF),
        word => word.parse().ok(),
    }
}

fn plain_lines<S>() -> fmt::Layer<S, DefaultFields, Format<Full, ()>> {
    fmt::layer()
        .without_time()
        .with_level(false)
        .with_target(false)
        .log_internal_errors(false)
}

/// An id comes from an agent, so it must not be able to steer a terminal.
fn line_of(event: &[u8]) -> String {
    format!(
        "{} {}\n",
        crate::now(),
        one_line(&String::from_utf8_lossy(event), LONGEST_LINE)
    )
}

struct StandardError;

impl Write for StandardError {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(line_of(event).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)?
            .write_all(line_of(event).as_bytes())?;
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
        let lines: Vec<_> = text
            .lines()
            .map(|line| line.split_once(' ').unwrap())
            .collect();
        assert!(lines.iter().all(|(time, _)| time.parse::<Time>().is_ok()));
        assert_eq!(
            lines.iter().map(|(_, words)| *words).collect::<Vec<_>>(),
            ["Stop of b1: done", "cannot watch"]
        );
    }
}
