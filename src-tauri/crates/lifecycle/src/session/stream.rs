//! What changes when a session has a live stream: the stream outranks the record.

use super::Session;
use crate::{Activity, Cause, Event, Observation, Probe, Process, Source, Task, Time};

/// What a stream has shown that it reports. The record is not believed on those points.
#[derive(Debug, Default)]
pub(super) struct Stream {
    /// It reports turns and tasks.
    pub reports_turns: bool,
    /// The worth of its last report of the agent's activity, if it has made one.
    pub report: Option<Report>,
    writer: Option<Writer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Report {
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
    /// It can also pass Stop and Reset to the agent.
    Controlling(Process),
}

impl Stream {
    pub fn open(&mut self, writer: Process, controllable: bool) {
        self.writer = Some(if controllable { Writer::Controlling(writer) } else { Writer::Watching(writer) });
    }

    pub fn lose_control(&mut self) {
        self.writer = self.writer().map(Writer::Watching);
    }

    pub fn writer(&self) -> Option<Process> {
        self.writer.map(|(Writer::Watching(process) | Writer::Controlling(process))| process)
    }

    fn is_controllable(&self) -> bool {
        matches!(self.writer, Some(Writer::Controlling(_)))
    }

    pub fn proves_idle(&self) -> bool {
        self.report == Some(Report::ProvesIdle)
    }

    pub fn is_stale(&self) -> bool {
        self.report == Some(Report::Stale)
    }

    pub fn withdraw_proof(&mut self) {
        if self.proves_idle() {
            self.report = Some(Report::Current);
        }
    }
}

impl Session {
    pub fn stream_writer(&self) -> Option<Process> {
        self.stream.writer().filter(|_| !self.has_exited())
    }

    pub fn is_controllable(&self) -> bool {
        self.stream.is_controllable() && !self.has_exited()
    }

    /// Observations from which a newcomer gets the present state, and which change nothing for a
    /// reader that has it already.
    pub fn restate(&self, now: Time) -> Vec<Observation> {
        let facts =
            |task: &Task| crate::TaskFacts { started_at: Some(task.started_at()), ..task.facts.clone() };
        let mut events = vec![(now, Event::Identified(self.identity.clone()))];
        let controllable = self.stream.is_controllable();
        events.extend(self.stream.writer().map(|writer| (now, Event::StreamOpened { writer, controllable })));
        if !self.id.as_str().is_empty() {
            events.push((now, Event::ConversationNamed { id: self.id.clone(), cwd: self.cwd.clone() }));
        }
        let ignored = self.tasks().filter(|task| task.marked);
        events.extend(
            ignored.map(|task| (now, Event::IgnoreChanged { task: task.facts.id.clone(), ignored: true })),
        );
        events.push((
            now,
            Event::TasksListed(
                self.tasks().filter(|task| !task.is_schedule() && !task.leftover).map(facts).collect(),
            ),
        ));
        events.extend(
            self.tasks().filter(|task| task.is_schedule()).map(|task| (now, Event::TaskStarted(facts(task)))),
        );
        let is_current =
            |(activity, _): &(Activity, Time)| !self.stream.is_stale() || *activity != Activity::Busy;
        events.extend(
            self.activity
                .filter(is_current)
                .map(|(activity, since)| (since, Event::ActivityChanged(activity))),
        );
        if let Some(turn) = &self.turns.open {
            events.push((
                turn.began_at,
                Event::TurnStarted(if turn.typed { Cause::Typed } else { Cause::Unknown }),
            ));
        }
        events.into_iter().map(|(at, event)| Observation { at, source: Source::Stream, event }).collect()
    }

    pub(super) fn lose_stream(&mut self) {
        self.activity.take_if(|_| self.stream.report.is_some());
        (self.stream, self.turns.ends_are_reported) = (Stream::default(), false);
    }

    /// Drops what is known already from a better source, or keeps only its detail. Where a stream
    /// reports something, the record's later copy of it would only confuse.
    pub(super) fn unless_outranked(&mut self, event: Event, source: Source, at: Time) -> Option<Event> {
        if source == Source::Stream {
            self.stream.reports_turns |= matches!(event, Event::TurnStarted(_) | Event::TasksListed(_));
            self.turns.ends_are_reported |= self.stream.reports_turns;
        }
        match event {
            // A resumed process goes on writing the same record.
            _ if self.has_exited() && source != Source::Observer => None,
            Event::LeaderProbed { found: Probe::Absent, .. } if self.stream.reports_turns => None,
            // A queued prompt can begin the next turn before we hear that the last was interrupted.
            Event::TurnEnded(_)
                if source == Source::Observer
                    && (self.stream.reports_turns || self.turns.was_prompted_after(at)) =>
            {
                None
            }
            _ if source != Source::Record => Some(event),
            Event::ActivityChanged(_) if self.stream.report.is_some() => None,
            Event::ActivityChanged(activity) if self.activity() == Some(activity) => None,
            _ if !self.stream.reports_turns => Some(event),
            Event::TaskStarted(facts) | Event::TaskFound(facts) if facts.schedule.is_none() => {
                Some(Event::TaskDescribed(facts))
            }
            Event::ModelSpoke { text, closing } => {
                self.wakes.stop_awaiting();
                let began_at = self.turns.open.as_ref().map(|turn| turn.began_at);
                if closing && began_at.or(self.turns.last.as_ref().map(|last| last.began_at)) <= Some(at) {
                    self.take_recorded_reply(text);
                }
                None
            }
            Event::TurnStarted(_) | Event::WakeCancelled => {
                self.wakes.stop_awaiting();
                None
            }
            Event::CallOpened { id, summary, .. } => Some(Event::CallOpened { id, summary, asks: false }),
            Event::TasksListed(_) => None,
            Event::TurnEnded(_) | Event::TaskResumed(_) | Event::ScheduleFired { .. } => None,
            Event::TaskEnded { ref task, .. } if !self.roster.get(task).is_some_and(Task::is_schedule) => {
                None
            }
            _ => Some(event),
        }
    }

    fn take_recorded_reply(&mut self, text: Option<String>) {
        if let Some(rest) = self.last_rest.as_mut().filter(|rest| self.work.is_none() && rest.text.is_none())
        {
            rest.text = text.as_deref().map(crate::text::for_alert);
        }
        self.last_reply = text.or(self.last_reply.take());
    }
}
