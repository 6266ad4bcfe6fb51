//! A session that has passed the person's budget. An engine decides that and ends the spending. The
//! reducer gives the one alert, and keeps the rests that follow silent.

use std::time::Duration;

use crate::rules::rest::new_alert;
use crate::state::work::OverBudget;
use crate::{AlertKind, Costs, DueAlert, Session, Time};

/// An engine that has not reported after this long has been ended in the middle.
const ENDING_MAY_TAKE: Duration = Duration::from_secs(60);
const NO_REPORT: &str =
    "It passed its budget. TrueIdle was cut off while stopping its work, so it may still spend.";

pub(super) fn pass(session: &mut Session, prompt_at: Time, at: Time) {
    let passed = &mut session.budget.passed;
    if passed
        .as_ref()
        .is_none_or(|known| known.prompt_at != prompt_at)
    {
        *passed = Some(OverBudget {
            prompt_at,
            at,
            report: None,
            is_announced: false,
        });
    }
}

pub(super) fn take_report(session: &mut Session, report: String) {
    if let Some(passed) = &mut session.budget.passed {
        passed.report = Some(report);
    }
}

/// `None` once the person has typed again.
pub(crate) fn passed(session: &Session) -> Option<&OverBudget> {
    let passed = session.budget.passed.as_ref()?;
    (passed.prompt_at == Costs::of(session).prompt_at()).then_some(passed)
}

pub(crate) fn alert_at(session: &Session) -> Option<Time> {
    let passed = session.budget.passed.as_ref()?;
    match passed.report {
        _ if passed.is_announced => None,
        Some(_) => Some(passed.at),
        None => Some(passed.at + ENDING_MAY_TAKE),
    }
}

pub(super) fn announce(session: &mut Session, now: Time) -> Option<DueAlert> {
    let passed = session.budget.passed.as_mut()?;
    passed.is_announced = true;
    let text = passed
        .report
        .get_or_insert_with(|| NO_REPORT.into())
        .clone();
    let cause_at = passed.at;
    Some(new_alert(
        session,
        AlertKind::OverBudget,
        Some(text),
        now,
        cause_at,
    ))
}
