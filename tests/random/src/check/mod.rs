//! The things that must hold at each quiet point.

pub mod alerts;
pub mod costs;
pub mod history;
pub mod processes;
pub mod rows;

/// Tells TrueIdle's faults from a step that the agents did not play as scripted.
pub const FAULT: &str = "TrueIdle is wrong";

#[track_caller]
pub fn fault(what: String) -> ! {
    panic!("{FAULT}: {what}")
}
