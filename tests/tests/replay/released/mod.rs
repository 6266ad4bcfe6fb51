//! What has been released stays: the JSON, and the files that people already have.

mod json;
mod settings;
