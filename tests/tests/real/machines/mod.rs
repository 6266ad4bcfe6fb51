//! Other machines, behind a real sshd.

mod actions;
mod adding;
mod limits;
mod links;
mod listing;
mod tray;
