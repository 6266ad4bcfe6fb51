//! The lifecycle rules, as scenarios on a simulated clock.

mod clock;
mod exits;
mod helper;
mod questions;
mod roster;
mod rows;
mod scene;
mod schedules;
mod sessions;
mod stop;
mod streams;
mod turns;
mod unrecorded;
mod wakes;
mod wording;
