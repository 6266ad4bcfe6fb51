//! The real Codex.

mod daemon;
mod dialogs;
mod leftovers;
mod sessions;
