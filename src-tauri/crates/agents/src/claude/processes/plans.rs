//! What only Claude Code adds to the host's plan for a Stop, an Interrupt or a Reset.

use std::collections::BTreeSet;

use trueidle_lifecycle::{Leader, Process, Reach, Session, Task, TaskId};
use trueidle_system::{Entry, ProcessTable};

use super::parentless::Shells;
use super::supervisor::StopJob;
use crate::claude::layout;
use crate::claude::plugin::no_plugin;
use crate::claude::processes::child::{AGENT_PID_TAG, inspect_all, tools_of};
use crate::claude::records::durable;
use crate::claude::sessions::follower::ClaudeSession;
use crate::host::{Follower, Proposal};
use crate::plan::{Ask, Lookalikes, Refusal, Target};
use crate::processes::{Processes, leader_of, value_of};

pub fn plan(
    target: Target,
    proposal: &mut Proposal,
    follower: Option<&ClaudeSession>,
    processes: &Processes,
) -> Result<(), Refusal> {
    let session = target.session();
    match target {
        Target::Turn(_) if session.helper().is_none() => {
            return Err(
                match follower
                    .and_then(|follower| no_plugin::reason_for(&follower.agent, processes.table))
                {
                    Some(no_plugin) => Refusal::Unable(no_plugin.reason),
                    None => Refusal::Unsafe("Interrupt it in its terminal."),
                },
            );
        }
        Target::Reset {
            agent: Some(agent), ..
        } => match follower {
            Some(follower) => {
                let request = follower
                    .agent
                    .entry
                    .job
                    .as_deref()
                    .and_then(|job| StopJob::of(job, agent, processes.table));
                proposal.ask = request.map(|request| Box::new(request) as Box<dyn Ask>);
            }
            // The session is known only by its stream.
            None => proposal
                .leaders
                .extend(tools_of(agent, processes).iter().map(|tool| tool.process)),
        },
        Target::Task(_, task) if task.is_durable() => {
            let request = session
                .cwd()
                .map(|project| durable::cut_out(project, &task.facts.id));
            proposal.ask = request.map(|request| Box::new(request) as Box<dyn Ask>);
        }
        _ => {}
    }
    proposal
        .leaders
        .extend(parentless_children(session, &proposal.leaders, processes)?);
    add_output_files(&target.tasks(), proposal, processes.table);
    if let Some(follower) = follower.filter(|_| session.helper().is_some()) {
        proposal.lookalikes = lookalikes(target, follower, processes);
    }
    Ok(())
}

fn parentless_children(
    session: &Session,
    leaders: &[Process],
    processes: &Processes,
) -> Result<Vec<Process>, Refusal> {
    let (Reach::Local(agent), false) = (
        session.identity().reach,
        processes.table.system().has_process_sessions(),
    ) else {
        return Ok(Vec::new());
    };
    let shells = Shells::of(session, processes.table, processes.entries);
    let is_a_parentless_child = |entry: &&Entry| {
        let tags = processes.tags_of(entry).ok().flatten().unwrap_or_default();
        value_of(AGENT_PID_TAG, &tags) == Some(&agent.pid.to_string())
            && processes
                .entries
                .iter()
                .all(|other| other.id.pid != entry.parent)
    };
    let mut children = Vec::new();
    let (orphans, _) = inspect_all(
        processes.table,
        processes
            .detached(agent.start)
            .into_iter()
            .filter(is_a_parentless_child),
    );
    for orphan in orphans {
        let (ours, others): (Vec<_>, Vec<_>) = shells
            .claiming(&orphan)
            .into_iter()
            .partition(|process| leaders.contains(process));
        match (ours.is_empty(), others.is_empty()) {
            (true, _) => {}
            (false, true) => children.push(orphan.process),
            (false, false) => {
                return Err(Refusal::Unsafe(
                    "One of its processes cannot be told from another command's. Use Stop all.",
                ));
            }
        }
    }
    Ok(children)
}

/// The agent ends a command's process group and its descendants, and leaves the rest of its process
/// session.
fn lookalikes(target: Target, follower: &ClaudeSession, processes: &Processes) -> Vec<Lookalikes> {
    match target {
        Target::Task(session, task) if matches!(task.leader, Leader::Unclear(_)) => {
            let leaders = follower.leaders_of_twins(session, task, processes);
            let are_all_found = |leaders: &Vec<_>| leaders.len() == twins_of(session, task).count();
            leaders
                .filter(are_all_found)
                .map(|leaders| Lookalikes { leaders, count: 1 })
                .into_iter()
                .collect()
        }
        Target::Task(session, task) if task.facts.kind.is_agent() => {
            let is_its = |runner: &TaskId| {
                session
                    .owners_of(runner)
                    .chain([runner])
                    .any(|owner| *owner == task.facts.id)
            };
            foreground_commands(
                session,
                follower,
                |runner| runner.is_some_and(is_its),
                processes,
            )
        }
        Target::Turn(session) => {
            foreground_commands(session, follower, |runner| runner.is_none(), processes)
        }
        _ => Vec::new(),
    }
}

/// The foreground commands of the subagents that `pick` chooses, where `None` is the main
/// conversation. A call that awaits permission has no process, so a command counts only if it has
/// as many processes as calls.
fn foreground_commands(
    session: &Session,
    follower: &ClaudeSession,
    pick: impl Fn(Option<&TaskId>) -> bool,
    processes: &Processes,
) -> Vec<Lookalikes> {
    let calls: Vec<_> = follower
        .conversations
        .transcripts
        .values()
        .flat_map(|transcript| transcript.decoder.foreground_commands())
        .collect();
    let picked: BTreeSet<_> = calls
        .iter()
        .filter(|(runner, _)| pick(*runner))
        .map(|(_, call)| *call)
        .collect();
    let Reach::Local(agent) = session.identity().reach else {
        return Vec::new();
    };
    let rows: BTreeSet<_> = session.tasks().filter_map(leader_of).collect();
    let tools: Vec<_> = tools_of(agent, processes)
        .into_iter()
        .filter(|tool| !rows.contains(&tool.process))
        .collect();
    let of_command = |command: &str| {
        let running = tools.iter().filter(|tool| {
            tool.wrapped_command().map_or_else(
                || tool.has_replaced_the_shell_of(command),
                |wrapped| wrapped == command,
            )
        });
        let leaders: Vec<_> = running.map(|tool| tool.process).collect();
        let its_calls = || calls.iter().filter(|(_, called)| *called == command);
        let count = its_calls().filter(|(runner, _)| pick(*runner)).count();
        (leaders.len() == its_calls().count()).then_some(Lookalikes { leaders, count })
    };
    picked.into_iter().filter_map(of_command).collect()
}

/// The tasks that cannot be told from `task`, which is one of them.
fn twins_of<'a>(session: &'a Session, task: &'a Task) -> impl Iterator<Item = &'a Task> {
    session.tasks().filter(|other| {
        matches!(other.leader, Leader::Unclear(_)) && other.facts.command == task.facts.command
    })
}

/// Whatever carries the leaders' tag and writes the tasks' output files is part of the work.
fn add_output_files(tasks: &[&Task], proposal: &mut Proposal, table: &dyn ProcessTable) {
    let resolved = |path: &String| {
        std::fs::canonicalize(path).map_or(path.clone(), |real| real.to_string_lossy().into_owned())
    };
    let mut outputs: Vec<_> = tasks
        .iter()
        .filter_map(|task| task.facts.output.as_ref())
        .map(resolved)
        .collect();
    for details in proposal
        .leaders
        .iter()
        .filter_map(|leader| table.details(*leader, &[AGENT_PID_TAG]).ok()?)
    {
        outputs.extend(details.writes);
        proposal.writers_tags = details.tags;
    }
    let is_a_tasks = |id: &str| tasks.iter().any(|task| task.facts.id.as_str() == id);
    outputs.retain(|path| layout::task_of_output(path).is_some_and(is_a_tasks));
    proposal.output_files = outputs;
}
