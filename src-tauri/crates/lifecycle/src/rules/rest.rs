//! True idle: how long we wait to be sure of it, and what is said then.

use std::time::Duration;

use crate::rules::person;
use crate::state::roster::Group;
use crate::state::work::{Origin, Verdict};
use crate::{Activity, AlertKind, DueAlert, Rest, Session, Silence, Task, Time, text};

/// An agent reports idle for a moment before a wake turn, and before a subagent restarts.
const SHORT_WAIT: Duration = Duration::from_millis(250);
/// The wait when the evidence for a rest is incomplete.
pub(super) const LONG_WAIT: Duration = Duration::from_secs(2);
/// How long an alert waits for the record to supply a reply that the stream's journal left out.
const WAIT_FOR_REPLY: Duration = Duration::from_millis(400);

/// What is to be said of something that has happened.
pub(super) enum Ruling {
    Alert(DueAlert),
    Silent(Silence),
}

/// A stream also reports idle with work live, after bookkeeping, and while killing its tasks at
/// exit.
pub(super) fn idle_report_is_proof(session: &Session) -> bool {
    let Some(last_turn) = &session.turns.last else {
        return false;
    };
    let was_just_stopped =
        |task: &Task| task.was_cut_short() && task.has_ended_since(last_turn.began_at);
    session.turns.open.is_none()
        && session.activity() == Some(Activity::Idle)
        && !session.roster.has(Group::Holding)
        && !wake_may_follow(session)
        && !ended_tasks(session).any(was_just_stopped)
}

/// The tasks whose end the agent would tell the model of.
fn ended_tasks(session: &Session) -> impl Iterator<Item = &Task> {
    session
        .roster
        .of(Group::WithEnding)
        .filter(|task| !task.is_schedule() && !task.is_leftover())
}

/// Whether a task has ended, and the model has not had a turn on it.
pub(crate) fn wake_may_follow(session: &Session) -> bool {
    let Some(last_turn) = &session.turns.last else {
        return true;
    };
    ended_tasks(session).any(|task| match task.notice {
        Some((at, _)) => at > last_turn.ended_at,
        None => task.has_ended_since(last_turn.began_at),
    })
}

pub(super) fn wait_before_rest(session: &Session) -> Duration {
    if session.stream.proves_idle() {
        let lacks_its_reply = session.last_reply.is_none() && session.stream.writer().is_some();
        return if lacks_its_reply {
            WAIT_FOR_REPLY
        } else {
            Duration::ZERO
        };
    }
    let is_well_attested = !session.stream.reports_turns
        && session.reports_rest()
        && session
            .turns
            .last
            .as_ref()
            .is_some_and(|last| last.confirmed)
        && !wake_may_follow(session);
    if is_well_attested {
        SHORT_WAIT
    } else {
        LONG_WAIT
    }
}

/// Closes the work, and turns its verdict into an alert.
pub(super) fn end_work(session: &mut Session, now: Time) -> Ruling {
    let Some(work) = session.work else {
        return Ruling::Silent(Silence::NoTurn);
    };
    if work.origin == Origin::IgnoredWakes {
        session.work = None;
        return Ruling::Silent(Silence::RoutineWake);
    }
    let kind = match work.verdict {
        Verdict::Silent(reason) => return rest_silently(session, reason),
        Verdict::Alert(_) if person::caused_rest(session, work) => {
            return rest_silently(session, Silence::CausedByStop);
        }
        Verdict::Alert(kind) => kind,
    };
    let mut text = short_reply(session);
    let mut cause_at = session.turns.last_ended_at().unwrap_or(now);
    if kind == AlertKind::Done
        && let Some(task) = session.unread_results().max_by_key(|task| task.ended_at())
    {
        let how = if task.has_failed() {
            "failed"
        } else {
            "finished"
        };
        text = Some(format!(
            "\"{}\" {how}. The agent has not seen its result.",
            task.name_for_alerts()
        ));
        cause_at = task.ended_at().unwrap_or(cause_at);
    }
    come_to_rest(session, kind, text, now, cause_at)
}

fn rest_silently(session: &mut Session, reason: Silence) -> Ruling {
    session.work = None;
    session.last_rest = None;
    Ruling::Silent(reason)
}

/// The last reply as an alert gives it.
pub(super) fn short_reply(session: &Session) -> Option<String> {
    session.last_reply().map(text::for_alert)
}

pub(super) fn come_to_rest(
    session: &mut Session,
    kind: AlertKind,
    text: Option<String>,
    now: Time,
    cause_at: Time,
) -> Ruling {
    let alert = new_alert(session, kind, text.clone(), now, cause_at);
    session.last_rest = Some(Rest {
        kind,
        at: cause_at.max(session.identity.started_at),
        text,
    });
    session.work = None;
    Ruling::Alert(alert)
}

pub(super) fn new_alert(
    session: &Session,
    kind: AlertKind,
    text: Option<String>,
    now: Time,
    cause_at: Time,
) -> DueAlert {
    DueAlert {
        key: session.key.clone(),
        kind,
        at: now,
        text,
        work_started_at: session.work.map(|work| work.since),
        cause_at,
        held_by: Vec::new(),
        task: None,
    }
}
