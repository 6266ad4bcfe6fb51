//! What has been released stays: the commands, their JSON, and the files that people already have.

mod commands;
mod files;
mod json;
mod rules;
