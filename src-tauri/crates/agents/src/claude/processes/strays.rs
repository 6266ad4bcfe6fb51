//! What only Claude Code can add to the host's search for strays.

use std::path::Path;

use trueidle_lifecycle::{Process, Session};
use trueidle_system::files::entries;
use trueidle_system::{Entry, ProcessTable};

use crate::claude::layout;
use crate::claude::layout::SubagentFile;
use crate::claude::processes::child::{AGENT_PID_TAG, SESSION_TAG, inspect};
use crate::claude::processes::parentless::Shells;
use crate::claude::records::transcript::TranscriptDecoder;
use crate::claude::sessions::agent_process::AgentProcess;
use crate::claude::sessions::follower::ClaudeSession;
use crate::claude::sessions::head::opening_of;
use crate::host::{EndedSession, Followed, Follower, count_tokens_in};
use crate::processes::{Processes, TaggedProcess, Tags, start_in_whole_seconds};
use crate::sink::Sink;

/// The strays that name this agent's pid. A pid can be reused, so a stray must have started in the
/// agent's time.
pub fn of<'a>(
    agent: Process,
    strays: &'a [TaggedProcess],
    processes: &Processes,
) -> Vec<&'a Entry> {
    let successor = processes
        .entries
        .iter()
        .find(|entry| entry.id.pid == agent.pid && entry.id != agent);
    let lifetime = agent.start..successor.map_or(u64::MAX, |successor| successor.id.start);
    let pid = agent.pid.to_string();
    let own = strays
        .iter()
        .filter(|stray| stray.tag(AGENT_PID_TAG) == Some(&pid));
    own.map(|stray| &stray.entry)
        .filter(|entry| lifetime.contains(&entry.id.start))
        .collect()
}

/// The conversation of a stray whose agent has quit, and taken its entry out of the registry.
pub fn ended_session_of(
    stray: &TaggedProcess,
    followed: &Followed<ClaudeSession>,
    table: &dyn ProcessTable,
) -> Option<EndedSession> {
    let agent = table.find(stray.tag(AGENT_PID_TAG)?.parse().ok()?).ok()?;
    if agent.is_some_and(|agent| agent.id.start <= stray.entry.id.start) {
        return None;
    }
    let name = layout::transcript_name(&stray.conversation.as_deref()?.into())?;
    let mut projects = followed
        .roots
        .iter()
        .flat_map(|root| entries(&layout::projects_folder(root)));
    // A run may have been told to save no transcript.
    let found = projects.find_map(|project| {
        let transcript = project.join(&name);
        Some((opening_of(&transcript)?, transcript))
    });
    let (opening, transcript) = found.unzip();
    let (cwd, started_at) = opening.unzip();
    Some(EndedSession {
        cwd,
        started_at: started_at.unwrap_or(start_in_whole_seconds(stray.entry.started_at)),
        count_tokens: Some(Box::new(move |sink| {
            if let Some(transcript) = transcript {
                count_tokens(&transcript, sink);
            }
        })),
        ..EndedSession::default()
    })
}

fn count_tokens(transcript: &Path, sink: &mut Sink) {
    let mut decoder = TranscriptDecoder::default();
    count_tokens_in(transcript, sink, |line| decoder.decode(line));
    let subagents = layout::subagents_folder(transcript);
    let workflows = entries(&subagents.join("workflows")).flat_map(|run| entries(&run));
    for path in entries(&subagents).chain(workflows) {
        if let Some(SubagentFile::Transcript(task)) = layout::subagent_file(&path) {
            let mut decoder = TranscriptDecoder::for_subagent(task, layout::workflow_of(&path));
            count_tokens_in(&path, sink, |line| decoder.decode(line));
        }
    }
}

/// A task's output file is in a folder that is named after its conversation.
pub fn tags_by_output_file(
    entry: &Entry,
    followed: &Followed<ClaudeSession>,
    killed: &[AgentProcess],
    table: &dyn ProcessTable,
) -> Option<Tags> {
    let child = inspect(table, entry).ok()??;
    let conversation = child.conversation()?;
    let holds_it = |agent: &AgentProcess| agent.entry.session.as_str() == conversation;
    let sessions = followed.all().map(|(_, session)| session);
    let live = sessions.filter(|session| holds_it(&session.agent) || session.has_had(conversation));
    let agents = live
        .map(|session| &session.agent)
        .chain(killed.iter().filter(|agent| holds_it(agent)));
    let owners: Vec<_> = agents
        .filter_map(AgentProcess::local)
        .filter(|agent| agent.start <= entry.id.start)
        .collect();
    let [owner] = owners[..] else { return None };
    Some(vec![
        (AGENT_PID_TAG.into(), owner.pid.to_string()),
        (SESSION_TAG.into(), conversation.into()),
    ])
}

/// Whether the stray writes a live task's output, or is a running command's on a system with no
/// process sessions.
pub fn is_part_of_a_task(stray: &TaggedProcess, session: &Session, processes: &Processes) -> bool {
    let Ok(Some(child)) = inspect(processes.table, &stray.entry) else {
        return true;
    };
    session
        .tasks()
        .any(|task| child.outputs().any(|id| task.facts.id.as_str() == id))
        || Shells::of(session, processes.table, processes.entries).may_have_started(&child)
}
