//! Rows for shells and subagents, from their status files, and the notices that their ends will bring.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use trueidle_lifecycle::{Ending, Event, SessionKey, TaskFacts, TaskId, TaskKind, Time};
use trueidle_system::files::{entries, read_small};
use trueidle_system::{Entry, ProcessTable};

use super::follower::Follower;
use crate::adapter::World;
use crate::json::kept;
use crate::processes::probe_of;
use crate::qwen::files::{ShellStatus, SubagentStatus};
use crate::qwen::{LONGEST_LAG, ending, layout};
use crate::reader::Sink;

/// Covers the rounding of a process's start.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// When a file was written, and its size.
pub(super) type Version = (SystemTime, u64);

impl ShellStatus<'_> {
    /// The pid was the shell's when the file was written, so a process that is as old may be that shell.
    /// Its parent or its tags must prove the rest.
    pub(super) fn leader(&self, table: &dyn ProcessTable) -> io::Result<Option<Entry>> {
        let Some(pid) = self.pid else { return Ok(None) };
        let leads = |it: &Entry| it.session == it.id.pid || !table.system().has_process_sessions();
        let is_as_old = |it: &Entry| Time::from(it.started_at) <= self.updated_at + CLOCK_SLACK;
        Ok(table.find(pid)?.filter(is_as_old).filter(leads))
    }

    pub(super) fn facts(&self, path: &Path, leader: Option<&Entry>) -> TaskFacts {
        // One that was moved to the background is older than its file says. Every engine must give the same time.
        let began = leader.map(|it| Time::from_millis(Time::from(it.started_at).as_millis() / 1000 * 1000));
        TaskFacts {
            command: kept(&self.command),
            started_at: began.filter(|at| *at + CLOCK_SLACK * 2 < self.start_time).or(Some(self.start_time)),
            output: path.with_extension("output").to_str().map(str::to_owned),
            ..TaskFacts::new(self.id.clone(), TaskKind::Shell)
        }
    }
}

impl Follower {
    pub(super) fn read_statuses(&mut self, key: &SessionKey, world: &mut dyn World) {
        let folders = self
            .conversations
            .iter()
            .flat_map(|it| [self.project.shells(&it.id), self.project.subagents(&it.id)]);
        for path in folders.flat_map(|folder| entries(&folder)).collect::<Vec<_>>() {
            let is_a_shells = layout::between("shell-", &path, ".status").is_some();
            if !is_a_shells && layout::between("agent-", &path, ".meta.json").is_none() {
                continue;
            }
            let version = path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
            let is_news = |it: &Version| {
                Time::from(it.0) >= self.process_started_at && self.statuses.get(&path) != Some(it)
            };
            let Some((version, (bytes, _))) =
                version.filter(is_news).and_then(|it| Some((it, read_small(&path).ok()?)))
            else {
                continue;
            };
            // One that is half written is read again when it is whole.
            let is_whole = match is_a_shells {
                true => {
                    serde_json::from_slice(&bytes).map(|it| self.shell_changed(it, &path, key, world)).is_ok()
                }
                false => serde_json::from_slice(&bytes)
                    .map(|it| self.subagent_changed(it, &mut world.sink(key)))
                    .is_ok(),
            };
            self.statuses.extend(is_whole.then_some((path, version)));
        }
    }

    fn shell_changed(&mut self, shell: ShellStatus, path: &Path, key: &SessionKey, world: &mut dyn World) {
        let (task, how) = (shell.id.clone(), ending(&shell.status));
        let found = if how.is_none() { shell.leader(world.table()) } else { Ok(None) };
        let (probe, leader) = (probe_of(&found), found.unwrap_or_default());
        // Another process has the same conversation open, or had.
        let is_anothers =
            leader.as_ref().is_some_and(|it| it.parent != self.process.pid) && !self.running.contains(&task);
        if shell.start_time < self.process_started_at || is_anothers {
            return;
        }
        let mut sink = world.sink(key);
        sink.record(Event::TaskStarted(shell.facts(path, leader.as_ref())), shell.start_time);
        match (how, shell.pid) {
            (Some(how), _) => self.end_task(task, how, shell.updated_at, true, &mut sink),
            (None, Some(_)) if self.running.insert(task.clone()) => {
                sink.observe(Event::LeaderProbed { task, found: probe });
            }
            (None, _) => {}
        }
    }

    fn subagent_changed(&mut self, subagent: SubagentStatus, sink: &mut Sink) {
        let (task, at) = (subagent.agent_id, subagent.last_updated_at);
        if !subagent.is_backgrounded || at < self.process_started_at {
            return;
        }
        let wakes = subagent.parent_agent_id.is_none();
        let facts = TaskFacts {
            description: kept(&subagent.description),
            parent: subagent.parent_agent_id,
            started_at: Some(subagent.created_at),
            ..TaskFacts::new(task.clone(), TaskKind::Subagent)
        };
        sink.record(Event::TaskStarted(facts), subagent.created_at);
        match ending(&subagent.status) {
            Some(how) => self.end_task(task, how, at, wakes, sink),
            None if sink.is_live(&task) => {}
            None => sink.record(Event::TaskResumed(task), at),
        }
    }

    fn end_task(&mut self, task: TaskId, how: Ending, at: Time, wakes: bool, sink: &mut Sink) {
        let was_told = sink.task(&task).is_some_and(|it| it.has_end_notice() && it.ended_at() >= Some(at));
        // The reducer may have forgotten the notice of one that ended turns ago.
        let is_recent =
            self.conversations.last().is_some_and(|it| at + LONGEST_LAG >= it.decoder().turn_began_at);
        self.running.remove(&task);
        if !was_told {
            sink.record(Event::TaskEnded { task: task.clone(), how }, at);
        }
        if wakes && is_recent && !was_told {
            sink.record(
                Event::WakeExpected { task, by: at + LONGEST_LAG, is_sure: how != Ending::Stopped },
                at,
            );
        }
    }

    /// A process goes before anything is written of it. A monitor that the person cancels may get no notice.
    pub(super) fn expect_notices(&mut self, sink: &mut Sink) {
        for task in self.running.extract_if(.., |task| !sink.is_live(task)).collect::<Vec<_>>() {
            if !sink.is_past() && sink.task(&task).is_some_and(|it| !it.has_end_notice()) {
                sink.observe(Event::WakeExpected { task, by: sink.now + LONGEST_LAG, is_sure: false });
            }
        }
    }
}
