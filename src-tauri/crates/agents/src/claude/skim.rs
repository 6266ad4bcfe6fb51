//! Tells a transcript's rows apart without parsing them. Quotes inside JSON strings are escaped, so
//! these patterns can only match structure. A row in any other layout is simply parsed.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem::Finder;

const ROW_TYPES: [&str; 7] =
    ["user", "assistant", "system", "queue-operation", "attachment", "ai-title", "custom-title"];
const ATTACHMENT_TYPES: [&str; 2] = ["task_status", "session_cron_carry"];
/// These start no task, unless a command is moved to the background.
const ORDINARY_TOOLS: [&str; 9] =
    ["Bash", "Read", "Edit", "Write", "Grep", "Glob", "WebFetch", "WebSearch", "TodoWrite"];
/// A message's first block begins within this many bytes of the row's start.
const HEAD: usize = 700;
/// The most calls that one reply is expected to make.
const CALLS_SET_ASIDE: usize = 32;

macro_rules! pattern {
    ($name:ident, $text:literal) => {
        static $name: LazyLock<Finder> = LazyLock::new(|| Finder::new($text));
    };
}

pattern!(RESULT, br#""content":[{"tool_use_id":""#);
pattern!(CALL, br#"{"type":"tool_use","id":""#);
pattern!(BACKGROUNDED, br#""backgroundTaskId""#);

/// The rest of the string that `bytes` begins in the middle of.
fn string(bytes: &[u8]) -> Option<&[u8]> {
    memchr::memchr(b'"', bytes).map(|end| &bytes[..end])
}

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

fn after<'a>(pattern: &Finder, line: &'a [u8]) -> Option<&'a [u8]> {
    pattern.find(&line[..line.len().min(HEAD)]).map(|start| &line[start + pattern.needle().len()..])
}

/// Most rows that never matter can be told by their first few bytes.
pub(super) fn is_plainly_irrelevant(line: &[u8]) -> bool {
    let is_none_of = |rest, names| string(rest).is_some_and(|name| !is_among(names, name));
    if let Some(rest) = line.strip_prefix(b"{\"type\":\"") {
        return is_none_of(rest, &ROW_TYPES);
    }
    // The first nested object belongs to the row itself.
    let Some(nested) = line.get(1..).and_then(|rest| memchr::memchr(b'{', rest)) else { return false };
    let (before, after) = line.split_at(nested + 1);
    before.ends_with(b"\"attachment\":")
        && after.strip_prefix(b"{\"type\":\"").is_some_and(|rest| is_none_of(rest, &ATTACHMENT_TYPES))
}

/// Passes over the ordinary tool calls of a transcript's past, which are most of its bytes.
#[derive(Debug, Default)]
pub(super) struct Skimmer {
    /// The rows of calls that have had no result yet, by call id.
    set_aside: VecDeque<(Vec<u8>, Vec<u8>)>,
}

pub(super) enum Skimmed {
    Skip,
    Decode,
    /// Its call was set aside, and turns out to have started a task.
    DecodeAfter(Vec<u8>),
}

impl Skimmer {
    pub fn look_at(&mut self, line: &[u8]) -> Skimmed {
        if let Some(id) = after(&RESULT, line).and_then(string) {
            let Some((_, call)) = self
                .set_aside
                .iter()
                .position(|(known, _)| known == id)
                .and_then(|at| self.set_aside.remove(at))
            else {
                return Skimmed::Decode;
            };
            return if BACKGROUNDED.find(line).is_some() {
                Skimmed::DecodeAfter(call)
            } else {
                Skimmed::Skip
            };
        }
        let ordinary_call = after(&CALL, line).filter(|rest| CALL.find(rest).is_none()).and_then(|rest| {
            let id = string(rest)?;
            let tool = string(rest[id.len()..].strip_prefix(b"\",\"name\":\"")?)?;
            is_among(&ORDINARY_TOOLS, tool).then_some(id)
        });
        match ordinary_call {
            Some(id) => {
                self.set_aside.drain(..self.set_aside.len().saturating_sub(CALLS_SET_ASIDE));
                self.set_aside.push_back((id.to_vec(), line.to_vec()));
                Skimmed::Skip
            }
            None => Skimmed::Decode,
        }
    }

    /// The rows of the calls that are still open.
    pub fn finish(&mut self) -> impl Iterator<Item = Vec<u8>> + use<> {
        std::mem::take(&mut self.set_aside).into_iter().map(|(_, line)| line)
    }
}
