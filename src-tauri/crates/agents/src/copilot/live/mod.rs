//! Copilot's adapter. `discovery` finds each loaded session by its lock or its process's log, and a `follower`
//! tails its events. `leaders` finds its shells' processes, `notices` says which of their ends will wake the model,
//! and `leftovers` lists what has outlived them.

mod discovery;
mod follower;
mod leaders;
mod leftovers;
mod notices;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

use discovery::Log;
use follower::Follower;
use trueidle_lifecycle::{Agent, Observation, Process, Session, SessionId, SessionKey, Task, Time};

use super::events::{self, Decoder};
use super::{COMMANDS, layout};
use crate::Clues;
use crate::adapter::{About, Adapter, Change, Formats, Health, Output, Saved, World};
use crate::command_line::Resuming;
use crate::formats::decode_all;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::Problem;
use crate::recap::{Errand, Later, Recap};

#[derive(Default)]
pub(crate) struct Copilot {
    roots: BTreeSet<PathBuf>,
    followers: BTreeMap<SessionKey, Follower>,
    /// Those of live processes.
    logs: BTreeMap<PathBuf, Log>,
    /// The folders of sessions that a process may be about to lock, and since when.
    awaited: BTreeMap<PathBuf, Time>,
    retry_at: Option<Time>,
    seeks_leftovers: bool,
    table_problem: Option<Problem>,
}

impl Adapter for Copilot {
    fn about(&self) -> About {
        About {
            agent: Agent::Copilot,
            profile: super::PROFILE,
            program: "copilot",
            root_name: ".copilot",
            is_root_name: |_| false,
            root_variable: "COPILOT_HOME",
            owns_root: |root| root.join(layout::SESSIONS).is_dir(),
            session_tag: Some(COMMANDS.tag),
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                self.roots = roots.clone();
                self.seeks_leftovers |= world.is_starting() && !roots.is_empty();
                roots.iter().for_each(|root| self.search(root, world));
            }
            Change::Path(path) => self.path_changed(path, world),
            Change::Unread(key) | Change::AgentExited(key) => {
                let Some(follower) = self.followers.get_mut(key).filter(|it| !it.has_ended) else { return };
                follower.read(&mut world.sink(key));
                if matches!(change, Change::AgentExited(_)) {
                    follower.end(&mut world.sink(key));
                }
            }
            Change::TaskExited(key) => self.seeks_leftovers |= self.followers.contains_key(key),
            Change::Exit(process) => {
                self.logs.retain(|_, log| log.process != process);
                self.followers.values_mut().for_each(|it| it.needs_probe |= it.undecided.contains(&process));
            }
            Change::Forgotten(key) => _ = self.followers.remove(key),
            Change::TasksChanged(_) => {}
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        let in_root = |root: &PathBuf| [root.clone(), root.join(layout::SESSIONS), root.join(layout::LOGS)];
        let followed = self.live().map(|follower| &follower.folder).chain(self.awaited.keys());
        self.roots.iter().flat_map(in_root).chain(followed.cloned()).collect()
    }

    fn health(&self) -> Health {
        Health {
            problems: self
                .followers
                .values()
                .flat_map(Follower::problems)
                .chain(self.table_problem.clone())
                .collect(),
            unknowns: self.followers.values().map(|follower| &follower.decoder.unknowns).sum(),
        }
    }

    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal> {
        let follower = self.followers.get(target.session().key()).filter(|follower| !follower.has_ended);
        let (mut more, mut ends_agent) = (Vec::new(), false);
        match (target, follower) {
            (Target::Turn(_), _) => {
                return Err(Refusal::Unable(
                    "Copilot cannot be asked to end a turn. Press Esc twice there.".into(),
                ));
            }
            (Target::Twins(session, task), Some(follower)) => {
                more = follower.leaders_of_twins(session, task, processes)
            }
            (Target::Reset { agent: Some(_), .. }, Some(follower)) => {
                if self.hosts_another_session(follower, processes.table) {
                    return Err(Refusal::Unsafe(
                        "Its process hosts another Copilot session too. Use Stop all, and press Esc twice there.",
                    ));
                }
                (more, ends_agent) = (follower.commands(processes), true);
            }
            _ => {}
        }
        Ok(Plan { family: COMMANDS.family(target, more, processes), ends_agent, ..Plan::default() })
    }

    fn resuming(&self) -> Option<&'static Resuming> {
        Some(&super::arguments::RESUMING)
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["copilot".into(), "--resume".into(), id.to_string()]
    }

    fn advance(&mut self, world: &mut dyn World) {
        self.look_at_awaited_folders(world);
        let mut due = Vec::new();
        for (key, follower) in self.followers.iter_mut().filter(|(key, _)| !world.reading(key).is_behind) {
            self.seeks_leftovers |= std::mem::take(&mut follower.may_have_leftovers);
            due.extend(
                (std::mem::take(&mut follower.needs_probe) && !follower.has_ended).then(|| key.clone()),
            );
        }
        if !due.is_empty() || self.seeks_leftovers {
            let entries = world.table().list();
            let problem = |error| Problem::Other(format!("Cannot look for Copilot's commands: {error}."));
            self.table_problem = entries.as_ref().err().map(problem);
            if let Ok(entries) = entries {
                for (key, follower) in self.followers.iter_mut().filter(|(key, _)| due.contains(key)) {
                    follower.probe(key, &entries, world);
                }
                self.list_leftovers(&entries, world);
            }
            self.seeks_leftovers = false;
        }
        for (key, follower) in &mut self.followers {
            if !follower.has_ended && !world.reading(key).is_behind {
                follower.review_notices(&mut world.sink(key));
            }
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        self.retry_at
    }

    fn awaited_exits(&self) -> Vec<Process> {
        let undecided = self.live().flat_map(|follower| follower.undecided.iter().copied());
        self.logs.values().map(|log| log.process).chain(undecided).collect()
    }

    fn version(&self, key: &SessionKey) -> Option<String> {
        self.followers.get(key)?.decoder.version.clone()
    }

    fn output(&self, _session: &Session, task: &Task) -> Option<Output> {
        let path = task.facts.output.as_ref()?;
        let alias = Some(layout::shell_of_output(path)?.to_owned());
        Some(Output { path: path.into(), task_of: layout::shell_of_output, alias })
    }

    fn records(&self, key: &SessionKey) -> Vec<PathBuf> {
        Vec::from_iter(self.followers.get(key).map(|follower| follower.folder.join(layout::EVENTS)))
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        let path = self.followers.get(session.key())?.folder.join(layout::EVENTS);
        Some(Box::new(move || {
            let (mut recap, mut decoder) = (Recap::default(), Decoder::default());
            let decode = |line: &[u8]| decoder.decode(line).unwrap_or_default();
            match recap.count(&path, since, decode, events::call_has_failed) {
                // It is written from the first prompt on.
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(recap),
            }
        }))
    }

    fn errand(&self, session: &Session, subagent: &Task) -> Option<Later<Errand>> {
        let errand =
            self.followers.get(session.key())?.decoder.subagents.0.get(&subagent.facts.id)?.errand.clone();
        Some(Box::new(|| Ok(errand)))
    }

    fn formats(&self) -> Option<&dyn Formats> {
        Some(self)
    }
}

impl Copilot {
    fn live(&self) -> impl Iterator<Item = &Follower> {
        self.followers.values().filter(|follower| !follower.has_ended)
    }
}

impl Formats for Copilot {
    fn clues(&self, line: &[u8]) -> Clues {
        events::clues(line).unwrap_or_default()
    }

    fn replay(&self, file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
        let mut decoder = Decoder::default();
        let skipped = decode_all(file.input, |line| decoder.decode(line).map(&mut *play).is_ok())?;
        Ok(Vec::from_iter(Problem::skipped_lines(file.path, skipped)))
    }
}
