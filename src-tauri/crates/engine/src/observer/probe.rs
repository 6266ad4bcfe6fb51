//! Asks the process table which process leads each shell and monitor.

use std::io;

use trueidle_agents::claude::leaders::{self, Child};
use trueidle_lifecycle::{Event, Leader, Probe, Reach, Session, SessionKey, Task, TaskFacts, TaskKind, Time};
use trueidle_system::{Entry, ProcessTable};

use super::follower::Follower;
use super::{Observer, observed};
use crate::process_of;

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn probe(&mut self, now: Time) {
        let mut due = Vec::new();
        for (key, follower) in &mut self.followers {
            let Some(session) =
                self.lifecycle.session(key).filter(|_| std::mem::take(&mut follower.needs_probe))
            else {
                continue;
            };
            follower.suspects.clear();
            let has_a_question = session.tasks().any(is_unbound) || self.catching_up.contains(key);
            if has_a_question && !session.has_exited() && matches!(follower.reach, Reach::Local(_)) {
                due.push(key.clone());
            }
        }
        if due.is_empty() {
            return;
        }
        let table = self.table.list();
        for key in due {
            match &table {
                Ok(table) => self.probe_session(&key, table, now),
                Err(error) => self.probe_failed(&key, error, now),
            }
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

    fn probe_session(&mut self, key: &SessionKey, table: &[Entry], now: Time) {
        let Some(follower) = self.followers.get(key) else { return };
        let agents = [Some(follower.entry.pid), follower.heir_of];
        let (mut children, unreadable) = self.children_of(table, |parent| agents.contains(&Some(parent)));
        self.read_conversations_named_by(key, &children, now);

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

    /// The children that we could inspect, and those that we could not.
    pub(crate) fn children_of(
        &self,
        table: &[Entry],
        is_parent: impl Fn(u32) -> bool,
    ) -> (Vec<Child>, Vec<Child>) {
        let (mut children, mut unreadable) = (Vec::new(), Vec::new());
        for entry in table.iter().filter(|entry| is_parent(entry.parent)) {
            let (list, details) = match self.table.details(entry.id, &leaders::TAGS) {
                Ok(Some(details)) => (&mut children, details),
                Ok(None) => continue,
                Err(_) => (&mut unreadable, Default::default()),
            };
            list.push(Child {
                process: process_of(entry.id),
                started_at: entry.started_at.into(),
                leads_session: entry.session == entry.id.pid,
                arguments: details.arguments,
                writes: details.writes,
                reads_nothing: details.reads_nothing,
                tags: details.tags,
            });
        }
        (children, unreadable)
    }

    /// A task from before a `/clear` carries the id of the conversation that started it.
    fn read_conversations_named_by(&mut self, key: &SessionKey, children: &[Child], now: Time) {
        self.with_follower(key, now, |follower: &mut Follower, sink| {
            let ids = children.iter().filter(|child| child.leads_session).filter_map(Child::conversation);
            if ids.filter(|id| follower.add_earlier_conversation((*id).into())).count() > 0 {
                follower.read_everything(sink);
            }
        });
    }
}

fn is_unbound(task: &Task) -> bool {
    task.facts.kind.has_process() && matches!(task.leader, Leader::Unprobed | Leader::Unclear(_))
}
