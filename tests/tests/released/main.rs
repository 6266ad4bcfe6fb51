//! What has been released stays: the commands, their JSON, and the files that people already have.
//! `scripts/pin-release` adds what a new release brings.

mod commands;
mod files;
mod json;
