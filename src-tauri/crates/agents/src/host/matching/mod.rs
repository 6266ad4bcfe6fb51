//! Which of an agent's children each of its calls started, where no record names a pid.
//!
//! A call makes a [`Claim`], and a process is a [`Suspect`]. An output file proves a pair.
//! Otherwise a match by command and time counts only when it is the only one. Any doubt gives
//! `Probe::Unclear`, which switches Stop off.

mod answers;
mod claims;
mod pairing;
#[cfg(test)]
mod tests;

pub use claims::{Asked, Claim, Shell, Span, Suspect, Trust, words};
pub use pairing::{Case, RECORDS_LAG_AT_MOST};
