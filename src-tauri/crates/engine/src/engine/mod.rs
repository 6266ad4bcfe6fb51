//! The task that keeps an observer up to date, and the handle through which programs send it
//! requests.

mod dispatch;
mod handle;
mod runtime;

pub use handle::Engine;
pub use runtime::{Update, try_watching};
