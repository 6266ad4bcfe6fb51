//! Which processes a Stop or a Reset should end.

use trueidle_lifecycle::{Leader, Process, Task};
use trueidle_system::Entry;
use trueidle_system::family::Family;

use super::probe::inspect_all;
use crate::claude::layout;
use crate::claude::leaders::AGENT_PID_TAG;
use crate::plan::{Plan, Target};
use crate::processes::{Processes, process_of, system_id};

pub(super) fn plan(target: Target, processes: &Processes) -> Plan {
    let mut leaders = Vec::new();
    // Foreground commands, and tasks that Stop could not tell apart, go too. The agent's helpers stay.
    if let Target::Reset { agent: Some(agent), .. } = target {
        let children = processes.entries.iter().filter(|entry| entry.parent == agent.pid);
        let (children, _) = inspect_all(processes.table, children);
        leaders.extend(children.iter().filter(|child| child.is_tool()).map(|child| child.process));
    }
    leaders.extend(target.leaders());
    Plan { ask: None, family: family(&target.tasks(), leaders, processes), ends_agent: true }
}

/// The leaders, and whatever carries their tags and writes the tasks' output files.
fn family(tasks: &[&Task], leaders: Vec<Process>, Processes { table, entries, .. }: &Processes) -> Family {
    let is_task_output = |path: &String| {
        layout::task_of_output(path).is_some_and(|id| tasks.iter().any(|task| task.facts.id.as_str() == id))
    };
    let named = tasks.iter().filter_map(|task| std::fs::canonicalize(task.facts.output.as_ref()?).ok());
    let mut outputs: Vec<_> = named.map(|path| path.to_string_lossy().into_owned()).collect();
    let mut tags = Vec::new();
    for details in leaders.iter().filter_map(|it| table.details(system_id(*it), &[AGENT_PID_TAG]).ok()?) {
        outputs.extend(details.writes);
        tags = details.tags;
    }
    // A leftover stands for what remains of its process session, whose leader has gone.
    let is_leftover = |entry: &&Entry| {
        tasks.iter().any(|task| task.leftover && task.leader == Leader::Found(process_of(entry.id)))
    };
    let sessions: Vec<_> = entries.iter().filter(is_leftover).map(|entry| entry.session).collect();
    let has_tags = |entry: &Entry| {
        table.tags(entry.id, &[AGENT_PID_TAG]).is_ok_and(|own| !own.is_empty() && own == tags)
    };
    let remains = entries.iter().filter(|entry| sessions.contains(&entry.session) && has_tags(entry));
    let family = Family::of(leaders.into_iter().map(system_id).chain(remains.map(|entry| entry.id)));
    family.writing(outputs.into_iter().filter(is_task_output)).tagged(tags)
}
