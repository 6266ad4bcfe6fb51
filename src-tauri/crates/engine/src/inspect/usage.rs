//! What work has cost: over the days that the history keeps, and over the life of one row.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use trueidle_lifecycle::{Costs, SessionKey, TaskId, Time};
use trueidle_view::TokenChart;
use trueidle_view::usage_report::{UsageReport, UsageTotals, WorkCost};

use crate::error::ActionError;
use crate::observe::Sessions;
use crate::{History, Places};

/// The history's part of a report.
pub(crate) struct PastUsage {
    totals: UsageTotals,
    /// The cause of each session's latest entry.
    latest: BTreeMap<SessionKey, Time>,
    problems: Vec<String>,
}

fn date_of(time: Time, zone: &TimeZone) -> Date {
    let timestamp = Timestamp::from_millisecond(time.as_millis()).unwrap_or_default();
    zone.to_datetime(timestamp).date()
}

impl PastUsage {
    /// `days` counts today too. With none, it is all that the history keeps.
    pub fn read(places: &Places, days: Option<u32>, now: Time) -> Self {
        let zone = TimeZone::system();
        let too_early = days.and_then(|days| {
            let span = 0.days().try_days(days).ok()?;
            date_of(now, &zone).checked_sub(span).ok()
        });
        let mut totals = UsageTotals::default();
        let mut latest = BTreeMap::new();
        let problems = History::of(places).read_costs(now, |key, cause_at, at, cost| {
            let known = latest.entry(key).or_insert(cause_at);
            *known = cause_at.max(*known);
            let date = date_of(at, &zone);
            if too_early.is_none_or(|too_early| too_early < date) {
                totals.add(date.to_string(), cost);
            }
        });
        Self {
            totals,
            latest,
            problems,
        }
    }

    /// A runaway keeps its session from ever resting, so open work counts too, as today's.
    pub fn with_open_work(mut self, sessions: &Sessions, now: Time) -> UsageReport {
        let lifecycle = &sessions.state.lifecycle;
        let today = date_of(now, &TimeZone::system()).to_string();
        for session in lifecycle.sessions().filter(|session| !session.is_at_rest()) {
            let billed_until = self.latest.get(session.key()).copied();
            let bill = Costs::of(session).unbilled_after(billed_until.unwrap_or_default());
            self.totals.add(today.clone(), WorkCost::of(bill, session));
        }
        UsageReport {
            plan_limits: trueidle_view::plan_limits(lifecycle, now),
            problems: self.problems,
            ..self.totals.report()
        }
    }
}

pub(crate) fn token_chart(
    sessions: &Sessions,
    key: &SessionKey,
    task: Option<TaskId>,
    now: Time,
) -> Result<TokenChart, ActionError> {
    let session = sessions.session(key)?;
    let find = |id: TaskId| session.task(&id).ok_or(ActionError::Gone { what: "task" });
    let calls = Costs::of(session).tokens_over_time(task.map(find).transpose()?);
    Ok(TokenChart::of(&calls, now))
}
