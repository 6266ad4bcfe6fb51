//! A conversation that several processes have open. A row belongs to the process that wrote it, and
//! no row says which that is. All the guesses are here: `sharing` judges rows as they are
//! read, and `past` judges a whole file.

pub mod authorship;
pub mod doubt;
pub mod hints;
pub mod past;
pub mod restored;
pub mod sharing;
pub mod traces;
mod tree;
