//! Processes that have lost their parent: the tasks of an agent that was killed, and whatever
//! outlived its task. Only the tags in their environment tie them to a session.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use trueidle_agents::claude::leaders::{AGENT_PID_TAG, SESSION_TAG};
use trueidle_lifecycle::{Event, Leader, Process, Reach, Session, SessionKey, TaskFacts, TaskKind, Time};
use trueidle_system::family::ancestry;
use trueidle_system::{Entry, ProcessTable};

use super::follower::Follower;
use super::{Observer, observed};
use crate::process_of;

/// A search reads the whole process table, and each turn of each session calls for one.
const BETWEEN_SEARCHES: Duration = Duration::from_secs(1);

/// The strays that name each agent's pid, oldest first.
pub(super) type Strays = BTreeMap<u32, Vec<Entry>>;

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn may_search_for_strays(&self, now: Time) -> bool {
        !(self.strays_sought_at..self.strays_sought_at + BETWEEN_SEARCHES).contains(&now)
    }

    pub(super) fn next_search_for_strays(&self) -> Option<Time> {
        self.followers
            .values()
            .any(|follower| follower.may_have_leftovers)
            .then(|| self.strays_sought_at + BETWEEN_SEARCHES)
    }

    pub(super) fn find_strays(&self, table: &[Entry]) -> Strays {
        let agents: BTreeSet<_> =
            self.followers.values().map(|follower| follower.entry.pid).chain(self.agent_pids()).collect();
        let dead = self.dead_entries.iter().filter_map(|dead| dead.entry.process_start);
        let eldest =
            self.followers.values().filter_map(|follower| follower.entry.process_start).chain(dead).min();
        let sessions: BTreeMap<_, _> = table.iter().map(|entry| (entry.id.pid, entry.session)).collect();
        // What an agent or TrueIdle runs inside, such as a tmux server, is nobody's leftover.
        let hosts: BTreeSet<_> =
            agents.iter().copied().chain([std::process::id()]).flat_map(|pid| ancestry(pid, table)).collect();
        let mut strays = Strays::new();
        for entry in
            table.iter().filter(|entry| Some(entry.id.start) >= eldest && !hosts.contains(&entry.id.pid))
        {
            if sessions.get(&entry.parent) == Some(&entry.session) || agents.contains(&entry.parent) {
                continue;
            }
            let tags = self.table.tags(entry.id, &[AGENT_PID_TAG]).unwrap_or_default();
            let agent =
                tags.iter().find(|(name, _)| name == AGENT_PID_TAG).and_then(|(_, pid)| pid.parse().ok());
            if let Some(agent) = agent {
                strays.entry(agent).or_default().push(entry.clone());
            }
        }
        strays.values_mut().for_each(|entries| entries.sort_by_key(|entry| (entry.id.start, entry.id.pid)));
        strays
    }

    /// A pid can be reused, so a stray must have started in this agent's time.
    pub(super) fn strays_of<'a>(
        &self,
        agent: Process,
        strays: &'a Strays,
        table: &[Entry],
    ) -> Vec<&'a Entry> {
        let successor = table.iter().find(|entry| entry.id.pid == agent.pid && entry.id.start != agent.start);
        let lifetime = agent.start..successor.map_or(u64::MAX, |successor| successor.id.start);
        strays
            .get(&agent.pid)
            .into_iter()
            .flatten()
            .filter(|stray| lifetime.contains(&stray.id.start))
            .collect()
    }

    /// An agent that was killed before we started is listed if any of its processes is left.
    pub(super) fn adopt_dead_entries(
        &mut self,
        strays: &Strays,
        table: &[Entry],
        now: Time,
    ) -> Vec<SessionKey> {
        let mut adopted = Vec::new();
        for follower in std::mem::take(&mut self.dead_entries) {
            let Reach::Local(agent) = follower.reach else { continue };
            let (key, entry) = (SessionKey::from(agent), follower.entry.clone());
            if !self.followers.contains_key(&key) && !self.strays_of(agent, strays, table).is_empty() {
                self.catching_up.insert(key.clone());
                self.followers.insert(key.clone(), follower);
                self.with_follower(&key, now, |follower: &mut Follower, sink| {
                    follower.entry_changed(entry, sink)
                });
                self.read_journal(&key, now);
                adopted.push(key);
            }
        }
        adopted
    }

    /// Lists, once for each process session, the strays that are no part of a live task.
    pub(super) fn list_leftovers(&mut self, key: &SessionKey, strays: &Strays, table: &[Entry], now: Time) {
        let (Some(session), Some(follower)) = (self.lifecycle.session(key), self.followers.get(key)) else {
            return;
        };
        let Reach::Local(agent) = follower.reach else { return };
        if !strays.contains_key(&agent.pid) {
            return;
        }
        let leaders =
            self.lifecycle.sessions().flat_map(Session::tasks).filter_map(|task| match task.leader {
                Leader::Found(leader) => Some(leader.pid),
                _ => None,
            });
        let by_pid = |pid| table.iter().find(|entry| entry.id.pid == pid);
        let mut taken: BTreeSet<_> = leaders.filter_map(by_pid).map(|leader| leader.session).collect();
        // The agent's own session, and those of its foreground commands and helpers.
        let is_agents =
            |entry: &&Entry| !session.has_exited() && [entry.id.pid, entry.parent].contains(&agent.pid);
        taken.extend(table.iter().filter(is_agents).map(|entry| entry.session));
        let (mut found, daemons) = (Vec::new(), self.daemons());
        for stray in self.strays_of(agent, strays, table) {
            let lineage = ancestry(stray.id.pid, table);
            // A daemon that a task launched hands the task's tags on to other people's work.
            if lineage.iter().any(|pid| daemons.contains(pid)) {
                continue;
            }
            let is_taken = lineage
                .iter()
                .filter_map(|pid| by_pid(*pid))
                .any(|entry| taken.contains(&entry.session) && entry.id.start > agent.start);
            let Some(child) =
                self.inspect(stray).ok().flatten().filter(|_| !is_taken && !lineage.contains(&agent.pid))
            else {
                continue;
            };
            let is_ours = child.tag(SESSION_TAG).is_some_and(|id| follower.has_transcript_of(id));
            if is_ours && !child.outputs().any(|id| session.tasks().any(|task| task.facts.id.as_str() == id))
            {
                taken.insert(stray.session);
                let arguments = || shlex::try_join(child.arguments.iter().map(String::as_str)).ok();
                found.push(Event::LeftoverFound {
                    facts: leftover(stray, child.wrapped_command().or_else(arguments)),
                    process: process_of(stray.id),
                });
            }
        }
        found.into_iter().for_each(|event| self.lifecycle.apply(key, observed(event, now), now));
    }
}

pub(super) fn leftover(stray: &Entry, command: Option<String>) -> TaskFacts {
    TaskFacts {
        description: Some(stray.name.clone()),
        command,
        // Whole seconds, so that every engine gives the same time.
        started_at: Some(Time::from_millis(Time::from(stray.started_at).as_millis() / 1000 * 1000)),
        ..TaskFacts::new(format!("left{:x}-{:x}", stray.id.start, stray.id.pid), TaskKind::Other)
    }
}
