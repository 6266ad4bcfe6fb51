//! Tells whose each of a Codex process's commands is, and makes rows of those that are background
//! terminals.

use std::collections::{BTreeMap, BTreeSet};

use trueidle_lifecycle::{Process, SessionKey, TaskId};
use trueidle_system::Entry;

use crate::codex::commands::{CommandTags, command_of};
use crate::codex::records::terminals::Command;
use crate::codex::sessions::follower::CodexSession;
use crate::context::AdapterContext;
use crate::host::matching::{Asked, Case, Claim, Suspect, Trust};
use crate::host::{Followed, Follower};
use crate::processes::{Processes, all_leaders};

type Sessions = Followed<CodexSession>;

/// A child of Codex that leads a command.
pub struct CommandLeader {
    pub entry: Entry,
    /// If the leader was found by its arguments, the call is an id of our own.
    pub tags: CommandTags,
    /// The command that its arguments matched.
    matched: Option<String>,
}

pub fn list(
    keys: &[SessionKey],
    processes: &Processes,
    followed: &mut Sessions,
    context: &mut AdapterContext,
) {
    let due = keys
        .iter()
        .filter_map(|key| followed.live(key))
        .filter(|session| session.wants_probe(context.now, false));
    for agent in due.map(|session| session.process).collect::<BTreeSet<_>>() {
        let mut leaders = leaders_of(agent, followed, processes);
        let wants_probe = |session: &CodexSession| {
            session.process == agent && session.wants_probe(context.now, false)
        };
        let due = followed.live_keys(wants_probe);
        if leaders.iter().any(|leader| leader.matched.is_some()) {
            // Another thread's call may be a rival, and its file's event still on its way.
            followed.read_all(context);
            leaders = leaders_of(agent, followed, processes);
        }
        for (key, session) in followed
            .all_live_mut()
            .filter(|(key, _)| keys.contains(key) && due.contains(key))
        {
            place_terminals(session, key, &leaders, processes, context);
        }
    }
}

fn place_terminals(
    session: &mut CodexSession,
    key: &SessionKey,
    leaders: &[CommandLeader],
    processes: &Processes,
    context: &mut AdapterContext,
) {
    // A leader that was found by its arguments may show its tags later.
    let rows: BTreeSet<_> = all_leaders(&context.state.lifecycle).collect();
    for (thread, rollout) in session
        .threads
        .iter_mut()
        .filter(|(_, rollout)| rollout.decoder.needs_probe())
    {
        let is_new = |CommandLeader { entry, tags, .. }: &&CommandLeader| {
            tags.thread == thread.as_str()
                && !rows.contains(&entry.id)
                && rollout
                    .decoder
                    .is_new_terminal(&tags.call, entry.started_at.into(), context.now)
        };
        let as_command = |CommandLeader {
                              entry,
                              tags,
                              matched,
                          }: &CommandLeader| Command {
            call: tags.call.clone(),
            text: matched
                .clone()
                .or_else(|| command_of(processes.table, entry, processes.entries)),
            started_at: entry.started_at.into(),
            process: Some(entry.id),
        };
        let commands = leaders.iter().filter(is_new).map(as_command).collect();
        rollout.place(commands, &mut context.sink(key));
    }
}

pub fn leaders_of(
    agent: Process,
    followed: &Sessions,
    processes: &Processes,
) -> Vec<CommandLeader> {
    let mut leaders = Vec::new();
    let mut hidden = Vec::new();
    for entry in processes
        .children_of(agent)
        .into_iter()
        .filter(|child| child.session == child.id.pid)
    {
        match processes.tags_of(entry) {
            Ok(Some(tags)) => {
                leaders.extend(CommandTags::among(&tags).map(|tags| CommandLeader {
                    entry: entry.clone(),
                    tags,
                    matched: None,
                }));
            }
            Ok(None) => hidden.extend(as_suspect(entry, processes)),
            Err(_) => {}
        }
    }
    if !hidden.is_empty() {
        leaders.extend(match_by_arguments(agent, hidden, followed, processes));
    }
    leaders
}

fn as_suspect(entry: &Entry, processes: &Processes) -> Option<Suspect> {
    Some(Suspect {
        process: entry.id,
        started_at: entry.started_at.into(),
        command: None,
        arguments: vec![command_of(processes.table, entry, processes.entries)?],
        outputs: Vec::new(),
        leads_session: true,
        trust: Trust::ByWords,
        blind_spot: None,
    })
}

/// Every thread of a daemon shares the parent, so all their calls are rivals.
fn match_by_arguments(
    agent: Process,
    mut suspects: Vec<Suspect>,
    followed: &Sessions,
    processes: &Processes,
) -> Vec<CommandLeader> {
    let mut claims = Vec::new();
    let mut session_of_thread = BTreeMap::new();
    for (_, session) in followed
        .all()
        .filter(|(_, session)| session.process == agent)
    {
        for (id, rollout) in &session.threads {
            let thread = TaskId::from(id.as_str());
            claims.extend(rollout.decoder.claims(&thread));
            session_of_thread.insert(thread, &session.meta.id);
        }
    }
    let fits = |claim: &Claim, suspect: &Suspect| {
        claim.could_have_started(suspect) && suspect.resembles(claim)
    };
    claims.retain(|claim| suspects.iter().any(|suspect| fits(claim, suspect)));
    suspects.retain(|suspect| claims.iter().any(|claim| fits(claim, suspect)));
    let case = Case { claims, suspects };
    let matching = case.solve();
    let mut leaders = BTreeMap::new();
    for claim in &case.claims {
        let (Some(thread), Asked::Command(command)) = (&claim.task, &claim.command) else {
            continue;
        };
        // A row is named after its process, so it does not matter which of a thread's twins that
        // is.
        let twins = matching
            .leaders_of_twins(command, |other| other.task == claim.task)
            .unwrap_or_default();
        // A script may run its command in a loop, so one match does not use up another thread's
        // claim.
        let has_a_rival = |leader: &Process| {
            let suspect = case
                .suspects
                .iter()
                .find(|suspect| suspect.process == *leader);
            let mut rivals = case.claims.iter().filter(|other| other.task != claim.task);
            rivals.any(|rival| suspect.is_none_or(|suspect| fits(rival, suspect)))
        };
        for entry in twins
            .into_iter()
            .filter(|leader| !has_a_rival(leader))
            .filter_map(|leader| processes.entry_of(leader))
        {
            let tags = CommandTags {
                session: session_of_thread[thread].to_string(),
                thread: thread.to_string(),
                call: TaskId::of_process(entry.id).to_string(),
            };
            leaders.insert(
                entry.id,
                CommandLeader {
                    entry: entry.clone(),
                    tags,
                    matched: Some(command.clone()),
                },
            );
        }
    }
    leaders.into_values().collect()
}
