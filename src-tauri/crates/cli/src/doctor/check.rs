//! One line of the report.

use std::path::Path;

use anstyle::AnsiColor;
use serde::Serialize;

use crate::output::{self, DIM};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Worth knowing, and no fault.
    Note,
    Fault,
}

#[derive(Serialize)]
pub struct Check {
    name: &'static str,
    pub status: Status,
    pub found: String,
    remedy: Option<String>,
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

pub fn print(check: &Check) {
    let (word, style) = match check.status {
        Status::Ok => ("ok", AnsiColor::Green.on_default()),
        Status::Note => ("note", AnsiColor::Yellow.on_default()),
        Status::Fault => ("FAULT", AnsiColor::Red.on_default().bold()),
    };
    output::line(&format!(
        "{style}{word:<5}{style:#}  {:<13}  {}",
        check.name, check.found
    ));
    if let Some(remedy) = &check.remedy {
        output::line(&format!("{:22}{DIM}{remedy}{DIM:#}", ""));
    }
}

pub fn listed(paths: impl Iterator<Item = impl AsRef<Path>>) -> String {
    paths
        .map(|path| path.as_ref().display().to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
