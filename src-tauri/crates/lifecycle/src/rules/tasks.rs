//! How changes to the tasks bear on the coming rest.

use crate::rules::person;
use crate::state::roster::Group;
use crate::state::work::{Origin, Verdict};
use crate::{Ending, Leader, Probe, Session, Silence, Source, Task, TaskFacts, TaskId, Time};

pub(super) fn begin_work_if_held(session: &mut Session) {
    let Some(since) = session.roster.holding().next().map(Task::started_at) else {
        return;
    };
    session.stream.withdraw_proof();
    session.begin_work(since).origin = Origin::Awaited;
}

pub(super) fn end(session: &mut Session, id: &TaskId, how: Ending, at: Time, source: Source) {
    let is_news = session.task(id).is_some_and(|task| {
        // A schedule's end that the agent did not report was the person's deletion.
        let was_deleted = task.is_schedule() && task.holds() && source == Source::Observer;
        (task.is_awaited_work() || was_deleted)
            && !task.has_end_notice()
            && !person::was_overtaken(session, task)
    });
    session.roster.end(id, how, at, source);
    if let Some(typed_at) = session.turns.typed_at.filter(|typed_at| at < *typed_at) {
        shorten_work(session, typed_at);
    }
    let Some(last_turn) = &session.turns.last else {
        return;
    };
    if is_news && last_turn.ended_at <= at {
        session.revise_verdict(match how {
            Ending::Stopped => Verdict::Silent(Silence::TaskStopped),
            Ending::Failed
                if last_turn.interrupted && person::has_just_interrupted(session, at) =>
            {
                Verdict::Silent(Silence::TaskStopped)
            }
            _ => Verdict::Alert(last_turn.alert_kind()),
        });
    }
}

/// A resumed conversation tells of the shells of the processes that had it before.
pub(super) fn is_of_an_earlier_process(session: &Session, id: &TaskId) -> bool {
    session.task(id).is_some_and(|task| {
        task.started_at() < session.identity.started_at && task.leader == Leader::Unprobed
    })
}

/// Such a shell has gone. It was none of this process's work, so that silences nothing.
pub(super) fn end_outside_the_work(session: &mut Session, id: &TaskId, at: Time) {
    session.roster.probed(id, Probe::Absent, at);
    if let Some(typed_at) = session.turns.typed_at {
        shorten_work(session, typed_at);
    }
}

/// A prompt's work reaches back to the eldest task that ran then. A late start can read only
/// afterwards that a task had ended by then.
fn shorten_work(session: &mut Session, typed_at: Time) {
    let ran_then = |task: &&Task| {
        let went_with_an_earlier_process =
            task.started_at() < session.identity.started_at && task.gone_at.is_some();
        task.is_awaited_work()
            && !went_with_an_earlier_process
            && task.ended_at().is_none_or(|ended_at| ended_at >= typed_at)
    };
    let starts = session.roster.all().filter(ran_then).map(Task::started_at);
    let since = starts.fold(typed_at, Time::min);
    if let Some(work) = &mut session.work {
        work.since = work.since.max(since);
    }
}

pub(super) fn list_durable_schedules(session: &mut Session, list: Vec<TaskFacts>, at: Time) {
    let is_missing =
        |task: &&Task| task.is_durable() && list.iter().all(|listed| listed.id != task.facts.id);
    let missing = session.roster.of(Group::LiveSchedule).filter(is_missing);
    for id in missing
        .map(|task| task.facts.id.clone())
        .collect::<Vec<_>>()
    {
        end(session, &id, Ending::Stopped, at, Source::Observer);
    }
    for facts in list {
        session.roster.list_durable(facts, at);
    }
}
