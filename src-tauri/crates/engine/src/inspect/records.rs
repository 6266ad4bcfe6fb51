//! What a session or subagent has done, and what a failed task printed.

use trueidle_agents::recap::{Later, Recap, SubagentDetails};
use trueidle_lifecycle::{SessionKey, TaskKind, TaskRef};

use crate::History;
use crate::error::ActionError;
use crate::observe::Sessions;
use crate::output_file::as_text;

const OUTPUT_BYTES: u64 = 16 << 10;

/// `None` for a session that has no files on this machine.
pub fn plan_recap(
    sessions: &Sessions,
    key: &SessionKey,
) -> Result<Option<Later<Recap>>, ActionError> {
    let session = sessions.session(key)?;
    let since = session.typed_at().unwrap_or(session.identity().started_at);
    Ok(sessions
        .records_of(session)
        .and_then(|records| records.recap(session, since)))
}

pub fn plan_subagent_details(
    sessions: &Sessions,
    target: &TaskRef,
) -> Result<Option<Later<SubagentDetails>>, ActionError> {
    let (session, task) = sessions.task(target)?;
    let records = sessions
        .records_of(session)
        .filter(|_| task.facts.kind == TaskKind::Subagent);
    Ok(records.and_then(|records| records.subagent_details(&task.facts.id)))
}

/// From its file while that lasts, and then from the history.
pub fn plan_past_output(
    sessions: &Sessions,
    target: TaskRef,
) -> impl FnOnce() -> Option<String> + Send + use<> {
    let session = sessions.state.lifecycle.session(&target.session);
    let task = session.and_then(|session| session.task(&target.task));
    let file = session
        .zip(task)
        .and_then(|(session, task)| sessions.output_of(session, task));
    let kept = task.and_then(|task| task.last_output.clone());
    let history = History::of(&sessions.places);
    move || {
        let in_its_file = file
            .and_then(|file| file.read(0, OUTPUT_BYTES).ok())
            .map(|excerpt| excerpt.text());
        in_its_file.or_else(|| {
            kept.or_else(|| history.output_of(&target))
                .map(|output| as_text(&output))
        })
    }
}
