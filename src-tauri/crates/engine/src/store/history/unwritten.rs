//! The entries that wait to be written, as on a full disk. They are tried again for as long as the
//! engine runs.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use trueidle_lifecycle::{Deadline, Time};
use trueidle_view::Finished;

use crate::backoff::Backoff;

/// Beyond this the oldest is dropped, and only the catch-up of the next start can bring it back.
const MOST_WAITING: usize = 1000;

#[derive(Default)]
pub(crate) struct Unwritten {
    rests: VecDeque<Finished>,
    has_dropped_any: bool,
    failure: Option<Failure>,
}

struct Failure {
    cause: String,
    backoff: Backoff,
    pause: Deadline,
}

impl Unwritten {
    /// Every rest that it was given is in the history.
    pub fn is_complete(&self) -> bool {
        self.rests.is_empty() && !self.has_dropped_any
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finished> {
        self.rests.iter()
    }

    pub fn add(&mut self, rests: Vec<Finished>) {
        if let Some(failure) = self.failure.as_mut().filter(|_| !rests.is_empty()) {
            failure.pause = Deadline::after(Time::default(), Duration::ZERO);
        }
        self.rests.extend(rests);
    }

    pub fn retry_at(&self) -> Option<Time> {
        self.failure.as_ref().map(|failure| failure.pause.due_at())
    }

    pub fn problem(&self) -> Option<(&str, usize)> {
        self.failure
            .as_ref()
            .map(|failure| (failure.cause.as_str(), self.rests.len()))
    }

    /// Nothing may be written for now, so nothing is to be tried again either.
    pub fn hold(&mut self) {
        self.failure = None;
        self.keep_to_the_limit();
    }

    /// Writes all that wait, unless a pause is still running. Returns how many were written.
    pub fn write(
        &mut self,
        now: Time,
        mut write: impl FnMut(&Finished) -> io::Result<()>,
    ) -> usize {
        if let Some(failure) = &self.failure
            && !failure.pause.has_passed(now)
        {
            return 0;
        }
        let mut backoff = self
            .failure
            .take()
            .map(|failure| failure.backoff)
            .unwrap_or_default();
        let waiting = self.rests.len();
        while let Some(rest) = self.rests.front() {
            if let Err(error) = write(rest) {
                let pause = Deadline::after(now, backoff.next_pause());
                // The error may name a draft, which differs each time.
                self.failure = Some(Failure {
                    cause: error.kind().to_string(),
                    backoff,
                    pause,
                });
                break;
            }
            self.rests.pop_front();
        }
        let written = waiting - self.rests.len();
        self.keep_to_the_limit();
        written
    }

    fn keep_to_the_limit(&mut self) {
        let excess = self.rests.len().saturating_sub(MOST_WAITING);
        self.has_dropped_any |= excess > 0;
        self.rests.drain(..excess);
    }
}
