//! Asks the process table which process leads each shell and monitor.

use std::io;

use trueidle_agents::claude::leaders::{self, Child};
use trueidle_lifecycle::{Event, Leader, Probe, Reach, Session, SessionKey, Task, TaskFacts, TaskKind, Time};
use trueidle_system::{Details, Entry, ProcessTable};

use super::follower::Follower;
use super::strays::Strays;
use super::{Observer, observed};
use crate::process_of;

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn probe(&mut self, now: Time) {
        let (mut due, may_search) = (Vec::new(), self.may_search_for_strays(now));
        for (key, follower) in &mut self.followers {
            let is_urgent = self.catching_up.contains(key)
                || self.lifecycle.session(key).is_some_and(Session::has_exited);
            let leftovers = (may_search || is_urgent) && std::mem::take(&mut follower.may_have_leftovers);
            let asked = std::mem::take(&mut follower.needs_probe);
            let Some(session) =
                self.lifecycle.session(key).filter(|_| matches!(follower.reach, Reach::Local(_)))
            else {
                continue;
            };
            if asked {
                follower.suspects.clear();
            }
            let binds = asked
                && !session.has_exited()
                && (session.tasks().any(is_unbound) || self.catching_up.contains(key));
            if binds || leftovers {
                due.push((key.clone(), binds, leftovers));
            }
        }
        if due.is_empty() && self.dead_entries.is_empty() {
            return;
        }
        let table = match self.table.list() {
            Ok(table) => table,
            Err(error) => return due.iter().for_each(|(key, ..)| self.probe_failed(key, &error, now)),
        };
        let wants_strays = !self.dead_entries.is_empty() || due.iter().any(|(.., leftovers)| *leftovers);
        if wants_strays {
            self.strays_sought_at = now;
        }
        let strays = if wants_strays { self.find_strays(&table) } else { Strays::new() };
        for (key, ..) in due.iter().filter(|(_, binds, _)| *binds) {
            self.probe_session(key, &table, &strays, now);
        }
        for key in self.adopt_dead_entries(&strays, &table, now) {
            self.probe_session(&key, &table, &strays, now);
            self.lifecycle.apply(&key, observed(Event::Exited, now), now);
            due.push((key, false, true));
        }
        for (key, ..) in due.iter().filter(|(.., leftovers)| *leftovers) {
            self.list_leftovers(key, &strays, &table, now);
        }
    }

    /// A probe that fails means unknown, not gone.
    fn probe_failed(&mut self, key: &SessionKey, error: &io::Error, now: Time) {
        let tasks =
            self.lifecycle.session(key).into_iter().flat_map(Session::tasks).filter(|task| is_unbound(task));
        for task in tasks.map(|task| task.facts.id.clone()).collect::<Vec<_>>() {
            let found = Probe::Unclear(format!("The process table cannot be read: {error}."));
            self.lifecycle.apply(key, observed(Event::LeaderProbed { task, found }, now), now);
        }
    }

    fn probe_session(&mut self, key: &SessionKey, table: &[Entry], strays: &Strays, now: Time) {
        let Some(follower) = self.followers.get(key) else { return };
        let agents = [Some(follower.entry.pid), follower.heir_of];
        let Reach::Local(agent) = follower.reach else { return };
        let (orphans, _) = self.inspect_all(self.strays_of(agent, strays, table).into_iter());
        let (mut children, unreadable) = match follower.is_dead {
            true => (orphans.iter().filter(|orphan| orphan.leads_session).cloned().collect(), Vec::new()),
            false => self.inspect_all(table.iter().filter(|entry| agents.contains(&Some(entry.parent)))),
        };
        // An MCP server inherits the tags of whatever started the agent.
        let is_ours =
            |child: &&Child| child.tag(leaders::AGENT_PID_TAG).is_none_or(|pid| pid == agent.pid.to_string());
        self.read_conversations_named_by(key, children.iter().chain(&orphans).filter(is_ours), now);

        let (Some(session), Some(follower)) = (self.lifecycle.session(key), self.followers.get_mut(key))
        else {
            return;
        };
        // A monitor may have been matched to its twin's process before the twin was known.
        let is_doubtful = |task: &Task| {
            task.facts.kind == TaskKind::Monitor
                && session.tasks().any(|other| is_unbound(other) && other.facts.command == task.facts.command)
        };
        let (open, settled): (Vec<_>, Vec<_>) =
            session.tasks().partition(|task| is_unbound(task) || is_doubtful(task));
        children.retain(|child| settled.iter().all(|task| task.leader != Leader::Found(child.process)));
        for output in open.iter().filter_map(|task| task.facts.output.as_ref()) {
            let holders: Vec<_> = self.table.holders(output.as_ref()).into_iter().map(process_of).collect();
            let holding = children.iter_mut().filter(|child| holders.contains(&child.process));
            holding.for_each(|child| child.writes.push(output.clone()));
        }
        let (ended, open): (Vec<_>, Vec<_>) = open.into_iter().partition(|task| task.has_end_notice());
        // A shell from before this process can only be proved by its output file.
        let facts = open.iter().map(|task| match task.facts.launch {
            Some(launch) if launch.answered_at < follower.entry.started_at && follower.heir_of.is_none() => {
                TaskFacts { command: None, ..task.facts.clone() }
            }
            _ => task.facts.clone(),
        });
        let facts: Vec<_> = facts.collect();
        let mut answers = leaders::bind(&facts.iter().collect::<Vec<_>>(), &children);
        for (task, found) in &mut answers {
            let launch = facts.iter().find(|facts| facts.id == *task).and_then(|facts| facts.launch);
            if *found == Probe::Absent && unreadable.iter().any(|child| child.started_with(launch)) {
                *found = Probe::Unclear("Its process may belong to another user.".into());
            }
        }
        answers.extend(ended.iter().map(|task| (task.facts.id.clone(), Probe::Absent)));
        if answers.iter().any(|(_, found)| matches!(found, Probe::Unclear(_))) {
            follower.suspects = children.iter().chain(&unreadable).map(|child| child.process).collect();
        }
        for (task, found) in answers {
            self.lifecycle.apply(key, observed(Event::LeaderProbed { task, found }, now), now);
        }
    }

    /// `None` if it has gone.
    pub(super) fn inspect(&self, entry: &Entry) -> io::Result<Option<Child>> {
        Ok(self.table.details(entry.id, &leaders::TAGS)?.map(|details| child(entry, details)))
    }

    /// Those that we could inspect, and those that we could not.
    pub(crate) fn inspect_all<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> (Vec<Child>, Vec<Child>) {
        let (mut children, mut unreadable) = (Vec::new(), Vec::new());
        for entry in entries {
            match self.inspect(entry) {
                Ok(found) => children.extend(found),
                Err(_) => unreadable.push(child(entry, Details::default())),
            }
        }
        (children, unreadable)
    }

    /// A process from before a `/clear` carries the id of the conversation that started it.
    fn read_conversations_named_by<'a>(
        &mut self,
        key: &SessionKey,
        processes: impl Iterator<Item = &'a Child>,
        now: Time,
    ) {
        self.with_follower(key, now, |follower: &mut Follower, sink| {
            let ids = processes.filter_map(Child::conversation);
            if ids.filter(|id| follower.add_earlier_conversation((*id).into())).count() > 0 {
                follower.read_everything(sink);
            }
        });
    }
}

fn child(entry: &Entry, details: Details) -> Child {
    Child {
        process: process_of(entry.id),
        started_at: entry.started_at.into(),
        leads_session: entry.session == entry.id.pid,
        arguments: details.arguments,
        writes: details.writes,
        reads_nothing: details.reads_nothing,
        tags: details.tags,
    }
}

fn is_unbound(task: &Task) -> bool {
    task.facts.kind.has_process() && matches!(task.leader, Leader::Unprobed | Leader::Unclear(_))
}
