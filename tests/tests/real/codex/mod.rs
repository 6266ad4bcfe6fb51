//! The real Codex.

mod daemon;
mod leftovers;
mod sessions;
