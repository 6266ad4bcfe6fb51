//! Tasks that move from one of Claude Code's processes to another.

use trueidle_lifecycle::{Event, SessionId, SessionKey, Task, TaskEvent};

use crate::claude::sessions::agent_process::AgentProcess;
use crate::claude::sessions::follower::ClaudeSession;
use crate::context::AdapterContext;
use crate::host::Followed;

/// The entry that runs a job inherits the work of the entry that parked it.
pub fn pass_on_parked_work(followed: &mut Followed<ClaudeSession>, context: &mut AdapterContext) {
    let givers = followed
        .all()
        .filter(|(key, giver)| giver.agent.entry.parked_job.is_some() && !context.is_behind(key));
    for (giver, entry) in givers
        .map(|(key, giver)| (key.clone(), giver.agent.entry.clone()))
        .collect::<Vec<_>>()
    {
        let is_heir = |key: &SessionKey, agent: &AgentProcess| {
            *key != giver
                && agent.entry.job == entry.parked_job
                && agent.heir_of.is_none()
                && !context.is_behind(key)
        };
        let heir = followed
            .all_live_mut()
            .find(|(key, heir)| is_heir(key, &heir.agent));
        if let Some((key, heir)) = heir {
            context.state.lifecycle.hand_over(&giver, key);
            heir.inherit_from(&entry);
        }
    }
}

/// A process's entry says nothing of a conversation that it has left. So a late start gives a task
/// that was started there to a process which still has that conversation, and has found the task on
/// its own branch.
pub fn return_others_tasks(followed: &Followed<ClaudeSession>, context: &mut AdapterContext) {
    let mut others = Vec::new();
    for (key, follower) in followed.all().filter(|(key, _)| context.is_past(key)) {
        let Some(session) = context.session(key) else {
            continue;
        };
        let was_ours = |id: &SessionId| {
            *id != follower.agent.entry.session && follower.conversations.ids().any(|own| own == id)
        };
        for holder in context
            .state
            .lifecycle
            .sessions()
            .filter(|other| was_ours(other.id()) && !other.has_exited())
        {
            let is_its_own = |task: &&Task| {
                task.has_started()
                    && task.started_at() >= holder.identity().started_at
                    && task
                        .facts
                        .schedule
                        .as_ref()
                        .is_none_or(|schedule| schedule.wakeup)
            };
            // The task may have ended there, with no word in the transcript.
            let there = session
                .tasks()
                .filter_map(|task| holder.task(&task.facts.id));
            others.extend(
                there
                    .filter(is_its_own)
                    .map(|task| (key, task.facts.id.clone())),
            );
        }
    }
    for (key, task) in others {
        context
            .sink(key)
            .observe(Event::Task(TaskEvent::Disowned(task)));
    }
}
