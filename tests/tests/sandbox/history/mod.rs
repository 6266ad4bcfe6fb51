//! The history.

mod catching_up;
mod entries;
