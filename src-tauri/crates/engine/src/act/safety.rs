//! The rules that no adapter's plan can get around.

use std::collections::{BTreeMap, BTreeSet};

use trueidle_agents::plan::{Plan, Target};
use trueidle_agents::processes::Processes;
use trueidle_lifecycle::{Process, Reach, Task, TaskRef};
use trueidle_system::Entry;
use trueidle_system::family::{Family, ancestry};

use crate::error::ActionError;
use crate::observe::{Sessions, protection_of};

/// The processes as they are at the moment of the click.
pub(crate) struct Planner<'a> {
    pub sessions: &'a Sessions,
    entries: Vec<Entry>,
    servers: BTreeMap<u32, &'static str>,
    agents: BTreeSet<u32>,
    /// TrueIdle and what it runs inside.
    around_us: Vec<u32>,
}

/// The processes that a Stop of this task would end.
pub fn family_of(sessions: &Sessions, target: &TaskRef) -> Result<Family, ActionError> {
    let (session, task) = sessions.task(target)?;
    let planner = Planner::new(sessions)?;
    Ok(planner.safe_plan(Target::Task(session, task))?.family)
}

impl<'a> Planner<'a> {
    pub fn new(sessions: &'a Sessions) -> Result<Self, ActionError> {
        let servers = sessions.servers();
        let agents = sessions
            .state
            .live_agent_pids()
            .into_iter()
            .chain(servers.keys().copied())
            .collect();
        let entries = sessions.table.list()?;
        Ok(Self {
            sessions,
            around_us: ancestry(std::process::id(), &entries),
            entries,
            agents,
            servers,
        })
    }

    pub fn is_alive(&self, process: Process) -> bool {
        self.entries.iter().any(|entry| entry.id == process)
    }

    /// A task that is led by a protected process cannot be stopped at all.
    pub(super) fn refuse_protected(
        &self,
        task: &Task,
        leaders: &[Process],
    ) -> Result<(), ActionError> {
        if leaders
            .iter()
            .any(|leader| self.around_us.contains(&leader.pid))
        {
            return Err(ActionError::Refused(
                "TrueIdle itself runs inside this task.".into(),
            ));
        }
        for leftover in leaders.iter().filter(|_| task.is_leftover()) {
            if let Some(reason) = protection_of(
                *leftover,
                &*self.sessions.table,
                &self.entries,
                &self.agents,
            ) {
                return Err(ActionError::Refused(reason.into()));
            }
        }
        leaders
            .iter()
            .find_map(|leader| self.servers.get(&leader.pid))
            .map_or(Ok(()), |agent| {
                let reason = format!("It is a {agent} server, which holds other sessions' work.");
                Err(ActionError::Refused(reason))
            })
    }

    /// The adapter's plan, less TrueIdle, the agent, what they run inside, and every server and
    /// daemon. Its family is gathered at once, before any signal can cut the links between the
    /// members.
    pub fn safe_plan(&self, target: Target) -> Result<Plan, ActionError> {
        let Self {
            sessions,
            entries,
            agents,
            ..
        } = self;
        let session = target.session();
        let adapter = sessions
            .adapter_of(session)
            .ok_or_else(|| ActionError::Refused("Its agent is not known.".into()))?;
        let processes = Processes {
            table: &*sessions.table,
            entries,
            agents,
            commands: &adapter.spec().commands,
        };
        let plan = adapter.plan(target, &processes)?;
        let family = self.safe_family(plan.family, target)?;
        Ok(Plan {
            family,
            ends_agent: plan.ends_agent && !session.identity().shared,
            ..plan
        })
    }

    pub(super) fn safe_family(
        &self,
        mut family: Family,
        target: Target,
    ) -> Result<Family, ActionError> {
        let Self {
            sessions,
            entries,
            servers,
            around_us,
            ..
        } = self;
        let session = target.session();
        if sessions.table.system().has_process_sessions() {
            let proved = self.proved_for(target);
            family = family.sparing_daemons(|member| proved.contains(&member));
        }
        let proposed: BTreeSet<_> = family.members().collect();
        let outsiders = sessions
            .processes()
            .into_iter()
            .filter(|id| !proposed.contains(id));
        let agent = session.identity().pid.filter(|_| !session.has_exited());
        let mut family = family
            .apart_from(outsiders)
            .protecting(around_us.iter().copied())
            .protecting(agent.into_iter().flat_map(|agent| ancestry(agent, entries)))
            .protecting(servers.keys().copied());
        family.gather(&sessions.table.list()?, &*sessions.table);
        Ok(family)
    }

    /// The leader that each process descends from, or whose process session it is in.
    pub(super) fn leaders_above(
        &self,
        family: &Family,
        leaders: &BTreeSet<u32>,
    ) -> BTreeMap<Process, u32> {
        let by_pid: BTreeMap<_, _> = self
            .entries
            .iter()
            .map(|entry| (entry.id.pid, entry))
            .collect();
        let leader_above = |member: Process| {
            let lineage =
                std::iter::successors(by_pid.get(&member.pid), |entry| by_pid.get(&entry.parent));
            let mut kin = lineage
                .take(by_pid.len())
                .flat_map(|entry| [entry.id.pid, entry.session]);
            Some((member, kin.find(|pid| leaders.contains(pid))?))
        };
        family.members().filter_map(leader_above).collect()
    }

    /// What a plan may name: the leaders, what shares their process sessions, and the agent's own
    /// children.
    fn proved_for(&self, target: Target) -> BTreeSet<Process> {
        let mut proved: BTreeSet<_> = target.leaders().into_iter().collect();
        let leaders = self
            .entries
            .iter()
            .filter(|entry| proved.contains(&entry.id));
        let process_sessions: BTreeSet<_> = leaders.map(|leader| leader.session).collect();
        let agent = match target.session().identity().reach {
            Reach::Local(agent) if self.is_alive(agent) => Some(agent.pid),
            _ => None,
        };
        let is_near = |entry: &&Entry| {
            process_sessions.contains(&entry.session) || Some(entry.parent) == agent
        };
        proved.extend(self.entries.iter().filter(is_near).map(|entry| entry.id));
        proved
    }
}
