//! OpenCode's adapter. A `follower` reads each session's notes, `abort` asks the plugin to end a turn, and
//! `leftovers` lists what has outlived its command.

mod abort;
mod follower;
mod leftovers;
mod plugin;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use abort::Abort;
use follower::{BEHIND, Follower};
use trueidle_lifecycle::{Agent, Observation, Session, SessionId, SessionKey, Task, Time};
use trueidle_system::files::entries;

use super::COMMANDS;
use super::notes::{Decoder, Mode, Note, Opening};
use crate::adapter::{About, Adapter, Change, Formats, Health, Plugin, Saved, World};
use crate::command_line::Resuming;
use crate::formats::decode_all;
use crate::plan::{Ask, Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::Problem;
use crate::recap::{Errand, Later, Recap};
use crate::{Clues, notes};

#[derive(Default)]
pub(crate) struct OpenCode {
    /// `None` where OpenCode has never run.
    notes: Option<PathBuf>,
    followers: BTreeMap<SessionKey, Follower>,
    seeks_leftovers: bool,
    table_problem: Option<Problem>,
}

impl Adapter for OpenCode {
    fn about(&self) -> About {
        About {
            agent: Agent::OpenCode,
            profile: super::PROFILE,
            program: "opencode",
            root_name: ".config/opencode",
            is_root_name: |_| false,
            root_variable: "OPENCODE_CONFIG_DIR",
            owns_root: |root| ["opencode.json", "opencode.jsonc"].iter().any(|name| root.join(name).exists()),
            session_tag: Some(COMMANDS.tag),
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                // The plugin may be in a root that only the person's shell knows of.
                self.notes =
                    Some(world.notes_folder(&self.about())).filter(|it| !roots.is_empty() || it.exists());
                self.seeks_leftovers |= world.is_starting() && self.files().next().is_some();
                self.search(world);
            }
            Change::Path(path) => match &self.notes {
                Some(folder) if path.parent() == Some(folder) => self.read(path, world),
                Some(folder) if notes::may_have_appeared(folder, path) => {
                    world.renew_watches();
                    self.search(world);
                }
                _ => {}
            },
            Change::Unread(key) | Change::AgentExited(key) => {
                if let Some(follower) = self.followers.get_mut(key) {
                    self.seeks_leftovers |= follower.read(&mut world.sink(key));
                    if matches!(change, Change::AgentExited(_)) {
                        follower.end(&mut world.sink(key));
                        self.seeks_leftovers = true;
                    }
                }
            }
            Change::TaskExited(key) => self.seeks_leftovers |= self.followers.contains_key(key),
            Change::Forgotten(key) => _ = self.followers.remove(key),
            Change::TasksChanged(_) | Change::Exit(_) => {}
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.notes.iter().flat_map(|folder| notes::folders_to_watch(folder)).collect()
    }

    fn health(&self) -> Health {
        let problems = self.followers.values().filter_map(Follower::problem);
        Health {
            problems: problems.chain(self.table_problem.clone()).collect(),
            unknowns: self.followers.values().map(|follower| &follower.decoder.unknowns).sum(),
        }
    }

    /// A running command is only ever ended by OpenCode: after a signal, its call hangs until it times out.
    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal> {
        let mut plan = Plan::default();
        let Some(follower) = self.followers.get(target.session().key()).filter(|it| !it.has_ended) else {
            return Ok(Plan { family: COMMANDS.family(target, Vec::new(), processes), ..plan });
        };
        let abort = |session: &str| {
            let (socket, session) = (follower.opening.socket.clone()?, session.to_owned());
            Some(Box::new(Abort { socket, session }) as Box<dyn Ask>)
        };
        if target
            .leaders()
            .into_iter()
            .any(|leader| self.is_of_an_open_call(leader, processes.table, processes.entries))
        {
            return Err(Refusal::Unsafe("It is part of a command that OpenCode waits for. Use Interrupt."));
        }
        match target {
            Target::Task(_, task) if task.facts.kind.is_agent() => plan.ask = abort(task.facts.id.as_str()),
            Target::Turn(_) => plan.ask = abort(follower.opening.session.as_str()),
            Target::Reset { .. } => {
                plan.ends_agent = follower.opening.mode != Mode::Server;
                if plan.ends_agent && self.live().filter(|it| it.process == follower.process).count() > 1 {
                    return Err(Refusal::Unsafe(
                        "Its process has another OpenCode session too. Use Interrupt.",
                    ));
                }
                plan.ask = abort(follower.opening.session.as_str());
            }
            _ => {}
        }
        Ok(Plan { family: COMMANDS.family(target, Vec::new(), processes), ..plan })
    }

    fn resuming(&self) -> Option<&'static Resuming> {
        Some(&super::arguments::RESUMING)
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["opencode".into(), "-s".into(), id.to_string()]
    }

    fn advance(&mut self, world: &mut dyn World) {
        if self.followers.keys().all(|key| !world.reading(key).is_behind)
            && std::mem::take(&mut self.seeks_leftovers)
        {
            let problem = |error| Problem::Other(format!("Cannot look for OpenCode's commands: {error}."));
            self.table_problem = self.list_leftovers(world).err().map(problem);
        }
    }

    fn version(&self, key: &SessionKey) -> Option<String> {
        self.followers.get(key)?.opening.version.clone()
    }

    fn records(&self, key: &SessionKey) -> Vec<PathBuf> {
        Vec::from_iter(self.followers.get(key).map(|follower| follower.path.clone()))
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        let path = self.followers.get(session.key())?.path.clone();
        Some(Box::new(move || {
            let (mut recap, mut decoder) = (Recap::default(), Decoder::default());
            let has_failed = |line: &[u8], _: &str| Note::of(line).is_ok_and(|note| note.failed);
            recap.count(&path, since, |line| decoder.decode(line).unwrap_or_default(), has_failed)?;
            Ok(recap)
        }))
    }

    fn errand(&self, session: &Session, subagent: &Task) -> Option<Later<Errand>> {
        let (path, id) = (self.followers.get(session.key())?.path.clone(), subagent.facts.id.clone());
        Some(Box::new(move || {
            Errand::read(
                &path,
                |line| Note::of(line).ok().filter(|it| it.id == id.as_str())?.errand,
                |line| {
                    Note::of(line).ok().filter(|it| it.says == "said" && it.by.as_ref() == Some(&id))?.text
                },
            )
        }))
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        Some(self)
    }

    fn formats(&self) -> Option<&dyn Formats> {
        Some(self)
    }
}

impl OpenCode {
    fn live(&self) -> impl Iterator<Item = &Follower> {
        self.followers.values().filter(|follower| !follower.has_ended)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.notes.iter().flat_map(|folder| entries(folder))
    }

    fn search(&mut self, world: &mut dyn World) {
        self.files().collect::<Vec<_>>().iter().for_each(|path| self.read(path, world));
    }

    fn read(&mut self, path: &Path, world: &mut dyn World) {
        let is_of =
            |follower: &Follower| follower.path == path || follower.path.with_added_extension(BEHIND) == path;
        if let Some((key, follower)) = self.followers.iter_mut().find(|(_, it)| is_of(it)) {
            self.seeks_leftovers |= follower.read(&mut world.sink(key));
        } else if let Some((key, mut follower)) = Follower::of(path, world.table()) {
            world.found(&key, follower.opening.since, &mut |sink| {
                follower.identify(sink);
                self.seeks_leftovers |= follower.read(sink);
            });
            self.followers.insert(key, follower);
        }
    }
}

impl Formats for OpenCode {
    fn clues(&self, line: &[u8]) -> Clues {
        Opening::of(line).map(Opening::clues).unwrap_or_default()
    }

    fn replay(&self, file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
        let mut decoder = Decoder::default();
        let skipped = decode_all(file.input, |line| decoder.decode(line).map(&mut *play).is_ok())?;
        Ok(Vec::from_iter(Problem::skipped_lines(file.path, skipped)))
    }
}
