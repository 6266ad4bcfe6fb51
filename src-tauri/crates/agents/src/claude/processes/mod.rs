//! Claude Code's children. `cases` describes them to the host's matcher, `unrecorded` lists those
//! that have no record, `strays` concerns those that have lost their parent, and `plans` adds to
//! what a Stop ends.

pub mod cases;
pub mod child;
mod parentless;
pub mod plans;
pub mod strays;
mod supervisor;
pub mod unrecorded;
