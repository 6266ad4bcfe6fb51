//! Live SDK streams. Whoever holds one decodes it into the journal, where every engine finds it.

pub(crate) mod control;
mod follow;
mod input;
mod recorder;
mod wrap;

pub use follow::follow;
pub use input::Input;
pub use recorder::{Recorder, Subject, Surroundings};
pub use wrap::wrap;
