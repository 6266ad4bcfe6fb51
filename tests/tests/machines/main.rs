//! Other machines, behind a real sshd.

mod actions;
mod adding;
mod links;
mod listing;
mod tray;
