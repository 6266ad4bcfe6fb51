//! Work that the agent reports and no task accounts for. It holds the session, so it gets a row.

use std::time::Duration;

use crate::state::roster::Group;
use crate::{Activity, Evidence, Session, TaskFacts, TaskKind};

/// The records, and then the process table, get this long to name the work.
const NAMING_TAKES: Duration = Duration::from_secs(3);
/// An agent is also busy for a while with no turn when it compacts, or runs a slow hook.
const CHORES_TAKE: Duration = Duration::from_secs(10);

/// Whether nothing else that the person can see would say why the session is not at rest.
pub(super) fn needs_row(session: &Session) -> bool {
    session.turns.open.is_none()
        && !session.wakes.owed()
        && !session.stream.reports_turns
        && session
            .roster
            .of(Group::Running)
            .all(|task| task.evidence == Evidence::Activity)
        && session.reports_unnamed_work()
}

pub(super) fn wait_before_row(session: &Session) -> Duration {
    match session.activity() {
        Some(Activity::Busy) => CHORES_TAKE,
        _ => NAMING_TAKES,
    }
}

pub(super) fn show_row(session: &mut Session) {
    let facts = TaskFacts {
        description: Some("Unnamed work".into()),
        ..TaskFacts::new(format!("unnamed-{}", session.key), TaskKind::Other)
    };
    let reported_at = session
        .activity
        .map_or(session.quiet_since, |(_, since)| since);
    let since = reported_at.max(session.turns.last_ended_at().unwrap_or_default());
    session.roster.show_unnamed(facts, since);
}
