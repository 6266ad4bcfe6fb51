//! A reply's Markdown as data that a page or a terminal can draw. HTML in it stays text.

mod blocks;
mod excerpt;
mod spans;

pub use blocks::{Block, blocks};
pub use excerpt::{excerpt, gist};
pub use spans::{Span, join, plain, shorten, spans};
