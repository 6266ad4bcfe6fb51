//! Answering the plugins' hooks.

use std::path::Path;

use anyhow::Context;
use trueidle_agents::claude::hooks::{self, HookCall};
use trueidle_agents::claude::leaders::AGENT_PID_TAG;
use trueidle_lifecycle::{Event, Observation, SessionKey, TaskId};
use trueidle_system::{ProcessTable, SystemTable};

use crate::store::journal::Journal;
use crate::{Places, process_of};

/// `notes` is named after the agent whose hook gave the input.
pub fn take_note(notes: &Path, input: &[u8]) -> anyhow::Result<()> {
    let adapters = trueidle_agents::all();
    let plugin = adapters.iter().find(|it| notes.ends_with(it.about().id())).and_then(|it| it.plugin());
    Ok(plugin.context("that is no agent's folder")?.take_note(input, notes, &SystemTable)?)
}

/// Returns what the hook should print.
pub fn answer_hook(places: &Places, input: &[u8]) -> anyhow::Result<Option<String>> {
    let call = hooks::decode(input)?;
    if call == HookCall::Other || call == HookCall::Wake(Vec::new()) {
        return Ok(None);
    }
    let agent = SystemTable.find(std::env::var(AGENT_PID_TAG)?.parse()?)?.context("the agent has gone")?;
    let (key, journal) = (SessionKey::from(process_of(agent.id)), Journal::open_to_write(places)?);
    match call {
        HookCall::Levels(events) => journal.replace_levels(&key, events)?,
        HookCall::Wake(mut tasks) => {
            let requests = journal.requests(&key)?;
            tasks.retain(|task| was_stopped(task, &requests));
            return Ok((!tasks.is_empty()).then(|| hooks::explain_stop(&tasks)));
        }
        HookCall::Other => {}
    }
    Ok(None)
}

/// The model is not told of a Stop that failed.
fn was_stopped(task: &TaskId, requests: &[Observation]) -> bool {
    let latest = requests.iter().rev().find_map(|request| match &request.event {
        Event::StopRequested(Some(asked)) if asked == task => Some(true),
        Event::StopFinished { task: asked, error, .. } if asked == task => Some(error.is_none()),
        _ => None,
    });
    latest == Some(true)
}
