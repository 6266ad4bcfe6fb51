//! Ordinary accidents harm nothing, lose nothing and leak nothing.

mod downtime;
mod foreign_records;
mod full_disk;
mod plugin_files;
mod privacy;
mod settings;
