//! What TrueIdle shows. This crate only reads the reducer's state, and does no I/O.
//!
//! | Module | Job |
//! |---|---|
//! | `json` | The shapes that scripts and stored files rely on |
//! | `describe`, `news` | Fill those from the sessions, and from the reducer's effects |
//! | `costs`, `usage_report` | Tokens and money: of one row, and added up by day and project |
//! | `explain` | Why a session stands as it does, for `trueidle why` |
//! | `stoppable` | Which rows have a Stop, and why the others have none |
//! | `labels` | A name for each session that no other has |
//! | `wording` | What the window, the menu and the terminal say and offer |
//! | `markdown`, `text` | A reply, a time or an amount, made fit to show |

mod costs;
mod describe;
pub mod explain;
mod json;
mod labels;
pub mod markdown;
mod news;
pub mod stoppable;
pub mod text;
pub mod usage_report;
pub mod wording;

pub use costs::{TokenChart, plan_limits};
pub use describe::{snapshot, snapshot_where, view_of};
pub use json::*;
pub use labels::labelled;
pub use news::News;
