//! Alerts from a session that is not at rest: it has a question, a runaway, or a reply behind
//! endless work.

use std::time::Duration;

use crate::rules::rest::{self, new_alert};
use crate::state::roster::Group;
use crate::{AlertKind, DueAlert, Session, Task, TaskKind, Time};

const REMIND_OF_QUESTION: Duration = Duration::from_secs(60);
/// Work that has not woken the model for this long is not about to.
const REPLY_STANDS: Duration = Duration::from_secs(120);

pub(super) fn announce_question(session: &mut Session, now: Time) -> Option<DueAlert> {
    session.waiting.question_announced = true;
    alert_of_question(session, AlertKind::NeedsInput, now)
}

/// Subagents and monitors go on while a question is open, so its reminder does not wait for quiet.
pub(super) fn reminder_of_question_at(session: &Session) -> Option<Time> {
    if session.waiting.question_reminded {
        return None;
    }
    let due = session.question()?.since + REMIND_OF_QUESTION;
    if session.reminders.of_questions {
        return Some(due);
    }
    if !session.reminders.when_blocked || has_a_subagent_at_work(session) {
        return None;
    }
    let ended_tasks = session.roster.of(Group::WithEnding);
    let subagents = ended_tasks.filter(|task| task.facts.kind.is_agent());
    Some(subagents.filter_map(Task::ended_at).fold(due, Time::max))
}

/// No agent says who asks. Unless the model has a call that may, a subagent with an open call could
/// be the one, and so could any part of a workflow. In doubt the person is told.
pub(crate) fn has_a_subagent_at_work(session: &Session) -> bool {
    let model_may_ask = session
        .turn_began_at()
        .is_some_and(|since| session.calls.model_may_ask_since(since));
    let may_ask = |task: &Task| {
        task.facts.kind == TaskKind::Workflow || session.calls.has_one_of(&task.facts.id)
    };
    let subagents: Vec<_> = session
        .roster
        .of(Group::LiveAgent)
        .filter(|task| task.holds())
        .collect();
    let suspects = subagents.iter().filter(|task| may_ask(task)).count();
    // Some agents record a subagent's call only once it is allowed.
    let blocked = if model_may_ask { 0 } else { suspects.max(1) };
    subagents.len() > blocked
}

pub(super) fn remind_of_question(session: &mut Session, now: Time) -> Option<DueAlert> {
    session.waiting.question_reminded = true;
    alert_of_question(session, AlertKind::Waiting, now)
}

fn alert_of_question(session: &Session, kind: AlertKind, now: Time) -> Option<DueAlert> {
    let question = session.question()?;
    Some(new_alert(
        session,
        kind,
        question.text_for_alerts(),
        now,
        question.since,
    ))
}

/// When the last reply will have stood for long enough. After a question, wakes do not put that off.
pub(super) fn reply_stands_at(session: &Session) -> Option<Time> {
    session.left_work_running_at()?;
    if session.waiting.reply_stands || !session.roster.has(Group::Holding) {
        return None;
    }
    Some(end_of_wait_for_reply(session))
}

pub(super) fn reminder_of_reply_at(session: &Session) -> Option<Time> {
    let is_owed = session.reminders.of_replies
        && !session.waiting.reply_reminded
        && !session.waiting.stood_in_the_past
        && session.waiting_reply_at().is_some();
    is_owed.then(|| end_of_wait_for_reply(session))
}

fn end_of_wait_for_reply(session: &Session) -> Time {
    let asked_at = session.waiting.closing_question.as_ref().map(|(at, _)| *at);
    asked_at.unwrap_or(session.quiet_since) + REPLY_STANDS
}

pub(super) fn remind_of_reply(session: &mut Session, now: Time) -> Option<DueAlert> {
    session.waiting.reply_reminded = true;
    let held_by = session
        .roster
        .holding()
        .map(|task| task.facts.id.clone())
        .collect();
    let text = match &session.waiting.closing_question {
        Some((_, reply)) => Some(reply.clone()),
        None => rest::short_reply(session),
    };
    let alert = new_alert(
        session,
        AlertKind::Waiting,
        text,
        now,
        session.waiting_reply_at()?,
    );
    Some(DueAlert { held_by, ..alert })
}

pub(super) fn announce_runaway(session: &mut Session, now: Time) -> Option<DueAlert> {
    let id = session
        .roster
        .of(Group::NewRunaway)
        .next()?
        .facts
        .id
        .clone();
    session.roster.entry(&id, now).runaway_announced = true;
    let task = session.task(&id)?;
    let text = format!("\"{}\" {}.", task.name_for_alerts(), task.runaway.as_ref()?);
    let alert = new_alert(
        session,
        AlertKind::Runaway,
        Some(text),
        now,
        task.started_at(),
    );
    Some(DueAlert {
        task: Some(id),
        ..alert
    })
}
