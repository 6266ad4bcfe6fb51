//! Which processes a Stop or a Reset may signal.

use std::io;

use trueidle_agents::claude::{layout, leaders};
use trueidle_lifecycle::{Agent, Leader, Process, Session, Task};
use trueidle_system::family::{Family, ancestry};
use trueidle_system::{Entry, ProcessTable};

use crate::{Observer, process_of, system_id};

impl Observer {
    /// Collects the members at once, before any signal can cut the links between them.
    pub(crate) fn family_of(
        &self,
        session: &Session,
        tasks: &[&Task],
        mut roots: Vec<Process>,
        table: &[Entry],
    ) -> io::Result<Family> {
        roots.extend(tasks.iter().flat_map(|task| leaders_of(task)));
        let family = match session.identity().agent {
            Agent::ClaudeCode => self.claude_family(tasks, &mut roots, table),
            Agent::Codex => self.codex_family(&mut roots, table),
        };
        let outsiders =
            self.processes().into_iter().filter(|process| !roots.contains(process)).map(system_id);
        let agent = session.identity().pid.filter(|_| !session.has_exited());
        let mut family = family
            .apart_from(outsiders)
            .protecting(ancestry(std::process::id(), table))
            .protecting(agent.into_iter().flat_map(|agent| ancestry(agent, table)))
            .protecting(self.daemons());
        family.gather(&self.table)?;
        Ok(family)
    }

    /// A process that has detached itself still carries its command's tags. So does whatever another
    /// agent runs in, or has started, if the command launched it; those are reached only as descendants.
    fn codex_family(&self, roots: &mut Vec<Process>, table: &[Entry]) -> Family {
        let is_root = |entry: &&Entry| roots.contains(&process_of(entry.id));
        let commands: Vec<_> =
            table.iter().filter(is_root).filter_map(|root| self.codex_tags(root)).collect();
        let agents = self.agent_pids();
        let hosts: Vec<_> = agents.iter().flat_map(|agent| ancestry(*agent, table)).collect();
        let has_detached = |entry: &&Entry| {
            self.codex_tags(entry).is_some_and(|tags| commands.contains(&tags))
                && !hosts.contains(&entry.id.pid)
                && ancestry(entry.id.pid, table).iter().all(|pid| !agents.contains(pid))
        };
        roots.extend(table.iter().filter(has_detached).map(|entry| process_of(entry.id)));
        Family::of(roots.iter().copied().map(system_id))
    }

    fn claude_family(&self, tasks: &[&Task], roots: &mut Vec<Process>, table: &[Entry]) -> Family {
        let is_task_output = |path: &String| {
            layout::task_of_output(path)
                .is_some_and(|id| tasks.iter().any(|task| task.facts.id.as_str() == id))
        };
        let named = tasks.iter().filter_map(|task| std::fs::canonicalize(task.facts.output.as_ref()?).ok());
        let mut outputs: Vec<_> = named.map(|path| path.to_string_lossy().into_owned()).collect();
        let mut tags = Vec::new();
        for details in roots
            .iter()
            .filter_map(|root| self.table.details(system_id(*root), &[leaders::AGENT_PID_TAG]).ok()?)
        {
            outputs.extend(details.writes);
            tags = details.tags;
        }
        // A leftover stands for what remains of its process session, whose leader has gone.
        let is_leftover = |entry: &&Entry| {
            tasks.iter().any(|task| task.leftover && task.leader == Leader::Found(process_of(entry.id)))
        };
        let sessions: Vec<_> = table.iter().filter(is_leftover).map(|entry| entry.session).collect();
        let has_tags = |entry: &Entry| {
            self.table
                .tags(entry.id, &[leaders::AGENT_PID_TAG])
                .is_ok_and(|own| !own.is_empty() && own == tags)
        };
        roots.extend(
            table
                .iter()
                .filter(|entry| sessions.contains(&entry.session) && has_tags(entry))
                .map(|entry| process_of(entry.id)),
        );
        Family::of(roots.iter().copied().map(system_id))
            .writing(outputs.into_iter().filter(is_task_output))
            .tagged(tags)
    }
}

pub(super) fn leaders_of(task: &Task) -> impl Iterator<Item = Process> {
    let leader = match task.leader {
        Leader::Found(leader) => Some(leader),
        _ => None,
    };
    leader.into_iter().chain(task.survivors.iter().copied())
}
