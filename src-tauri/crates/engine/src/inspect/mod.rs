//! What a task or a session is doing, or has done. Nothing here is read until someone looks.

pub(crate) mod details;
pub(crate) mod output;
pub(crate) mod records;
pub(crate) mod usage;
pub(crate) mod why;
