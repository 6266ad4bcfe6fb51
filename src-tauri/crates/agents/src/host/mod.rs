//! The host, which runs every agent in the same way.
//!
//! | Module | Job |
//! |---|---|
//! | `follower`, `driver` | What an agent supplies: a reader of one session, and discovery |
//! | `followed` | The sessions that are followed, with what each still needs |
//! | `rounds` | [`Host`]: routes changes to followers, and probes after each batch of them |
//! | `matching` | Which process each call started, where no record names a pid |
//! | `leftovers`, `ended` | What has outlived its task, or an agent that had gone before we started |
//! | `plans` | Which processes a Stop or a Reset should end |

mod driver;
mod ended;
mod followed;
mod follower;
mod leftovers;
pub(crate) mod matching;
mod plans;
mod rounds;
pub mod unfollowed;

pub use driver::{Driver, Proposal};
pub use ended::{EndedSession, count_tokens_in};
pub use followed::Followed;
pub use follower::Follower;
pub use matching::{Case, Claim, Suspect};
pub use rounds::Host;
