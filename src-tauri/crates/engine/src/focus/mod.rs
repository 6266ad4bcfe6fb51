//! A session's terminal. For "Go to terminal", the `focuser` works from the agent outwards: through
//! `tmux` or `zellij`, then the `tabs` of a terminal program, to a `window`. Each is found among
//! the agent's ancestors, since an editor that was launched from a pane hands the pane's variables
//! on.

mod error;
mod focuser;
mod location;
mod presence;
mod prompt;
mod route;
mod tabs;
mod tmux;
mod tool;
mod window;
mod zellij;

pub use error::FocusError;
pub use focuser::Start;
pub(crate) use presence::idle_time_at;
pub(crate) use prompt::{Pane, Prompt};
pub(crate) use route::Route;
