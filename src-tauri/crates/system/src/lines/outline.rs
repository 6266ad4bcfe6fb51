//! Shortens a JSON text of any length, as it arrives, to one that can be parsed in little memory.

use std::ops::Range;

/// Each string keeps about this many bytes.
const LONGEST_STRING: usize = 64 << 10;
/// An array or object inside the text is emptied if it takes the outline beyond this.
const LONGEST_OUTLINE: usize = 1 << 20;
/// A surrogate pair.
const LONGEST_ESCAPE: usize = r"\ud83e\udd80".len();

#[derive(Debug, Default)]
pub(super) struct Outline {
    pub json: Vec<u8>,
    /// The name of each top-level string that was cut, and where its content lies in the whole
    /// text.
    pub cut_members: Vec<(Vec<u8>, Range<u64>)>,
    pub length: u64,
    depth: usize,
    string: Option<OpenString>,
    /// The content of the last string. Before a member's value, that is its name.
    last_string: Range<usize>,
    /// Just inside the bracket of the top-level member that is open.
    member_start: usize,
    member_is_emptied: bool,
}

#[derive(Debug)]
struct OpenString {
    start_in_outline: usize,
    start_in_text: u64,
    follows_backslash: bool,
}

impl Outline {
    pub fn push(&mut self, mut bytes: &[u8]) {
        // What cannot be shortened is left unfinished, and so does not parse.
        while !bytes.is_empty() && self.json.len() < 2 * LONGEST_OUTLINE {
            let taken = match self.string.take() {
                Some(string) => self.continue_string(string, bytes),
                None => self.take_structure(bytes[0]),
            };
            self.length += taken as u64;
            bytes = &bytes[taken..];
        }
        self.length += bytes.len() as u64;
    }

    fn take_structure(&mut self, byte: u8) -> usize {
        match byte {
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.member_is_emptied &= self.depth > 1;
        if self.depth > 1 && !self.member_is_emptied && self.member_start > 0 && self.is_full() {
            self.json.truncate(self.member_start);
            self.member_is_emptied = true;
        }
        if !byte.is_ascii_whitespace() {
            self.keep(&[byte]);
        }
        match (byte, self.depth) {
            (b'"', _) => {
                let start_in_outline = self.json.len();
                let start_in_text = self.length + 1;
                self.string = Some(OpenString {
                    start_in_outline,
                    start_in_text,
                    follows_backslash: false,
                });
            }
            (b'{' | b'[', 2) => self.member_start = self.json.len(),
            (_, 1) => self.member_start = 0,
            _ => {}
        }
        1
    }

    fn continue_string(&mut self, mut string: OpenString, bytes: &[u8]) -> usize {
        if bytes[0] == b'"' && !string.follows_backslash {
            self.close_string(&string);
            return 1;
        }
        let taken = if std::mem::take(&mut string.follows_backslash) {
            1
        } else if bytes[0] == b'\\' {
            string.follows_backslash = true;
            1
        } else {
            memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())
        };
        let room = LONGEST_STRING - (self.json.len() - string.start_in_outline);
        self.keep(&bytes[..taken.min(room)]);
        self.string = Some(string);
        taken
    }

    fn close_string(&mut self, string: &OpenString) {
        let start = string.start_in_outline;
        let whole = string.start_in_text..self.length;
        if whole.end - whole.start > LONGEST_STRING as u64 {
            self.json
                .truncate(start + whole_characters(&self.json[start..]));
            if self.depth == 1 {
                let name = self.json.get(self.last_string.clone()).unwrap_or_default();
                self.cut_members.push((name.to_vec(), whole));
            }
        }
        self.last_string = start..self.json.len();
        self.keep(b"\"");
    }

    fn is_full(&self) -> bool {
        self.json.len() > LONGEST_OUTLINE
    }

    fn keep(&mut self, bytes: &[u8]) {
        if !self.member_is_emptied {
            self.json.extend_from_slice(bytes);
        }
    }
}

/// How many of these bytes, from the content of a JSON string, can be read without those that
/// follow.
pub(super) fn whole_characters(content: &[u8]) -> usize {
    let mut plain_from = 0;
    while let Some(found) = memchr::memchr(b'\\', &content[plain_from..]) {
        let escape = plain_from + found;
        let Some(longest) = content.get(escape..escape + LONGEST_ESCAPE) else {
            return escape;
        };
        plain_from = escape
            + match longest[1..] {
                [
                    b'u',
                    b'd' | b'D',
                    b'8' | b'9' | b'a' | b'b' | b'A' | b'B',
                    _,
                    _,
                    b'\\',
                    b'u',
                    ..,
                ] => 12,
                [b'u', ..] => 6,
                _ => 2,
            };
    }
    let is_continuation = |byte: &u8| byte & 0xc0 == 0x80;
    let last_bytes = &content[plain_from.max(content.len().saturating_sub(4))..];
    let last_character = last_bytes
        .iter()
        .rev()
        .position(|byte| !is_continuation(byte));
    content.len() - last_character.map_or(0, |continuations| continuations + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline_of(text: &str, piece: usize) -> Outline {
        let mut outline = Outline::default();
        for bytes in text.as_bytes().chunks(piece) {
            outline.push(bytes);
        }
        assert_eq!(outline.length, text.len() as u64);
        outline
    }

    #[test]
    fn a_long_string_is_cut_between_characters_however_it_arrives() {
        for character in ["é", "🦀", r"\\", r#"\""#, r"\u00e9", r"\ud83e\udd80"] {
            for (lead, piece) in [("", 1), ("x", 7), ("xxx", 1 << 20)] {
                let content = lead.to_owned() + &character.repeat(40_000);
                let outline = outline_of(&format!(r#"{{"a": "{content}", "b": "]"}}"#), piece);
                let json = String::from_utf8(outline.json).unwrap();
                let kept = json.strip_prefix(&format!(r#"{{"a":"{lead}"#)).unwrap();
                assert_eq!(
                    kept.trim_start_matches(character),
                    r#"","b":"]"}"#,
                    "{character}"
                );
                assert!((60_000..70_000).contains(&kept.len()));
                assert_eq!(
                    outline.cut_members,
                    [(b"a".to_vec(), 7..7 + content.len() as u64)]
                );
            }
        }
    }

    #[test]
    fn only_a_member_that_is_too_large_is_emptied() {
        let items = r#"{"x":["]"]},"#.repeat(100_000);
        let outline = outline_of(
            &format!(r#"{{"a":[1],"b":[{items}0],"c":{{"d":2}}}}"#),
            4096,
        );
        assert_eq!(outline.json, br#"{"a":[1],"b":[],"c":{"d":2}}"#);
    }

    #[test]
    fn what_is_not_json_takes_bounded_memory() {
        assert!(outline_of(&"x".repeat(3 << 20), 4096).json.len() <= 2 * LONGEST_OUTLINE);
    }
}
