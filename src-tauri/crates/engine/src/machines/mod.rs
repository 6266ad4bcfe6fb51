//! Other machines. The person's `ssh` runs [`serve`] on each, which is an engine of its own: it
//! reads its own files, and signals its own processes by its own proof. Nothing listens, and
//! nothing runs there between links.
//!
//! `links` keeps a `connection` to each. What they hear goes to the observer's `merger`, which
//! gives each key its host's name and each time our clock (`machine`), and works out what was
//! `missed` while a link was down. A request about such a key goes back through a `Remote`. A
//! command that looks only once takes a [`Survey`], from the `cache` of a running engine if there
//! is one.

mod cache;
mod clock;
mod connection;
mod fitting;
mod host;
mod links;
mod machine;
mod merger;
mod missed;
mod protocol;
mod remote;
mod serve;
mod ssh;
mod survey;

pub(crate) use cache::forget_replies;
pub(crate) use connection::connect;
pub(crate) use host::is_of_another_machine;
pub use host::{Host, NotAHost};
pub(crate) use links::Links;
pub(crate) use merger::Merger;
pub(crate) use remote::Remote;
pub use serve::serve;
pub use ssh::LinkError;
pub use survey::{Effort, Survey};
