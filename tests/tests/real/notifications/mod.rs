//! Notifications, beside real daemons.

mod banners;
mod daemons;
mod fake_daemon;
mod senders;
