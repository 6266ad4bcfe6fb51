//! The `driver` finds each session's notes, a `follower` reads them, and `abort` asks the plugin to
//! end a turn.

mod abort;
pub mod driver;
pub mod follower;
