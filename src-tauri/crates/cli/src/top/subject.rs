//! What a row is about. A selection names its subject, so it stays put when rows move.

use trueidle_lifecycle::{SessionKey, TaskRef, Time};
use trueidle_view::wording::Listed;

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Session(SessionKey),
    Task(TaskRef),
    EndedTask(TaskRef),
    /// With the time of its cause.
    Rest(SessionKey, Time),
    Problem(String),
}

impl Subject {
    pub fn of(listed: Listed) -> Self {
        match listed {
            Listed::Session(session) => Self::Session(session.key.clone()),
            Listed::Ended(rest) => Self::Rest(rest.key.clone(), rest.cause_at),
        }
    }

    pub fn session(&self) -> Option<&SessionKey> {
        match self {
            Self::Session(key) | Self::Rest(key, _) => Some(key),
            Self::Task(target) | Self::EndedTask(target) => Some(&target.session),
            Self::Problem(_) => None,
        }
    }
}

/// A place in a list.
#[derive(Debug, Default)]
pub struct Cursor {
    pub selected: Option<Subject>,
    /// Where the selection last was. A move goes on from there once its row has gone.
    pub index: Option<usize>,
    /// The first line in view.
    pub top: usize,
}
