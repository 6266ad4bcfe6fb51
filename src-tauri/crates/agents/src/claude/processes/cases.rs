//! Describes a session's tasks and its agent's children to the host's matcher.

use std::collections::BTreeSet;
use std::time::Duration;

use trueidle_lifecycle::{Process, Session, Task, TaskFacts, TaskId, TaskKind};
use trueidle_system::family::ancestry;
use trueidle_system::{Entry, System};

use crate::claude::processes::child::{AGENT_PID_TAG, Child, HOOK_TAG, inspect_all};
use crate::claude::sessions::agent_process::AgentProcess;
use crate::host::matching::{Case, Claim, Shell, Span, Suspect, Trust};
use crate::processes::{Processes, lacks_a_leader, leader_of};

/// How far a process's start may seem to lie outside the times of the rows of its call.
const ROW_TIME_ERROR: Duration = Duration::from_millis(1500);

pub fn children_of<'a>(parents: &[u32], processes: &Processes<'a>) -> Vec<&'a Entry> {
    processes
        .entries
        .iter()
        .filter(|entry| parents.contains(&entry.parent))
        .collect()
}

pub fn case_of(
    session: &Session,
    agent: &AgentProcess,
    parents: &[u32],
    processes: &Processes,
) -> Case {
    let (open, taken) = open_tasks(session);
    let (mut children, unreadable) = match &agent.orphans {
        Some(orphans) => (leaders_among(orphans, session, processes), Vec::new()),
        None => {
            let untaken = children_of(parents, processes)
                .into_iter()
                .filter(|entry| !taken.contains(&entry.id));
            inspect_all(processes.table, untaken)
        }
    };
    children.retain(|child| !taken.contains(&child.process));
    for output in open.iter().filter_map(|task| task.facts.output.as_ref()) {
        // Only a system that shows no open files names holders. If it fails to, each child is left
        // with a blind spot.
        let Ok(holders) = processes.table.holders(output.as_ref()) else {
            continue;
        };
        for child in children
            .iter_mut()
            .filter(|child| holders.contains(&child.process))
        {
            child.writes.push(output.clone());
        }
    }
    let claim = |task: &&Task| {
        let is_older = task
            .facts
            .launch
            .is_some_and(|launch| launch.answered_at < agent.entry.started_at);
        // A shell from before this process can only be proved by its output file.
        if is_older && agent.heir_of.is_none() {
            claim_of(&TaskFacts {
                command: None,
                ..task.facts.clone()
            })
        } else {
            claim_of(&task.facts)
        }
    };
    let system = processes.table.system();
    let facts: Vec<_> = open.iter().map(|task| &task.facts).collect();
    let mut suspects = suspects_among(&children, &facts, system);
    for child in &unreadable {
        suspects.push(Suspect {
            blind_spot: Some("Its process may belong to another user."),
            ..suspect_of(child, system)
        });
    }
    Case {
        claims: open.iter().map(claim).collect(),
        suspects,
    }
}

/// The tasks to match, and the leaders of the others.
fn open_tasks(session: &Session) -> (Vec<&Task>, BTreeSet<Process>) {
    let unmatched: BTreeSet<_> = session
        .tasks()
        .filter(|task| lacks_a_leader(task))
        .map(|task| &task.facts.command)
        .collect();
    // A monitor may have been matched to its twin's process before the twin was known.
    let is_doubtful = |task: &Task| {
        task.facts.kind == TaskKind::Monitor && unmatched.contains(&task.facts.command)
    };
    // A row that has only its process gives way to the task that a record binds to it.
    let is_only_a_process = |task: &&Task| {
        leader_of(task).is_some_and(|leader| task.facts.id == TaskId::of_process(leader))
    };
    let recorded = session.tasks().filter(|task| !is_only_a_process(task));
    let (open, settled): (Vec<_>, Vec<_>) =
        recorded.partition(|task| lacks_a_leader(task) || is_doubtful(task));
    (open, settled.into_iter().filter_map(leader_of).collect())
}

/// The orphans of a killed agent that may lead its tasks.
fn leaders_among(orphans: &[Entry], session: &Session, processes: &Processes) -> Vec<Child> {
    // What an orphan has started is no rival for its task.
    let is_orphan = |pid: &u32| orphans.iter().any(|orphan| orphan.id.pid == *pid);
    let is_topmost = |orphan: &&Entry| {
        !ancestry(orphan.id.pid, processes.entries)
            .iter()
            .skip(1)
            .any(is_orphan)
    };
    let (mut leaders, _) = inspect_all(processes.table, orphans.iter().filter(is_topmost));
    // With no parent to prove it, a process that only holds a task's output may be a daemon.
    leaders.retain(|child| {
        let mut commands = child
            .outputs()
            .filter_map(|id| session.task(&id.into())?.facts.command.as_ref());
        child.leads_session
            && (child.wrapped_command().is_some()
                || commands.any(|command| child.has_replaced_the_shell_of(command)))
    });
    leaders
}

/// The agent's wrapper keeps the shell, unless the command itself replaces it.
fn claim_of(facts: &TaskFacts) -> Claim {
    let has_exec = |command: &String| {
        command
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "exec")
    };
    let shell = if facts.command.as_ref().is_some_and(has_exec) {
        Shell::MayExec
    } else if facts.kind == TaskKind::Shell {
        Shell::HoldsOutput
    } else {
        Shell::Stays
    };
    let claim = Claim::of(facts);
    Claim {
        shell,
        span: claim.span.map(|span| Span {
            error: ROW_TIME_ERROR,
            ..span
        }),
        ..claim
    }
}

/// A background shell reads nothing and writes its output file. So a child that does neither is a
/// server or a hook, and casts no doubt on one, unless the shell's command redirects its input.
fn suspects_among(children: &[Child], tasks: &[&TaskFacts], system: System) -> Vec<Suspect> {
    let is_a_plain_shell = |task: &&TaskFacts| {
        task.kind == TaskKind::Shell
            && task
                .command
                .as_ref()
                .is_some_and(|command| !command.contains('<'))
    };
    let can_rule_out_servers = system.shows_open_files() && tasks.iter().all(is_a_plain_shell);
    let is_a_server = |child: &Child| {
        !child.reads_nothing
            && child.outputs().next().is_none()
            && child.wrapped_command().is_none()
    };
    children
        .iter()
        .filter(|child| !(can_rule_out_servers && is_a_server(child)))
        .map(|child| suspect_of(child, system))
        .collect()
}

fn suspect_of(child: &Child, system: System) -> Suspect {
    let command = child.wrapped_command();
    let outputs: Vec<_> = child.outputs().map(TaskId::from).collect();
    let trust = if command.is_some() {
        Trust::ByTime
    } else if !child.reads_nothing || child.tag(HOOK_TAG).is_some() {
        Trust::Never
    } else if child.tag(AGENT_PID_TAG).is_some() {
        Trust::ByTime
    } else {
        // A program of macOS's own shows no tag.
        Trust::ByWords
    };
    let may_hide_its_output = !system.shows_open_files() && outputs.is_empty() && command.is_none();
    Suspect {
        process: child.process,
        started_at: child.started_at,
        command,
        // The spans of calls overlap so widely here that a likeness of words must not decide
        // between them.
        arguments: if trust == Trust::ByWords {
            child.arguments.clone()
        } else {
            Vec::new()
        },
        outputs,
        leads_session: child.leads_session,
        trust,
        blind_spot: may_hide_its_output
            .then_some("The system does not say which process has its output file."),
    }
}

#[cfg(test)]
mod tests;
