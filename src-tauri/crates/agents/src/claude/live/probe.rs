//! Asks the process table which process leads each shell and monitor.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use trueidle_lifecycle::{
    Event, Leader, Probe, Reach, Session, SessionKey, Task, TaskFacts, TaskId, TaskKind,
};
use trueidle_system::family::ancestry;
use trueidle_system::{Details, Entry, ProcessTable};

use super::Claude;
use super::leftovers::Strays;
use crate::adapter::World;
use crate::claude::leaders::{self, Child};
use crate::processes::{failed_probe, leader_of, process_of};

const RETRY_AFTER: Duration = Duration::from_secs(2);

impl Claude {
    pub(super) fn probe(&mut self, world: &mut dyn World) {
        let now = world.now();
        if self.probe_again_at.take_if(|due| *due <= now || *due > now + RETRY_AFTER).is_some() {
            self.followers.values_mut().for_each(|follower| follower.needs_probe = true);
        }
        let (to_bind, mut to_search) = self.take_due(world);
        let to_seek = self.take_due_for_unrecorded(world);
        if to_bind.is_empty() && to_search.is_empty() && to_seek.is_empty() && self.dead_entries.is_empty() {
            return;
        }
        let entries = match world.table().list() {
            Ok(entries) => entries,
            Err(error) => {
                self.probe_again_at.get_or_insert(now + RETRY_AFTER);
                return to_bind.iter().chain(&to_search).for_each(|key| probe_failed(key, &error, world));
            }
        };
        let wants_strays = !self.dead_entries.is_empty() || !to_search.is_empty();
        let strays = if wants_strays { self.find_strays(&entries, world) } else { Strays::default() };
        for key in &to_bind {
            self.bind_tasks(key, &entries, &strays, world);
        }
        for key in &to_seek {
            self.list_unrecorded(key, &entries, world);
        }
        for key in self.adopt_dead_entries(&strays, &entries, world) {
            self.bind_tasks(&key, &entries, &strays, world);
            world.sink(&key).observe(Event::Exited);
            to_search.push(key);
        }
        for key in &to_search {
            self.list_leftovers(key, &strays, &entries, world);
        }
    }

    /// The sessions that have tasks to bind, and those that may have leftovers.
    fn take_due(&mut self, world: &dyn World) -> (Vec<SessionKey>, Vec<SessionKey>) {
        let (mut to_bind, mut to_search) = (Vec::new(), Vec::new());
        let may_search = self.may_search_for_strays(world.now());
        for (key, follower) in &mut self.followers {
            let reading = world.reading(key);
            let Some(session) = world.lifecycle().session(key).filter(|_| !reading.is_behind) else {
                continue;
            };
            let is_urgent = reading.is_past || session.has_exited();
            let searches = (may_search || is_urgent) && std::mem::take(&mut follower.may_have_leftovers);
            let asked = std::mem::take(&mut follower.needs_probe);
            if !matches!(follower.reach, Reach::Local(_)) {
                continue;
            }
            if asked {
                follower.suspects.clear();
            }
            let binds =
                asked && !session.has_exited() && (session.tasks().any(is_unbound) || reading.is_past);
            to_bind.extend(binds.then(|| key.clone()));
            to_search.extend(searches.then(|| key.clone()));
        }
        (to_bind, to_search)
    }

    fn bind_tasks(&mut self, key: &SessionKey, entries: &[Entry], strays: &Strays, world: &mut dyn World) {
        let Some(follower) = self.followers.get(key) else { return };
        let teammates = follower.team.processes().map(|process| process.pid);
        let agents: Vec<_> =
            [follower.entry.pid].into_iter().chain(follower.heir_of).chain(teammates).collect();
        let Reach::Local(agent) = follower.reach else { return };
        let (orphans, _) = inspect_all(world.table(), strays.of(agent, entries).map(|stray| &stray.entry));
        let (mut children, unreadable) = match follower.is_dead {
            true => (leaders_among(&orphans, entries), Vec::new()),
            false => inspect_all(world.table(), entries.iter().filter(|it| agents.contains(&it.parent))),
        };
        // An MCP server inherits the tags of whatever started the agent.
        let is_ours =
            |child: &&Child| child.tag(leaders::AGENT_PID_TAG).is_none_or(|pid| pid == agent.pid.to_string());
        self.read_conversations_named_by(key, children.iter().chain(&orphans).filter(is_ours), world);

        let (Some(session), Some(follower)) = (world.lifecycle().session(key), self.followers.get_mut(key))
        else {
            return;
        };
        // A monitor may have been matched to its twin's process before the twin was known.
        let unbound: BTreeSet<_> =
            session.tasks().filter(|it| is_unbound(it)).map(|it| &it.facts.command).collect();
        let is_doubtful =
            |task: &Task| task.facts.kind == TaskKind::Monitor && unbound.contains(&task.facts.command);
        // A row that has only its process gives way to the task that a record binds to it.
        let is_only_a_process =
            |task: &&Task| leader_of(task).is_some_and(|it| task.facts.id == TaskId::of_process(it));
        let recorded = session.tasks().filter(|task| !is_only_a_process(task));
        let (open, settled): (Vec<_>, Vec<_>) =
            recorded.partition(|task| is_unbound(task) || is_doubtful(task));
        let taken: BTreeSet<_> = settled.into_iter().filter_map(leader_of).collect();
        // With no parent to prove it, a process that only holds a task's output may be a daemon.
        let is_a_leader = |child: &Child| {
            let mut commands =
                child.outputs().filter_map(|id| session.task(&id.into())?.facts.command.as_ref());
            child.wrapped_command().is_some()
                || commands.any(|command| child.has_replaced_the_shell_of(command))
        };
        children.retain(|child| !taken.contains(&child.process) && (!follower.is_dead || is_a_leader(child)));
        for output in open.iter().filter_map(|task| task.facts.output.as_ref()) {
            let holders: Vec<_> = world
                .table()
                .holders(output.as_ref())
                .unwrap_or_default()
                .into_iter()
                .map(process_of)
                .collect();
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
        // Where open files are not shown, a process that seems to hold no output file may hold one.
        let is_unexplained = |child: &&Child| {
            !world.table().system().shows_open_files()
                && child.outputs().next().is_none()
                && child.wrapped_command().is_none()
                && answers.iter().all(|(_, found)| *found != Probe::Found(child.process))
        };
        let unexplained: Vec<_> = children.iter().filter(is_unexplained).collect();
        for (task, found) in answers.iter_mut().filter(|(_, found)| *found == Probe::Absent) {
            let launch = session.task(task).and_then(|task| task.facts.launch);
            let doubt = if unreadable.iter().any(|child| child.started_with(launch)) {
                "Its process may belong to another user."
            } else if unexplained.iter().any(|child| child.started_with(launch)) {
                "The system does not say which process has its output file."
            } else {
                continue;
            };
            *found = Probe::Unclear(doubt.into());
            self.probe_again_at.get_or_insert(world.now() + RETRY_AFTER);
        }
        answers.extend(ended.iter().map(|task| (task.facts.id.clone(), Probe::Absent)));
        if answers.iter().any(|(_, found)| matches!(found, Probe::Unclear(_))) {
            follower.suspects = children.iter().chain(&unreadable).map(|child| child.process).collect();
        }
        for (task, found) in answers {
            world.sink(key).observe(Event::LeaderProbed { task, found });
        }
    }

    /// A process from before a `/clear` carries the id of the conversation that started it.
    fn read_conversations_named_by<'a>(
        &mut self,
        key: &SessionKey,
        processes: impl Iterator<Item = &'a Child>,
        world: &mut dyn World,
    ) {
        self.with_follower(key, world, |follower, sink| {
            let ids = processes.filter_map(Child::conversation);
            if ids.filter(|id| follower.add_earlier_conversation((*id).into())).count() > 0 {
                // The probe needs its tasks now, and a conversation that is over does not grow.
                sink.lift_budget();
                follower.read_everything(sink);
            }
        });
    }
}

/// What an orphan has started is no rival for its task.
fn leaders_among(orphans: &[Child], entries: &[Entry]) -> Vec<Child> {
    let is_orphan = |pid: &u32| orphans.iter().any(|orphan| orphan.process.pid == *pid);
    let is_topmost = |orphan: &Child| !ancestry(orphan.process.pid, entries).iter().skip(1).any(is_orphan);
    orphans.iter().filter(|orphan| orphan.leads_session && is_topmost(orphan)).cloned().collect()
}

fn probe_failed(key: &SessionKey, error: &io::Error, world: &mut dyn World) {
    let tasks = world.lifecycle().session(key).into_iter().flat_map(Session::tasks);
    for task in tasks.filter(|task| is_unbound(task)).map(|task| task.facts.id.clone()).collect::<Vec<_>>() {
        world.sink(key).observe(Event::LeaderProbed { task, found: failed_probe(error) });
    }
}

/// `None` if it has gone.
pub(super) fn inspect(table: &dyn ProcessTable, entry: &Entry) -> io::Result<Option<Child>> {
    Ok(table.details(entry.id, &leaders::TAGS)?.map(|details| child(entry, details)))
}

/// Those that we could inspect, and those that we could not.
pub(super) fn inspect_all<'a>(
    table: &dyn ProcessTable,
    entries: impl Iterator<Item = &'a Entry>,
) -> (Vec<Child>, Vec<Child>) {
    let (mut children, mut unreadable) = (Vec::new(), Vec::new());
    for entry in entries {
        match inspect(table, entry) {
            Ok(found) => children.extend(found),
            Err(_) => unreadable.push(child(entry, Details::default())),
        }
    }
    (children, unreadable)
}

fn child(entry: &Entry, details: Details) -> Child {
    Child {
        process: process_of(entry.id),
        started_at: entry.started_at.into(),
        leads_session: entry.session == entry.id.pid,
        writes: details.writes.into_iter().chain(leaders::output_named_in(&details.arguments)).collect(),
        arguments: details.arguments,
        reads_nothing: details.reads_nothing,
        tags: details.tags,
    }
}

fn is_unbound(task: &Task) -> bool {
    task.facts.kind.has_process() && matches!(task.leader, Leader::Unprobed | Leader::Unclear(_))
}
