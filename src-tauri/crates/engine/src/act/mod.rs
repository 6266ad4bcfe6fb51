//! What the person can do to a session. Its adapter proposes a plan, and `safety` applies the rules
//! to that. The plan is then carried out apart from the observer, so that a slow process holds up
//! nothing else.

mod action_log;
mod asking;
pub(crate) mod budget;
pub(crate) mod ignore;
pub(crate) mod interrupt;
mod kill_set;
mod launch;
pub(crate) mod mark_seen;
mod plugin_requests;
pub(crate) mod reset;
pub(crate) mod resume;
pub(crate) mod resume_offer;
pub(crate) mod safety;
pub(crate) mod stop;
mod stop_batch;
pub mod stop_everything;
