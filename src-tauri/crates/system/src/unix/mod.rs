//! What Linux and macOS share. Each supplies a [`Pin`], and the rest is built on that.

pub mod child;
pub(crate) mod files;
mod handle;
pub mod socket;

pub use handle::Handle;

pub(crate) use crate::os::Pin;
