//! Turns a streamed session back into events, so that its journal can begin anew.

use crate::{
    Activity, Cause, Event, Observation, PersonEvent, Session, SessionEvent, Source, Task,
    TaskEvent, TaskFacts, Time, TurnEvent,
};

/// Observations from which a newcomer gets the present state, and which change nothing for a reader
/// that has it.
pub fn restate(session: &Session, now: Time) -> Vec<Observation> {
    let mut observations = Vec::new();
    let mut add = |at, event| {
        observations.push(Observation {
            at,
            source: Source::Stream,
            event,
        })
    };
    let dated = |task: &Task| TaskFacts {
        started_at: Some(task.started_at()),
        ..task.facts.clone()
    };

    add(
        now,
        Event::Session(SessionEvent::Identified(session.identity.clone())),
    );
    if let Some(writer) = session.stream.writer() {
        let controllable = session.stream.is_controllable();
        add(
            now,
            Event::Session(SessionEvent::StreamOpened {
                writer,
                controllable,
            }),
        );
    }
    if !session.id.as_str().is_empty() {
        let named = SessionEvent::ConversationNamed {
            id: session.id.clone(),
            cwd: session.cwd.clone(),
        };
        add(now, Event::Session(named));
    }
    for task in session.tasks().filter(|task| task.marked) {
        add(
            now,
            Event::Person(PersonEvent::IgnoreChanged {
                task: task.facts.id.clone(),
                ignored: true,
            }),
        );
    }
    let running = session
        .tasks()
        .filter(|task| !task.is_schedule() && !task.is_leftover());
    add(
        now,
        Event::Task(TaskEvent::Listed(running.map(dated).collect())),
    );
    for schedule in session.tasks().filter(|task| task.is_schedule()) {
        add(now, Event::Task(TaskEvent::Started(dated(schedule))));
    }
    if let Some((activity, since)) = session.activity
        && !(activity == Activity::Busy && session.stream.is_stale())
    {
        add(
            since,
            Event::Session(SessionEvent::ActivityChanged(activity)),
        );
    }
    if let Some(turn) = &session.turns.open {
        let cause = if turn.typed {
            Cause::Typed
        } else {
            Cause::Unknown
        };
        add(turn.began_at, Event::Turn(TurnEvent::Started(cause)));
    }
    observations
}
