//! Decodes the plugin's notes.

pub mod notes;
