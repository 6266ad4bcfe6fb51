//! Tails one of a session's files.

use std::io::ErrorKind;
use std::path::Path;

use trueidle_lifecycle::Observation;
use trueidle_system::Tail;
use trueidle_system::lines::Line;

use crate::clock_steps::ClockSteps;
use crate::problem::{BadLine, Problem};
use crate::sink::Sink;

/// Tails one file, and keeps count of what it could not read.
#[derive(Debug, Default)]
pub struct Reader {
    pub tail: Tail,
    skipped_lines: u64,
    failure: Option<Problem>,
    clock_steps: ClockSteps,
}

impl Reader {
    /// For a file whose start has been read elsewhere.
    pub(crate) fn going_on(tail: Tail, skipped_lines: u64) -> Self {
        Self {
            tail,
            skipped_lines,
            ..Self::default()
        }
    }

    /// Reads what is new, within the sink's budget, and returns whether that was all. If not, the
    /// engine soon has the session read again. `decode` returns false for a line that it cannot
    /// use.
    pub fn read(
        &mut self,
        path: &Path,
        sink: &mut Sink,
        mut decode: impl FnMut(&[u8], &mut Sink) -> bool,
    ) -> bool {
        let unread = self.tail.read(path, sink.budget(), |line| {
            let is_usable = matches!(line, Line::Whole(bytes) if decode(bytes, sink));
            self.skipped_lines += u64::from(!is_usable);
        });
        let error = unread
            .as_ref()
            .err()
            .filter(|error| error.kind() != ErrorKind::NotFound);
        self.failure = error.map(|error| Problem::unreadable(path, error));
        let is_behind = unread.is_ok_and(|bytes| bytes > 0);
        if is_behind {
            sink.fall_behind();
        }
        !is_behind
    }

    /// Reads what is new, and applies all that `decode` makes of each line.
    pub fn apply_lines(
        &mut self,
        path: &Path,
        sink: &mut Sink,
        mut decode: impl FnMut(&[u8]) -> Result<Vec<Observation>, BadLine>,
    ) {
        let mut clock_steps = std::mem::take(&mut self.clock_steps);
        // A file that is read anew repeats its old turns.
        if self.tail.must_start_over(path) {
            clock_steps = ClockSteps::default();
        }
        self.read(path, sink, |line, sink| {
            let Ok(observations) = decode(line) else {
                return false;
            };
            for observation in observations {
                clock_steps.look_at(&observation.event, observation.at, sink);
                sink.apply(observation);
            }
            true
        });
        self.clock_steps = clock_steps;
    }

    pub fn problem(&self, path: &Path) -> Option<Problem> {
        self.failure
            .clone()
            .or_else(|| Problem::skipped_lines(path, self.skipped_lines))
    }
}
