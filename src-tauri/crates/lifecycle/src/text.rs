//! Untrusted text, made fit to show.

mod short;

pub use short::{Cut, closing_question, ends_in_a_question, for_alert, short_line, shorten};

/// Untrusted text as one line of at most `limit` characters, with nothing that could steer a
/// terminal or reorder the text around it.
pub fn one_line(text: &str, limit: usize) -> String {
    let is_break = |c: char| c.is_whitespace() || c.is_control() || is_bidi_control(c);
    let words = text.split(is_break).filter(|word| !word.is_empty());
    let mut characters = words
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// An embedding, override or isolate. The marks are left out: they do no more than a letter would.
pub fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
