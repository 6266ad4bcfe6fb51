//! The one way from a file's lines into a session's state: a [`Reader`] tails the file, and what its
//! lines say goes into a [`Sink`].

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{
    Event, Lifecycle, Observation, Probe, Session, SessionKey, Source, Task, TaskId, Time,
};
use trueidle_system::Tail;
use trueidle_system::lines::Line;

/// Something that could not be read. The person is shown it, and reading goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("Cannot read {}: {cause}.", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("Skipped {count} malformed or over-long {} in {}.", if *count == 1 { "line" } else { "lines" }, path.display())]
    SkippedLines { path: PathBuf, count: u64 },
    #[error("{} has a status that TrueIdle does not know; it is not read as idle.", path.display())]
    UnknownStatus { path: PathBuf },
    /// Two whole sentences, of which only `doctor` shows the second.
    #[error("{found}")]
    WithRemedy { found: String, remedy: &'static str },
    /// A whole sentence.
    #[error("{0}")]
    Other(String),
}

impl Problem {
    pub fn unreadable(path: &Path, cause: &dyn std::error::Error) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }

    pub fn skipped_lines(path: &Path, count: u64) -> Option<Self> {
        (count > 0).then(|| Self::SkippedLines { path: path.to_owned(), count })
    }

    /// What is to be said of a read that failed, or skipped so many lines.
    pub fn after(path: &Path, skipped: io::Result<u64>) -> Option<Self> {
        skipped.map_or_else(|error| Some(Self::unreadable(path, &error)), |it| Self::skipped_lines(path, it))
    }
}

/// Tails one file, and keeps count of what it could not read.
#[derive(Debug, Default)]
pub struct Reader {
    pub tail: Tail,
    skipped_lines: u64,
    failure: Option<Problem>,
}

impl Reader {
    /// For a file whose start has been read elsewhere.
    pub(crate) fn going_on(tail: Tail, skipped_lines: u64) -> Self {
        Self { tail, skipped_lines, failure: None }
    }

    /// Reads what is new, within the sink's budget, and returns whether that was all. If not, the engine
    /// soon sends [`crate::adapter::Change::Unread`]. `decode` returns false for a line that it cannot use.
    pub fn read(
        &mut self,
        path: &Path,
        sink: &mut Sink,
        mut decode: impl FnMut(&[u8], &mut Sink) -> bool,
    ) -> bool {
        let unread = self.tail.read(path, sink.budget, |line| {
            let is_usable = matches!(line, Line::Whole(bytes) if decode(bytes, sink));
            self.skipped_lines += u64::from(!is_usable);
        });
        let error = unread.as_ref().err().filter(|error| error.kind() != ErrorKind::NotFound);
        self.failure = error.map(|error| Problem::unreadable(path, error));
        let is_behind = unread.is_ok_and(|bytes| bytes > 0);
        sink.reading.is_behind |= is_behind;
        !is_behind
    }

    pub fn problem(&self, path: &Path) -> Option<Problem> {
        self.failure.clone().or_else(|| Problem::skipped_lines(path, self.skipped_lines))
    }
}

/// How far the reading of one session has got. The engine keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// What is read now was written before we looked, so its timers started when it was written.
    pub is_past: bool,
    /// A file holds more than the budget let through. Its timers wait, and so should probes.
    pub is_behind: bool,
    /// It has been behind ever since it was found, so a view of it would mislead.
    pub is_unlisted: bool,
    /// It has been looked into whether it runs inside another session.
    pub is_placed: bool,
    /// Since the adapters were last told.
    pub tasks_changed: bool,
    /// Likewise. Its exit may never be reported, if its end was heard of first.
    pub process_task_ended: bool,
}

pub struct Sink<'a> {
    lifecycle: &'a mut Lifecycle,
    key: &'a SessionKey,
    reading: &'a mut Reading,
    /// The most bytes that one read takes from a file.
    budget: u64,
    pub now: Time,
    /// A reply's closing words, or another end of a turn, have passed through.
    pub reply_closed: bool,
}

impl<'a> Sink<'a> {
    pub fn new(
        lifecycle: &'a mut Lifecycle,
        key: &'a SessionKey,
        reading: &'a mut Reading,
        budget: u64,
        now: Time,
    ) -> Self {
        Self { lifecycle, key, reading, budget, now, reply_closed: false }
    }

    pub fn apply(&mut self, observation: Observation) {
        match observation.event {
            Event::TaskStarted(_)
            | Event::TaskFound(_)
            | Event::TaskDescribed(_)
            | Event::TasksListed(_)
            | Event::TaskEnded { .. } => {
                self.reading.tasks_changed = true;
            }
            Event::ModelSpoke { closing: true, .. } | Event::TurnEnded(_) => self.reply_closed = true,
            _ => {}
        }
        if let Event::TaskEnded { task, .. }
        | Event::StopFinished { task, .. }
        | Event::LeaderProbed { task, found: Probe::Absent } = &observation.event
        {
            // Its start may be read only after its end.
            let may_have_a_process = |it: &Task| it.facts.kind.has_process() || !it.has_started();
            self.reading.process_task_ended |= self.task(task).is_none_or(may_have_a_process);
        }
        // An Interrupt ends the turn's commands, and no record need tell of it.
        self.reading.process_task_ended |=
            observation.source == Source::Observer && matches!(observation.event, Event::TurnEnded(_));
        let seen = if self.reading.is_past { observation.at.min(self.now) } else { self.now };
        self.lifecycle.apply(self.key, observation, seen);
    }

    /// Something that the agent wrote at `at`.
    pub fn record(&mut self, event: Event, at: Time) {
        self.apply(Observation { at, source: Source::Record, event });
    }

    /// Something that we have just seen for ourselves.
    pub fn observe(&mut self, event: Event) {
        self.observe_at(event, self.now);
    }

    pub fn observe_at(&mut self, event: Event, at: Time) {
        self.apply(Observation { at, source: Source::Observer, event });
    }

    /// For a file that is small by design, or will never be read again.
    pub fn lift_budget(&mut self) {
        self.budget = u64::MAX;
    }

    pub fn is_past(&self) -> bool {
        self.reading.is_past
    }

    pub fn is_behind(&self) -> bool {
        self.reading.is_behind
    }

    pub fn is_live(&self, task: &TaskId) -> bool {
        self.task(task).is_some_and(Task::is_live)
    }

    /// `None` for a task whose start the session has not heard of.
    pub fn started_at(&self, task: &TaskId) -> Option<Time> {
        self.task(task).filter(|task| task.has_started()).map(Task::started_at)
    }

    pub fn task(&self, task: &TaskId) -> Option<&Task> {
        self.session()?.task(task)
    }

    pub fn session(&self) -> Option<&Session> {
        self.lifecycle.session(self.key)
    }
}
