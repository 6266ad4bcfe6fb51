//! `discovery` finds each loaded session by its lock or its process's log, and a `follower` tails
//! its events. `leases` name the processes of detached shells, `notices` says which ends will wake
//! the model, and `ended` reads a session whose Copilot has gone. The `driver` offers all this to
//! the host.

pub mod discovery;
mod driver;
mod ended;
pub mod follower;
mod leases;
mod notices;
