//! Short forms of a reply. They are cut at a word, and keep the closing question, which is what the
//! person must answer.

use std::ops::Range;

const ALERT_CHARACTERS: usize = 500;
/// A question still closes a reply if no more than this follows it, such as a few options.
const MOST_AFTER_A_QUESTION: usize = 200;
/// With less room than this, the start of a reply is not worth showing beside its question.
const SHORTEST_START: usize = 8;
const CLOSING_MARKS: [char; 7] = ['*', '_', '`', ')', '"', '”', '’'];

/// At most `limit` characters.
pub fn shorten(text: &str, limit: usize) -> String {
    match Cut::of(text, limit) {
        Some(cut) => [&text[cut.start.clone()], cut.ellipsis, &text[cut.question]].concat(),
        None => text.to_owned(),
    }
}

/// The short form of a text, on one line as [`super::one_line`] would show it.
pub fn short_line(text: &str, limit: usize) -> String {
    super::one_line(&shorten(text, limit), limit)
}

pub fn for_alert(reply: &str) -> String {
    shorten(reply, ALERT_CHARACTERS)
}

pub fn ends_in_a_question(reply: &str) -> bool {
    closing_question(reply).is_some()
}

/// The parts of a text that its short form keeps, in bytes. Either may be empty.
pub struct Cut {
    pub start: Range<usize>,
    pub ellipsis: &'static str,
    pub question: Range<usize>,
}

impl Cut {
    /// `None` if the text fits.
    pub fn of(text: &str, limit: usize) -> Option<Self> {
        text.chars().nth(limit)?;
        let Some(room) = limit.checked_sub(1) else {
            return Some(Self {
                start: 0..0,
                ellipsis: "",
                question: 0..0,
            });
        };
        let plain_end = end_of_first_words(text, room);
        let Some(question) = closing_question(text).filter(|question| question.end > plain_end)
        else {
            return Some(Self {
                start: 0..plain_end,
                ellipsis: "…",
                question: 0..0,
            });
        };
        let length = text[question.clone()].chars().count();
        if length + 1 + SHORTEST_START <= room {
            let end = end_of_first_words(&text[..question.start], room - length - 1);
            return Some(Self {
                start: 0..end,
                ellipsis: "… ",
                question,
            });
        }
        let from = question.start + start_of_last_words(&text[question.clone()], room);
        Some(Self {
            start: 0..0,
            ellipsis: "…",
            question: from..question.end,
        })
    }
}

/// Where the whole words end that fit in `room` characters. Text with few spaces, such as Chinese,
/// is cut anywhere.
fn end_of_first_words(text: &str, room: usize) -> usize {
    let Some((end, next)) = text.char_indices().nth(room) else {
        return text.trim_end().len();
    };
    let last_space = if next.is_whitespace() {
        Some(end)
    } else {
        text[..end].rfind(char::is_whitespace)
    };
    let end = last_space.filter(|space| *space >= end / 3).unwrap_or(end);
    text[..end].trim_end().len()
}

fn start_of_last_words(text: &str, room: usize) -> usize {
    let Some((index, left_out)) = text.char_indices().nth_back(room) else {
        return 0;
    };
    let start = index + left_out.len_utf8();
    let first_space = text[index..]
        .find(char::is_whitespace)
        .map(|offset| index + offset);
    let start = first_space
        .filter(|space| *space <= start + (text.len() - start) / 2)
        .unwrap_or(start);
    text.len() - text[start..].trim_start().len()
}

/// Where it is, in bytes.
pub fn closing_question(text: &str) -> Option<Range<usize>> {
    // A text that was cut already has lost its close.
    if text.ends_with('…') {
        return None;
    }
    let mut last_characters = text
        .trim_end()
        .char_indices()
        .rev()
        .take(MOST_AFTER_A_QUESTION);
    let (mark, end) = last_characters.find_map(|(index, c)| {
        Some((
            index,
            end_of_sentence(text, index, c).filter(|_| "?？".contains(c))?,
        ))
    })?;
    let before = text[..mark].trim_end_matches(['?', '!']);
    let start = before
        .char_indices()
        .rev()
        .find_map(|(index, c)| end_of_sentence(text, index, c))
        .unwrap_or(0);
    Some(end - text[start..end].trim_start().len()..end)
}

/// If the character at `index` ends a sentence: where that ends, with any marks that close around
/// it.
fn end_of_sentence(text: &str, index: usize, character: char) -> Option<usize> {
    let after = &text[index + character.len_utf8()..];
    let after_marks = after.trim_start_matches(CLOSING_MARKS);
    match character {
        '\n' | '。' | '！' | '？' => Some(text.len() - after.len()),
        '.' | '!' | '?' | '…' if after_marks.chars().next().is_none_or(char::is_whitespace) => {
            Some(text.len() - after_marks.len())
        }
        _ => None,
    }
}
