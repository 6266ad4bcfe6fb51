//! What TrueIdle itself knows about a session: append-only files of observations, which every
//! engine tails. `<key>.jsonl` holds what the person asked for, `<key>.stream` what a live stream
//! said, `<key>.levels` what the plugin was last told, `<key>.helper` which process is its helper,
//! `<key>.costs` the prices and limits that the plugin reports, and `<key>.seen` when the person last looked at it.
//!
//! They are kept in the runtime folder. What cannot go there goes to a spare in the state folder.
//! So does `<key>.marks`, a copy of each "don't wait", which must outlast a logout.

mod files;
pub(crate) mod record;
mod stream_writer;

pub(crate) use files::Journal;
pub(crate) use stream_writer::StreamWriter;
