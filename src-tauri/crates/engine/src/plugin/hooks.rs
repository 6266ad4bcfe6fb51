//! Answering the plugins' hooks.

use anyhow::Context;
use trueidle_agents::plugin::{Hook, HookCall, Reports};
use trueidle_lifecycle::{Event, Observation, PersonEvent, SessionKey, TaskId};
use trueidle_system::{ProcessTable, SystemTable};

use crate::Places;
use crate::store::journal::Journal;

/// The hook of the agent that has run us, and the variable that names the agent's pid.
fn calling_hook() -> Option<(&'static Hook, &'static str)> {
    trueidle_agents::specs().find_map(|spec| match &spec.plugin.as_ref()?.reports {
        Reports::HookCommand(hook) => Some((hook, spec.commands.agent_pid_tag?)),
        _ => None,
    })
}

/// Returns what the hook should print.
pub fn answer_hook(places: &Places, input: &[u8]) -> anyhow::Result<Option<String>> {
    let (hook, pid_variable) = calling_hook().context("no agent has this hook")?;
    let call = (hook.decode)(input)?;
    if call == HookCall::Other || call == HookCall::Wake(Vec::new()) {
        return Ok(None);
    }
    let agent = SystemTable
        .find(std::env::var(pid_variable)?.parse()?)?
        .context("the agent has gone")?;
    let key = SessionKey::from(agent.id);
    let journal = Journal::open_to_write(places)?;
    match call {
        HookCall::Levels(events) => journal.replace_levels(&key, events)?,
        HookCall::Wake(mut tasks) => {
            let requests = journal.requests(&key)?;
            tasks.retain(|task| was_stopped(task, &requests));
            return Ok((!tasks.is_empty()).then(|| (hook.explain_stop)(&tasks)));
        }
        HookCall::Other => {}
    }
    Ok(None)
}

/// The model is not told of a Stop that failed.
fn was_stopped(task: &TaskId, requests: &[Observation]) -> bool {
    let latest = requests
        .iter()
        .rev()
        .find_map(|request| match &request.event {
            Event::Person(PersonEvent::StopRequested(asked)) if asked == task => Some(true),
            Event::Person(PersonEvent::StopFinished {
                task: asked, error, ..
            }) if asked == task => Some(error.is_none()),
            _ => None,
        });
    latest == Some(true)
}
