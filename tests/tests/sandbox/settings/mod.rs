//! The settings, beside a running engine.

mod broken;
mod live_edits;
