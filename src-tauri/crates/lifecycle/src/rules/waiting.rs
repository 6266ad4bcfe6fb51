//! Alerts from a session that is not at rest: it has a question, a runaway, or a reply behind
//! endless work.

use std::time::Duration;

use crate::rules::rest::{self, new_alert};
use crate::state::roster::Group;
use crate::{AlertKind, DueAlert, Session, Time};

const REMIND_OF_QUESTION: Duration = Duration::from_secs(60);
/// Work that has not woken the model for this long is not about to.
pub(super) const REPLY_STANDS: Duration = Duration::from_secs(120);

pub(super) fn announce_question(session: &mut Session, now: Time) -> Option<DueAlert> {
    session.waiting.question_announced = true;
    alert_of_question(session, AlertKind::NeedsInput, now)
}

/// Subagents and monitors go on while a question is open, so its reminder does not wait for quiet.
pub(super) fn reminder_of_question_at(session: &Session) -> Option<Time> {
    if !session.reminds || session.waiting.question_reminded {
        return None;
    }
    Some(session.question()?.since + REMIND_OF_QUESTION)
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

pub(super) fn reply_timer_is_set(session: &Session) -> bool {
    !session.waiting.reply_stands
        && session.roster.has(Group::Holding)
        && session.left_work_running_at().is_some()
}

pub(super) fn owes_reminder_of_reply(session: &Session) -> bool {
    session.reminds
        && !session.waiting.reply_reminded
        && !session.waiting.stood_in_the_past
        && session.waiting_reply_at().is_some()
}

pub(super) fn remind_of_reply(session: &mut Session, now: Time) -> Option<DueAlert> {
    session.waiting.reply_reminded = true;
    let held_by = session
        .roster
        .holding()
        .map(|task| task.facts.id.clone())
        .collect();
    let alert = new_alert(
        session,
        AlertKind::Waiting,
        rest::short_reply(session),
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
    Some(new_alert(
        session,
        AlertKind::Runaway,
        Some(text),
        now,
        task.started_at(),
    ))
}
