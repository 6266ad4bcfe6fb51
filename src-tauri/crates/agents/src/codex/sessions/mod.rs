//! `discovery` finds each loaded thread by its `locks`, `releases` notices one that has gone
//! without a trace, and a `follower` tails a session's rollouts. `terminals` makes rows of its
//! commands, and `plans` says what to ask of the daemon. The `driver` offers all this to the host.

mod clients;
pub mod discovery;
pub mod driver;
pub mod follower;
pub mod locks;
mod plans;
mod recap;
mod releases;
mod sigterm;
mod terminals;
mod unloaded;
