//! What changes when a session has a live stream: the stream outranks the agent's files.

use std::time::Duration;

use super::Session;
use crate::{Activity, Cause, Event, Observation, Process, Source, Task, Time};

/// How long an alert waits for the transcript to supply a reply that the stream's journal left out.
pub(super) const REPLY_LANDS: Duration = Duration::from_millis(400);

/// What a stream has shown that it reports. The record is not believed on those points.
#[derive(Debug, Default)]
pub(super) struct StreamSeen {
    pub turns: bool,
    pub activity: bool,
    /// Its last word was an idle report that needs no settling time.
    pub proved_idle: bool,
    /// A turn has ended since its last report, which a file that is cut short may never update.
    pub activity_is_stale: bool,
    /// The process that journals it.
    pub writer: Option<Process>,
    /// That process can pass Stop and Reset to the agent.
    pub controllable: bool,
}

impl Session {
    pub fn stream_writer(&self) -> Option<Process> {
        self.stream.writer.filter(|_| !self.has_exited())
    }

    pub fn is_controllable(&self) -> bool {
        self.stream.controllable && !self.has_exited()
    }

    /// Observations from which a newcomer gets the present state, and which change nothing for a
    /// reader that has it already.
    pub fn restate(&self, now: Time) -> Vec<Observation> {
        let facts =
            |task: &Task| crate::TaskFacts { started_at: Some(task.started_at()), ..task.facts.clone() };
        let mut events = vec![(now, Event::Identified(self.identity.clone()))];
        let controllable = self.stream.controllable;
        events.extend(self.stream.writer.map(|writer| (now, Event::StreamOpened { writer, controllable })));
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
            |(activity, _): &(Activity, Time)| !self.stream.activity_is_stale || *activity != Activity::Busy;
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
        self.activity.take_if(|_| self.stream.activity);
        (self.stream, self.turns.marks_ends) = (StreamSeen::default(), false);
    }

    /// Where a stream reports something, the record's later copy of it would only confuse.
    pub(super) fn unless_outranked(&mut self, event: Event, source: Source, at: Time) -> Option<Event> {
        if source == Source::Stream {
            self.stream.activity |= matches!(event, Event::ActivityChanged(_));
            self.stream.turns |= matches!(event, Event::TurnStarted(_) | Event::TasksListed(_));
            self.turns.marks_ends |= self.stream.turns;
        }
        match event {
            // A resumed process goes on writing the same transcript.
            _ if self.has_exited() && source != Source::Observer => None,
            _ if source != Source::Record => Some(event),
            Event::ActivityChanged(_) if self.stream.activity => None,
            _ if !self.stream.turns => Some(event),
            Event::TaskStarted(facts) if facts.schedule.is_none() => Some(Event::TaskDescribed(facts)),
            Event::ModelSpoke { text, closing } => {
                self.wakes.stop_awaiting();
                let began_at = self.turns.open.as_ref().map(|turn| turn.began_at);
                if closing && began_at.or(self.turns.last.as_ref().map(|last| last.began_at)) <= Some(at) {
                    self.hear_recorded_reply(text);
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

    fn hear_recorded_reply(&mut self, text: Option<String>) {
        if let Some(rest) = self.last_rest.as_mut().filter(|rest| self.work.is_none() && rest.text.is_none())
        {
            rest.text.clone_from(&text);
        }
        self.last_reply = text.or(self.last_reply.take());
    }
}
