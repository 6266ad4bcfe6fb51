//! What could not be read or understood.

use std::io;
use std::path::{Path, PathBuf};

/// Something that could not be read. The person is shown it, and reading goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("Cannot read {}: {cause}.", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("Skipped {count} malformed or over-long {} in {}.", if *count == 1 { "line" } else { "lines" }, path.display())]
    SkippedLines { path: PathBuf, count: u64 },
    #[error("{} has a status that TrueIdle does not know; it is not read as idle.", path.display())]
    UnknownStatus { path: PathBuf },
    /// Two whole sentences, of which only `doctor` shows the second.
    #[error("{found}")]
    WithRemedy { found: String, remedy: &'static str },
    /// Whole sentences about an agent that runs, and whose sessions are not listed.
    #[error("{0}")]
    UnfollowedAgent(String),
    /// A whole sentence.
    #[error("{0}")]
    Other(String),
}

impl Problem {
    pub fn unreadable(path: &Path, cause: &dyn std::error::Error) -> Self {
        Self::Unreadable {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub fn skipped_lines(path: &Path, count: u64) -> Option<Self> {
        (count > 0).then(|| Self::SkippedLines {
            path: path.to_owned(),
            count,
        })
    }

    /// What is to be said of a read that failed, or skipped so many lines.
    pub fn after(path: &Path, skipped: io::Result<u64>) -> Option<Self> {
        skipped.map_or_else(
            |error| Some(Self::unreadable(path, &error)),
            |skipped| Self::skipped_lines(path, skipped),
        )
    }
}

/// A line that could not be decoded. Callers count it and read on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadLine(#[from] serde_json::Error);
