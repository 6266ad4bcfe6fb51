//! Commands that the agent runs with no record of their start: a plugin's monitors, and the person's own `!`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use trueidle_lifecycle::{Activity, Event, Leader, Reach, SessionKey, TaskFacts, TaskId, TaskKind, Time};
use trueidle_system::Entry;
use trueidle_system::files::{entries, read_small};

use super::Claude;
use super::follower::Follower;
use super::probe::inspect_all;
use crate::adapter::World;
use crate::claude::leaders::Child;
use crate::claude::{layout, monitors};
use crate::processes::{process_of, system_id};

/// A command has started within this of the status that it causes.
const STARTING_TAKES: Duration = Duration::from_millis(500);
/// The rows that tell of a command, or of its turn, land within this of its start.
const ROWS_TAKE: Duration = Duration::from_millis(1500);
/// Covers the rounding of a process's start time.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl Follower {
    pub fn status_changed(&mut self, activity: Activity, since: Time) {
        if let Some(at) = self.entry.rests_since() {
            self.team.lead_rested(at);
        }
        self.seek_unrecorded_at = (activity != Activity::Idle).then(|| since + STARTING_TAKES + ROWS_TAKE);
    }
}

impl Claude {
    pub(super) fn take_due_for_unrecorded(&mut self, world: &dyn World) -> Vec<SessionKey> {
        let now = world.now();
        // The second test is for a clock that has been set back.
        let is_due = |at: &mut Time| *at <= now || *at > now + STARTING_TAKES + ROWS_TAKE;
        let has_only_files = |key: &SessionKey| {
            world.lifecycle().session(key).is_some_and(|it| !it.has_exited() && it.stream_writer().is_none())
        };
        let due = self.followers.iter_mut().filter_map(|(key, follower)| {
            let reading = Some(world.reading(key)).filter(|it| !it.is_behind)?;
            // A listing has no later chance.
            let is_first_look = reading.is_past && follower.seek_unrecorded_at.is_some();
            let is_due = follower.seek_unrecorded_at.take_if(is_due).is_some() || is_first_look;
            (is_due && has_only_files(key) && follower.reach != Reach::Foreign).then(|| key.clone())
        });
        due.collect()
    }

    pub(super) fn list_unrecorded(&self, key: &SessionKey, entries: &[Entry], world: &mut dyn World) {
        let (Some(session), Some(follower)) = (world.lifecycle().session(key), self.followers.get(key))
        else {
            return;
        };
        let Reach::Local(agent) = follower.reach else { return };
        // A foreground command looks the same, and the row of its call can be seconds behind it.
        let works_since = session.model_works_since().map(|since| since - CLOCK_SLACK);
        let started_by = works_since.into_iter().fold(world.now() - ROWS_TAKE, Time::min);
        let (mut leaders, mut in_doubt) = (BTreeSet::new(), BTreeSet::new());
        for task in session.tasks() {
            match task.leader {
                Leader::Found(leader) => _ = leaders.insert(leader),
                _ => in_doubt.extend(task.facts.command.clone()),
            }
        }
        let is_candidate = |entry: &&Entry| {
            entry.parent == agent.pid
                && entry.session == entry.id.pid
                && !leaders.contains(&process_of(entry.id))
                && Time::from(entry.started_at) < started_by
        };
        let (children, _) = inspect_all(world.table(), entries.iter().filter(is_candidate));
        let is_unrecorded = |child: &Child| {
            child.is_tool() && child.wrapped_command().is_none_or(|it| !in_doubt.contains(&it))
        };
        for child in children.into_iter().filter(is_unrecorded) {
            let mut facts = facts_of(&child);
            if let (TaskKind::Monitor, Some(command)) = (facts.kind, &facts.command) {
                let arguments =
                    world.table().details(system_id(agent), &[]).ok().flatten().unwrap_or_default().arguments;
                facts.description = plugins_description(command, follower, &arguments);
            }
            world.sink(key).observe(Event::UnrecordedFound { facts, process: child.process });
        }
    }
}

/// A shell's output file bears its id. A monitor has none.
fn facts_of(child: &Child) -> TaskFacts {
    let output = child.writes.iter().find_map(|path| Some((layout::task_of_output(path)?, path)));
    let facts = match output {
        Some((id, path)) => TaskFacts { output: Some(path.clone()), ..TaskFacts::new(id, TaskKind::Shell) },
        None => TaskFacts::new(TaskId::of_process(child.process), TaskKind::Monitor),
    };
    // Whole seconds, so that every engine gives the same time.
    let started_at = Time::from_millis(child.started_at.as_millis() / 1000 * 1000);
    TaskFacts { command: child.wrapped_command(), started_at: Some(started_at), ..facts }
}

/// `None` unless all the plugins that declare this command agree.
fn plugins_description(command: &str, follower: &Follower, arguments: &[String]) -> Option<String> {
    let read = |path: &Path| {
        read_small(path).ok().and_then(|(bytes, _)| serde_json::from_slice::<Value>(&bytes).ok())
    };
    let named = arguments.windows(2).filter(|pair| pair[0] == "--plugin-dir").map(|pair| pair[1].as_str());
    let named = named.chain(arguments.iter().filter_map(|word| word.strip_prefix("--plugin-dir=")));
    let installed = read(&follower.root.join(monitors::INSTALLED_PLUGINS)).unwrap_or_default();
    let folders =
        named.chain(monitors::install_paths(&installed)).map(|it| Path::new(&follower.entry.cwd).join(it));
    let mut descriptions = BTreeSet::new();
    for folder in folders.chain(entries(&follower.root.join("skills"))) {
        let folder: PathBuf = folder.components().collect();
        let manifest = read(&folder.join(monitors::MANIFEST)).unwrap_or_default();
        let list = match monitors::declared_in(&manifest) {
            Some(Value::String(file)) => read(&folder.join(file)),
            Some(list) => Some(list.clone()),
            None => read(&folder.join(monitors::USUAL_FILE)),
        };
        descriptions.extend(monitors::descriptions(
            &list.unwrap_or_default(),
            &folder.to_string_lossy(),
            command,
        ));
    }
    descriptions.pop_first().filter(|_| descriptions.is_empty())
}
