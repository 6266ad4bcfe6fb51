//! The parts of a session. Each keeps its own books, and knows nothing of the others.

pub(crate) mod calls;
pub(crate) mod charges;
pub(crate) mod ledger;
pub(crate) mod roster;
pub(crate) mod stream;
pub(crate) mod task;
pub(crate) mod turns;
pub(crate) mod wakes;
pub(crate) mod work;
