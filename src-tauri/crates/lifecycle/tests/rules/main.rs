//! The lifecycle rules, as scenarios on a simulated clock.

mod clock;
mod costs;
mod dont_wait;
mod exits;
mod explanations;
mod finished;
mod helper;
mod labels;
mod markdown;
mod privacy;
mod questions;
mod replies;
mod roster;
mod rows;
mod scene;
mod schedules;
mod sessions;
mod stop;
mod stop_read_late;
mod streams;
mod text;
mod turns;
mod unrecorded;
mod waiting;
mod wakes;
mod wording;
