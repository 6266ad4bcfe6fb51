//! What a live stream has shown that it reports. The record is not believed on those points.

use crate::Process;

#[derive(Debug, Default)]
pub(crate) struct Stream {
    /// The stream reports turns and tasks.
    pub reports_turns: bool,
    /// The worth of its last report of the agent's activity, if it has made one.
    pub report: Option<StreamReport>,
    writer: Option<Writer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StreamReport {
    Current,
    /// An idle report that needs no wait.
    ProvesIdle,
    /// A turn has ended since, and a stream that is cut short may never report again.
    Stale,
}

/// The process that journals the stream.
#[derive(Clone, Copy, Debug)]
enum Writer {
    Watching(Process),
    /// A writer that can also pass Stop and Reset to the agent.
    Controlling(Process),
}

impl Stream {
    pub fn open(&mut self, writer: Process, controllable: bool) {
        self.writer = Some(if controllable {
            Writer::Controlling(writer)
        } else {
            Writer::Watching(writer)
        });
    }

    pub fn lose_control(&mut self) {
        self.writer = self.writer().map(Writer::Watching);
    }

    pub fn writer(&self) -> Option<Process> {
        self.writer
            .map(|(Writer::Watching(process) | Writer::Controlling(process))| process)
    }

    pub fn is_controllable(&self) -> bool {
        matches!(self.writer, Some(Writer::Controlling(_)))
    }

    pub fn proves_idle(&self) -> bool {
        self.report == Some(StreamReport::ProvesIdle)
    }

    pub fn is_stale(&self) -> bool {
        self.report == Some(StreamReport::Stale)
    }

    pub fn withdraw_proof(&mut self) {
        if self.proves_idle() {
            self.report = Some(StreamReport::Current);
        }
    }
}
