//! A conversation that several processes have open. A row belongs to the process that wrote it, and
//! no row says which that is. All the guesses are here, behind `Sharing::is_ours`.

pub mod authorship;
pub mod hints;
pub mod restored;
pub mod sharing;
pub mod traces;
