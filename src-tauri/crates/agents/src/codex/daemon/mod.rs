//! Codex's shared daemon. `requests` ask it to stop things. With `codex.approvals`, `waits` has a
//! `listener` tell of approvals, and a `tap` hears the output of a terminal that someone looks at.

pub mod address;
mod approvals;
mod control;
mod frames;
mod listener;
pub mod requests;
pub mod tap;
pub mod unfound;
pub mod waits;
