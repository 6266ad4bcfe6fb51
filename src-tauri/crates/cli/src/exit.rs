//! The exit codes, which the manual promises.

use std::io;

use crate::names::NameError;

pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const UNFINISHED: u8 = 3;
pub const TIMED_OUT: u8 = 124;

pub fn code_of(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Exit { code, .. }) => *code,
        None if error.is::<NameError>() => USAGE,
        None => FAILED,
    }
}

/// A failure with an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Exit {
    pub code: u8,
    pub message: String,
}

impl Exit {
    pub fn usage(message: impl Into<String>) -> Self {
        Self {
            code: USAGE,
            message: message.into(),
        }
    }

    /// With the code that a shell would give.
    pub fn cannot_run(program: &str, error: &io::Error) -> Self {
        let code = if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        };
        Self {
            code,
            message: format!("cannot run {program}: {error}"),
        }
    }
}
