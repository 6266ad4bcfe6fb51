//! The optional plugin: its `module`, its command `hooks`, and why a session has `no_plugin`.

pub mod hooks;
pub mod module;
pub mod no_plugin;
