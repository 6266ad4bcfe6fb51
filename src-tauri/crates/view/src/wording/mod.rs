//! What is said about sessions and tasks, and what is offered for them. The window, the menu and
//! the table only draw it. It is made on demand, so that a snapshot which nobody reads costs no
//! words.

mod alert;
mod doing;
mod everything;
mod finished;
mod list;
mod offer;
mod plugin;
mod session;
mod summary;
mod task;
mod usage;

pub use doing::{phrase, question_in_words};
pub use everything::{Everything, TaskToStop};
pub use list::Listed;
pub use offer::{Action, Offer};
pub use plugin::PluginOffer;
pub use summary::{NO_AGENT, Urgency};
pub use task::{Badge, stop_failed};
pub use usage::{PlanLimit, fullest_limits, plan_limits_in_words};
