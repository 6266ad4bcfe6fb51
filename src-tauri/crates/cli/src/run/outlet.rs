//! Writes to a stream in order, on a thread of its own, so that a reader who stalls holds up only
//! that thread.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use trueidle_system::child::READER_GRACE;

/// With more than this unwritten, the agent is held back.
const MOST_UNWRITTEN_BYTES: u64 = 4 << 20;
/// What a write costs to queue, besides its bytes.
const OVERHEAD: u64 = 128;

type Job = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

#[derive(Clone)]
pub struct Outlet(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    jobs: VecDeque<(u64, Job)>,
    unwritten: u64,
    /// Since when there has always been something to write.
    behind_since: Option<Instant>,
    was_full_at: Option<Instant>,
    /// Nothing more is written after it.
    failure: Option<Failure>,
}

#[derive(Clone)]
pub enum Failure {
    ReaderLeft,
    ReaderStalled,
    Other(String),
}

impl Outlet {
    pub fn of(stream: impl Write + Send + 'static) -> Self {
        let outlet = Self(Arc::default());
        let writer = outlet.clone();
        let mut stream = BufWriter::with_capacity(64 << 10, stream);
        std::thread::spawn(move || {
            while let Some((bytes, job)) = writer.next_job() {
                let written = job(&mut stream).and_then(|()| stream.flush());
                writer.change(|state| match written {
                    Ok(()) => state.wrote(bytes),
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                        state.fail(Failure::ReaderLeft)
                    }
                    Err(error) => state.fail(Failure::Other(error.to_string())),
                });
            }
        });
        outlet
    }

    /// Returns at once. `job` will write about this many bytes.
    pub fn queue(
        &self,
        bytes: u64,
        job: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) {
        self.change(|state| {
            if state.failure.is_none() {
                state.jobs.push_back((bytes + OVERHEAD, Box::new(job)));
                state.unwritten += bytes + OVERHEAD;
                state.behind_since.get_or_insert_with(Instant::now);
            }
        });
    }

    pub fn queue_text(&self, text: String) {
        self.queue(text.len() as u64, move |stream| {
            stream.write_all(text.as_bytes())
        });
    }

    pub fn wait_for_room(&self) {
        drop(self.0.1.wait_while(self.state(), |state| state.is_full()));
    }

    /// Whether the agent has been held back within this time, so that there may be news that we
    /// lack.
    pub fn was_full_within(&self, time: Duration) -> bool {
        let state = self.state();
        state.is_full() || state.was_full_at.is_some_and(|at| at.elapsed() < time)
    }

    /// Whether, within `wait`, there is nothing left that can be written.
    pub fn drains_within(&self, wait: Duration) -> bool {
        let waited = self
            .0
            .1
            .wait_timeout_while(self.state(), wait, |state| state.unwritten > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.unwritten == 0
    }

    /// Drops what is unwritten if its reader has had long enough since the run was interrupted.
    pub fn give_up_if_stalled(&self, interrupted_at: Instant) {
        self.change(|state| {
            if state
                .behind_since
                .is_some_and(|since| since.max(interrupted_at).elapsed() > READER_GRACE)
            {
                state.fail(Failure::ReaderStalled);
            }
        });
    }

    pub fn failure(&self) -> Option<Failure> {
        self.state().failure.clone()
    }

    fn next_job(&self) -> Option<(u64, Job)> {
        let has_to_wait = |state: &mut State| state.jobs.is_empty() && state.failure.is_none();
        self.0
            .1
            .wait_while(self.state(), has_to_wait)
            .ok()?
            .jobs
            .pop_front()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.0.1.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_full(&self) -> bool {
        self.unwritten > MOST_UNWRITTEN_BYTES
    }

    fn wrote(&mut self, bytes: u64) {
        if self.is_full() {
            self.was_full_at = Some(Instant::now());
        }
        self.unwritten = self.unwritten.saturating_sub(bytes);
        self.behind_since.take_if(|_| self.unwritten == 0);
    }

    fn fail(&mut self, failure: Failure) {
        *self = Self {
            failure: self.failure.take().or(Some(failure)),
            ..Self::default()
        };
    }
}
