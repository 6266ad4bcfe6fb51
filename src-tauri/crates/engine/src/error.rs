//! Why a request failed.

use std::io;

use trueidle_agents::plan::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("{0}")]
    Refused(String),
    #[error("still running: {0}")]
    Survivors(String),
    #[error("cannot read the process table: {0}")]
    Table(#[from] io::Error),
    /// An exact target that is no longer listed.
    #[error("that {what} has ended")]
    Gone { what: &'static str },
}

impl From<Refusal> for ActionError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unsafe(reason) => Self::Refused(reason.into()),
            Refusal::Unable(reason) => Self::Refused(reason),
            Refusal::Table(error) => Self::Table(error),
        }
    }
}

impl From<anyhow::Error> for ActionError {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::Refused(format!("{error:#}")))
    }
}
