//! The plugin's module, inside the real Claude Code.

mod absence;
mod harmless;
mod headless;
mod interrupt;
pub mod scene;
mod schedules;
mod tasks;
