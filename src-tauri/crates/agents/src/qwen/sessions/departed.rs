//! Finds the turns that another process, which has since exited, added to an open conversation.
//!
//! Each live process has one line of turns, from the conversation's start to a tip. The tip is
//! chosen by the shells that the process runs, and by its terminal's last key. Whatever lies on
//! nobody's line is a departed process's.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{Process, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::open_regular;

use crate::formats::decode_all;
use crate::processes::TERMINAL_TIME_STEP;
use crate::qwen::sessions::fork::{Header, pid_of_shell};

/// Only the end of a transcript is searched, since this read cannot be spread over rounds.
const SEARCHED_BYTES: u64 = 8 << 20;
/// A prompt that follows a turn this soon may have been typed long before, and queued.
const DEQUEUING_TAKES: Duration = Duration::from_secs(2);

/// A live process that has the conversation open.
#[derive(Clone, Copy)]
pub struct Opener {
    pub process: Process,
    pub since: Time,
    /// No terminal has opened the conversation after it.
    pub is_the_last: bool,
}

/// The first records of the departed turns. The eldest of the `openers` comes first.
pub fn turns_in(
    transcript: &Path,
    openers: &[Opener],
    table: &dyn ProcessTable,
) -> HashSet<String> {
    let mut turns = Turns::default();
    // The session's own read reports a failure.
    _ = turns.read(transcript);
    let parent_of = |pid| Some(table.find(pid).ok()??.parent);
    let last_key_of = |process| table.last_input(process).map(Time::from);
    turns.departed(openers, &parent_of, &last_key_of)
}

#[derive(Default)]
struct Turns {
    all: Vec<Turn>,
    /// The index of each record's turn.
    turn_of: HashMap<String, usize>,
}

struct Turn {
    first_record: String,
    previous: Option<usize>,
    began_at: Time,
    last_record_at: Time,
    is_typed: bool,
    may_have_been_queued: bool,
    shell_pids: Vec<u32>,
}

impl Turns {
    fn read(&mut self, transcript: &Path) -> io::Result<u64> {
        let (mut file, metadata) = open_regular(transcript)?;
        file.seek(SeekFrom::Start(
            metadata.len().saturating_sub(SEARCHED_BYTES),
        ))?;
        decode_all(file, |line| self.add(line).is_ok())
    }

    fn add(&mut self, line: &[u8]) -> serde_json::Result<()> {
        let record: Header = serde_json::from_slice(line)?;
        let mut index = if record.is_a_rewind() {
            // The turns that a rewind takes back are still its process's.
            self.all.len().checked_sub(1)
        } else {
            let parent = record.parent_uuid.as_ref();
            parent.and_then(|parent| self.turn_of.get(parent).copied())
        };
        if record.is_for_the_model() {
            let follows_at_once = |index: usize| {
                record.timestamp.since(self.all[index].last_record_at) < DEQUEUING_TAKES
            };
            self.all.push(Turn {
                first_record: record.uuid.clone(),
                previous: index,
                began_at: record.timestamp,
                last_record_at: record.timestamp,
                is_typed: record.is_a_prompt(),
                may_have_been_queued: index.is_some_and(follows_at_once),
                shell_pids: Vec::new(),
            });
            index = Some(self.all.len() - 1);
        }
        if let Some(index) = index {
            self.all[index].last_record_at = record.timestamp;
            self.all[index].shell_pids.extend(pid_of_shell(line));
            self.turn_of.insert(record.uuid, index);
        }
        Ok(())
    }

    /// The turns that lead to a tip and began no earlier than `since`, oldest first.
    fn line_to(&self, tip: usize, since: Time) -> Vec<&Turn> {
        let mut line: Vec<_> = self
            .backwards_from(tip)
            .map(|index| &self.all[index])
            .collect();
        line.reverse();
        line.into_iter()
            .skip_while(|turn| turn.began_at < since)
            .collect()
    }

    fn backwards_from(&self, tip: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(tip), |index| self.all[*index].previous)
    }

    /// The turn that a process went on from when it opened the conversation. That may still be an
    /// elder process's tip, unless another of the `tips` goes on from it too.
    fn resumed_without_a_fork(&self, tip: usize, since: Time, tips: &[usize]) -> Option<usize> {
        let resumed = self
            .backwards_from(tip)
            .find(|index| self.all[*index].began_at < since)?;
        let goes_on_from_it =
            |other: &usize| self.backwards_from(*other).any(|index| index == resumed);
        (!tips.iter().any(goes_on_from_it)).then_some(resumed)
    }

    fn departed(
        &self,
        openers: &[Opener],
        parent_of: &dyn Fn(u32) -> Option<u32>,
        last_key_of: &dyn Fn(Process) -> Option<Time>,
    ) -> HashSet<String> {
        let Some(eldest) = openers.first() else {
            return HashSet::new();
        };
        let continued: HashSet<_> = self.all.iter().filter_map(|turn| turn.previous).collect();
        let mut tips: Vec<_> = (0..self.all.len())
            .filter(|index| !continued.contains(index))
            .collect();
        let mut departed: HashSet<_> = self
            .all
            .iter()
            .filter(|turn| turn.began_at >= eldest.since)
            .map(|turn| turn.first_record.clone())
            .collect();
        for opener in openers.iter().rev() {
            let last_key = last_key_of(opener.process);
            let is_its_shell = |pid: &&u32| parent_of(**pid) == Some(opener.process.pid);
            let fit_of = |tip: &usize| {
                let line = self.line_to(*tip, opener.since);
                let shells = line.iter().flat_map(|turn| &turn.shell_pids);
                let last_prompt = line.iter().rfind(|turn| turn.is_typed);
                let keys = last_key
                    .zip(last_prompt)
                    .map(|(key, prompt)| fit_of_key(key, prompt));
                (shells.filter(is_its_shell).count(), keys)
            };
            // Among equals, this is the latest.
            let Some(tip) = tips.iter().copied().max_by_key(fit_of) else {
                break;
            };
            if tips.len() > 1 {
                tips.retain(|other| *other != tip);
                if let Some(resumed) = self.resumed_without_a_fork(tip, opener.since, &tips) {
                    tips.insert(0, resumed);
                }
            }
            for turn in self.line_to(tip, opener.since) {
                // A later opener goes on from the last turn, with no fork until this one does too.
                if !opener.is_the_last && last_key.is_some_and(|key| turn.was_typed_after(key)) {
                    break;
                }
                departed.remove(&turn.first_record);
            }
        }
        departed
    }
}

impl Turn {
    fn was_typed_after(&self, last_key: Time) -> bool {
        self.is_typed
            && !self.may_have_been_queued
            && last_key + TERMINAL_TIME_STEP <= self.began_at
    }
}

/// How well a terminal's last key fits a line's last prompt. The best prompt follows it closely.
fn fit_of_key(last_key: Time, prompt: &Turn) -> impl Ord + use<> {
    let delay = (last_key <= prompt.began_at).then(|| Reverse(prompt.began_at.since(last_key)));
    (!prompt.was_typed_after(last_key), delay)
}

#[cfg(test)]
mod tests;
