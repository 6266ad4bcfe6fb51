//! One line of the report.

use std::path::Path;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Worth knowing, and no fault.
    Note,
    Fault,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Fault => "FAULT",
        }
    }
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub found: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, found: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            found: found.into(),
            remedy: None,
        }
    }

    pub fn note(name: &'static str, found: impl Into<String>, remedy: &str) -> Self {
        Self {
            status: Status::Note,
            remedy: Some(remedy.into()),
            ..Self::ok(name, found)
        }
    }

    pub fn fault(name: &'static str, found: impl Into<String>, remedy: &str) -> Self {
        Self {
            status: Status::Fault,
            ..Self::note(name, found, remedy)
        }
    }
}

pub fn listed(paths: impl Iterator<Item = impl AsRef<Path>>) -> String {
    paths
        .map(|path| path.as_ref().display().to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
