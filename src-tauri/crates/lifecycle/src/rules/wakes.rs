//! How wakes bear on the work. The rest after a wake alerts only if its task is waited for.

use crate::rules::person;
use crate::state::work::{Origin, Verdict};
use crate::{Session, Silence, Task, TaskId, Time};

pub(super) fn queue(session: &mut Session, task: Option<TaskId>, at: Time) {
    let is_new = session.wakes.queue(task.clone(), at);
    if is_new && let Some(task) = task {
        session.roster.count_wake(&task, at);
    }
}

pub(super) fn deliver(session: &mut Session, task: &TaskId, at: Time, seen: Time) {
    person::note_late_news_of_a_stop(session, task, at);
    session.wakes.deliver(task);
    // A stream's turn has begun, or is over, by the time that the record says what woke it.
    if !session.stream.reports_turns {
        session.begin_work(session.quiet_since.max(seen));
    }
    note_woken_by(session, task, at);
}

pub(super) fn schedule_fired(session: &mut Session, schedule: TaskId, at: Time) {
    session.begin_work(at);
    note_woken_by(session, &schedule, at);
    session.fired = Some(schedule);
}

fn note_woken_by(session: &mut Session, task: &TaskId, at: Time) {
    session.turns.note_wake(task, at);
    let is_silent = session
        .task(&session.roster.row_for(task))
        .is_some_and(Task::wakes_silently);
    let origin = if is_silent {
        Origin::IgnoredWakes
    } else {
        Origin::Awaited
    };
    if let Some(work) = &mut session.work {
        work.origin = work.origin.max(origin);
    }
}

pub(super) fn drop_one(session: &mut Session, task: Option<&TaskId>, at: Time) {
    if let Some(task) = task {
        person::note_late_news_of_a_stop(session, task, at);
        // A running turn takes news out of the queue to read it.
        if session.turns.open.is_some() {
            session.turns.note_wake(task, at);
        }
    }
    session.wakes.drop_one(task);
}

pub(super) fn withdraw(session: &mut Session, at: Time) {
    // Where processes share a record, nothing says whose queue a wake was taken from.
    if !session.wakes.awaiting_turn() {
        session.wakes.withdrawn_at = Some(at);
        person::drop_withdrawn_wakes(session);
    }
    session.wakes.stop_awaiting();
}

pub(super) fn cancel(session: &mut Session) {
    // The person may have queued a command and walked away, and is still owed the last turn's
    // alert.
    if !session.wakes.awaits_only_input() {
        session.revise_verdict(Verdict::Silent(Silence::WakeCancelled));
    }
    session.wakes.stop_awaiting();
}

/// The wakes that may never come, or that nobody would miss.
pub(super) fn doubtful(session: &Session) -> impl Iterator<Item = &TaskId> {
    session
        .wakes
        .doubtful(|task| session.roster.was_stopped(task))
        .chain(person::news_for_stopped_subagents(session))
}
