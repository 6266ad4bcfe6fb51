//! Which processes a Stop or a Reset should end.

use std::collections::BTreeSet;

use trueidle_lifecycle::{Leader, Process, Reach, Session, Task};
use trueidle_system::Entry;
use trueidle_system::family::Family;

use super::probe::inspect_all;
use super::supervisor::StopJob;
use crate::claude::layout;
use crate::claude::leaders::{AGENT_PID_TAG, Child};
use crate::plan::{Plan, Target};
use crate::processes::{Processes, leader_of, process_of, system_id};

/// `job` is the supervisor's name for the session, if it has one.
pub(super) fn plan(target: Target, job: Option<&str>, processes: &Processes) -> Plan {
    let mut leaders = match target {
        // Foreground commands, and tasks that Stop could not tell apart, go too. The agent's helpers stay.
        Target::Reset { agent: Some(agent), .. } => tools_of(agent, processes).map(|it| it.process).collect(),
        Target::Twins(session, task) => leaders_of_twins(session, task, processes).unwrap_or_default(),
        Target::Task(..) | Target::Tasks(..) | Target::Reset { .. } => Vec::new(),
    };
    leaders.extend(target.leaders());
    let stop_job = match (target, job) {
        (Target::Reset { agent: Some(agent), .. }, Some(job)) => StopJob::of(job, agent, processes.table),
        _ => None,
    };
    Plan {
        ask: stop_job.map(|request| Box::new(request) as _),
        family: family(&target.tasks(), leaders, processes),
        ends_agent: true,
    }
}

fn tools_of(agent: Process, processes: &Processes) -> impl Iterator<Item = Child> {
    let is_alive = processes.entries.iter().any(|entry| entry.id == system_id(agent));
    let children = processes.entries.iter().filter(|entry| is_alive && entry.parent == agent.pid);
    inspect_all(processes.table, children).0.into_iter().filter(Child::is_tool)
}

/// `None` if more processes run their command than there are twins.
fn leaders_of_twins(session: &Session, task: &Task, processes: &Processes) -> Option<Vec<Process>> {
    let (Reach::Local(agent), command) = (session.identity().reach, task.facts.command.as_ref()?) else {
        return None;
    };
    let is_twin =
        |it: &&Task| matches!(it.leader, Leader::Unclear(_)) && it.facts.command.as_ref() == Some(command);
    // Shells and foreground commands are known by their output files.
    let runs_it = |child: &Child| {
        child.outputs().next().is_none()
            && child.wrapped_command().as_ref() == Some(command)
            && session.tasks().all(|other| other.leader != Leader::Found(child.process))
    };
    let runners: Vec<_> = tools_of(agent, processes).filter(runs_it).map(|child| child.process).collect();
    let twins = session.tasks().filter(is_twin).count();
    (twins > 1 && runners.len() <= twins).then_some(runners)
}

/// The leaders, and whatever carries their tags and writes the tasks' output files.
fn family(tasks: &[&Task], leaders: Vec<Process>, Processes { table, entries, .. }: &Processes) -> Family {
    let ids: BTreeSet<_> = tasks.iter().map(|task| task.facts.id.as_str()).collect();
    let is_task_output = |path: &String| layout::task_of_output(path).is_some_and(|id| ids.contains(id));
    let named = tasks.iter().filter_map(|task| std::fs::canonicalize(task.facts.output.as_ref()?).ok());
    let mut outputs: Vec<_> = named.map(|path| path.to_string_lossy().into_owned()).collect();
    let mut tags = Vec::new();
    for details in leaders.iter().filter_map(|it| table.details(system_id(*it), &[AGENT_PID_TAG]).ok()?) {
        outputs.extend(details.writes);
        tags = details.tags;
    }
    // A leftover stands for what remains of its process session, whose leader has gone.
    let leftovers: Vec<_> =
        tasks.iter().filter(|task| task.leftover).filter_map(|task| leader_of(task)).collect();
    let is_leftover = |entry: &&Entry| leftovers.contains(&process_of(entry.id));
    let sessions: Vec<_> = entries.iter().filter(is_leftover).map(|entry| entry.session).collect();
    let has_tags = |entry: &Entry| {
        table.tags(entry.id, &[AGENT_PID_TAG]).is_ok_and(|own| !own.is_empty() && own == tags)
    };
    let remains = entries.iter().filter(|entry| sessions.contains(&entry.session) && has_tags(entry));
    let family = Family::of(leaders.into_iter().map(system_id).chain(remains.map(|entry| entry.id)));
    family.writing(outputs.into_iter().filter(is_task_output)).tagged(tags)
}
