//! Past rests, with a file for each. A file appears whole or not at all, and every engine gives a
//! rest the same name, so no lock is needed and damage costs one entry. The folder that it is in
//! says whether it has been seen, so a listing need not read it.

mod catch_up;
mod files;
mod limits;
mod progress;
mod unseen;
mod unwritten;

pub(crate) use catch_up::{CatchUp, OpenSession, SessionFile, date_by_its_cause};
pub(crate) use files::covers;
pub use files::{Entries, History};
pub(crate) use limits::READING_TAKES;
pub(crate) use progress::Progress;
pub(crate) use unseen::{Presence, Unseen};
pub(crate) use unwritten::Unwritten;
