//! The way from a file's lines into one session's state.

use std::io::ErrorKind;
use std::path::Path;

use trueidle_lifecycle::{Event, Lifecycle, Observation, SessionKey, Source, TaskId, Time};
use trueidle_system::Tail;
use trueidle_system::lines::Line;

/// Tails one file, and keeps count of what it could not read.
#[derive(Debug, Default)]
pub(super) struct Reader {
    pub tail: Tail,
    skipped_lines: u64,
    error: Option<String>,
}

impl Reader {
    /// `decode` returns false for a line that it cannot use.
    pub fn read(&mut self, path: &Path, mut decode: impl FnMut(&[u8]) -> bool) {
        let read = self.tail.read(path, |line| {
            let is_usable = matches!(line, Line::Whole(bytes) if decode(bytes));
            self.skipped_lines += u64::from(!is_usable);
        });
        self.error =
            read.err().filter(|error| error.kind() != ErrorKind::NotFound).map(|error| error.to_string());
    }

    pub fn problem(&self, path: &Path) -> Option<String> {
        match (&self.error, self.skipped_lines) {
            (Some(error), _) => Some(format!("Cannot read {}: {error}.", path.display())),
            (None, 0) => None,
            (None, count) => Some(crate::replay::skipped_lines(count, path)),
        }
    }
}

pub(super) struct Sink<'a> {
    lifecycle: &'a mut Lifecycle,
    key: &'a SessionKey,
    pub now: Time,
    /// What is read now was written before we looked, so its timers started when it was written.
    is_past: bool,
    pub needs_probe: bool,
    pub turn_ended: bool,
}

impl<'a> Sink<'a> {
    pub fn new(lifecycle: &'a mut Lifecycle, key: &'a SessionKey, now: Time, is_past: bool) -> Self {
        Self { lifecycle, key, now, is_past, needs_probe: false, turn_ended: false }
    }

    pub fn apply(&mut self, observation: Observation) {
        self.needs_probe |= calls_for_a_probe(&observation.event);
        self.turn_ended |= matches!(observation.event, Event::ModelSpoke { closing: true, .. });
        let seen = if self.is_past { observation.at.min(self.now) } else { self.now };
        self.lifecycle.apply(self.key, observation, seen);
    }

    pub fn is_live(&self, task: &TaskId) -> bool {
        self.lifecycle
            .session(self.key)
            .is_some_and(|session| session.tasks().any(|live| live.facts.id == *task))
    }

    /// Something that the agent wrote at `at`.
    pub fn record(&mut self, event: Event, at: Time) {
        self.apply(Observation { at, source: Source::Record, event });
    }

    /// Something that we have just seen for ourselves.
    pub fn observe(&mut self, event: Event) {
        self.apply(super::observed(event, self.now));
    }
}

/// A start needs a leader, and an end may leave only one of two twins to match a process.
pub(super) fn calls_for_a_probe(event: &Event) -> bool {
    matches!(
        event,
        Event::TaskStarted(_) | Event::TaskDescribed(_) | Event::TasksListed(_) | Event::TaskEnded { .. }
    )
}
