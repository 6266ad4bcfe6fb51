//! The files that TrueIdle itself keeps.

pub(crate) mod history;
pub(crate) mod journal;
pub(crate) mod log;
pub(crate) mod settings;
pub(crate) mod unsent;
