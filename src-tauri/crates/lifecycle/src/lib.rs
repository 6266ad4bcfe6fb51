//! The lifecycle reducer: what a coding agent is doing, and when it has truly come to rest.
//!
//! Decoders turn every source into [`Observation`]s. [`Lifecycle::apply`] folds them into sessions,
//! and [`Lifecycle::advance`] runs the timers and returns the [`Effects`]. Nothing here reads a
//! file or a clock: callers supply the time, and ask for [`Lifecycle::next_deadline`].
//!
//! # How it works
//!
//! A session is *busy* while a turn runs, a question is open, a wake is owed, a task *holds* it, or
//! its agent reports work. The first sign of any of these opens a stretch of *work*. Each ending
//! within it revises the *verdict*: the alert that would be right if nothing more happened, or a
//! reason for silence. Once the session is not busy and has been *quiet* for long enough, it comes
//! to *rest*: the work closes, and the verdict becomes the alert. How long is enough depends on the
//! evidence, since an agent looks idle for a moment before each wake.
//!
//! Sources repeat, lag and contradict each other, so an event may come twice or out of order. A
//! task's live *leader* process outranks the agent's *record* in its files, and a live *stream*
//! outranks both. Timers give up on whatever a lost record would leave open for ever.
//!
//! # Reading order
//!
//! 1. `event`: all that can happen.
//! 2. `session`: what is known of one session. Its parts are in `state`.
//! 3. `standing`: what follows from that, such as whether the session is busy. `costs` does the
//!    same for its tokens and money.
//! 4. `rules`: how events and time change a session.
//! 5. `effects`: what comes out. The `view` crate puts it into words and JSON.

mod agent;
pub mod command;
mod costs;
mod effects;
mod event;
mod facts;
mod ids;
mod lifecycle;
mod outcomes;
mod rules;
mod session;
mod standing;
mod state;
pub mod text;
mod time;
mod usage;

pub use agent::{AgentId, BudgetGaps, CronDialect, Profile};
pub use costs::Costs;
pub use effects::{Decision, DueAlert, EndedWork, Silence};
pub use event::*;
pub use facts::*;
pub use ids::{Process, SessionId, SessionKey, TaskId, TaskRef};
pub use lifecycle::{Effects, Lifecycle};
pub use outcomes::*;
pub use rules::restate::restate;
pub use rules::timers::{Timer, next_timer};
pub use session::Session;
pub use standing::Hold;
pub use state::task::{Evidence, Leader, Liveness, Task};
pub use state::work::Reminders;
pub use time::{Deadline, Time};
pub use usage::*;
