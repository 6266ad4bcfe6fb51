//! Claude Code's adapter. `discovery` finds each process in the registry, and a `follower` tails its
//! transcripts, of which `sharing` lets through only its own rows. `probe` binds its tasks to processes,
//! `unrecorded` finds those that have no record, `leftovers` finds what outlived them, and `plans` says
//! what a Stop ends. `crons` reads each project's durable crons, and `no_helper` says why a row has no Stop.

mod abridgement;
mod absences;
mod crons;
mod discovery;
mod follower;
mod formats;
mod leftovers;
mod no_helper;
mod output;
mod ownership;
mod parentless;
mod plans;
mod plugin;
mod predecessors;
mod probe;
mod recap;
mod restored;
mod sharing;
mod signs;
mod subagents;
mod supervisor;
mod teammates;
mod transcript;
mod unrecorded;
mod unregistered;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use follower::Follower;
use trueidle_lifecycle::{Agent, Process, Session, SessionId, SessionKey, Task, Time};

use super::authorship::Company;
use super::registry::Entry;
use super::{layout, leaders};
use crate::adapter::{About, Adapter, Change, Formats, Health, Output, Plugin, World};
use crate::command_line::Resuming;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::{Problem, Sink};
use crate::recap::{Errand, Later, Recap};

#[derive(Default)]
pub(crate) struct Claude {
    roots: BTreeSet<PathBuf>,
    pid_domain: Option<String>,
    followers: BTreeMap<SessionKey, Follower>,
    /// The entries of the processes that may be alive, by path.
    entries: BTreeMap<PathBuf, Entry>,
    /// The conversation that each killed process had, and when it was last heard of.
    last_words: BTreeMap<PathBuf, (SessionId, Time)>,
    /// When each registry folder had last changed, as of its last listing.
    listed_at: BTreeMap<PathBuf, SystemTime>,
    /// Entries that killed agents left behind, found at the start and not yet looked into.
    dead_entries: Vec<Follower>,
    /// Entries that could not be decoded, and when to try them again.
    half_written: BTreeMap<PathBuf, Time>,
    /// Of the transcript of the entry that is being read, at the start.
    abridgement: Option<abridgement::Abridgement>,
    unregistered_folders: BTreeSet<PathBuf>,
    projects: crons::Projects,
    strays_sought_at: Time,
    /// Some process could not be read, perhaps only for lack of descriptors.
    probe_again_at: Option<Time>,
    problems: BTreeMap<PathBuf, Problem>,
}

impl Adapter for Claude {
    fn about(&self) -> About {
        About {
            agent: Agent::ClaudeCode,
            profile: super::PROFILE,
            program: "claude",
            root_name: ".claude",
            is_root_name: layout::is_root_name,
            root_variable: layout::ROOT_VARIABLE,
            owns_root: |_| false,
            session_tag: Some(leaders::SESSION_TAG),
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                (self.roots, self.pid_domain) = (roots.clone(), world.table().domain());
                self.forget_absences();
                self.projects.rescan();
                self.find_sessions(world);
            }
            Change::Path(path) => self.path_changed(path, world),
            Change::Unread(key) => self.with_follower(key, world, Follower::read_on),
            Change::AgentExited(key) => self.with_follower(key, world, Follower::read_last),
            // A start needs a leader, and an end may leave only one of two twins to match a process.
            Change::TasksChanged(key) => {
                self.with_follower(key, world, |it, _| {
                    (it.needs_probe, it.team.may_have_grown) = (true, true)
                });
                world.lifecycle().session(key).into_iter().for_each(|it| self.projects.tasks_changed(it));
            }
            Change::TaskExited(key) => self.with_follower(key, world, |it, _| it.may_have_leftovers = true),
            Change::Exit(process) => {
                self.entries.retain(|_, it| (it.pid, it.process_start) != (process.pid, Some(process.start)));
                for follower in self.followers.values_mut() {
                    follower.team.process_exited(process);
                    follower.needs_probe |= follower.suspects.remove(&process);
                }
            }
            Change::Forgotten(key) => _ = self.followers.remove(key),
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        let roots = self.roots.iter().flat_map(|root| [root.clone(), layout::registry_folder(root)]);
        let sessions = self.followers.values().flat_map(|follower| &follower.folders);
        let plugins = self.roots.iter().flat_map(|root| no_helper::plugin_folders(root));
        let others = sessions.chain(&self.unregistered_folders).chain(self.projects.folders());
        roots.chain(plugins).chain(others.cloned()).collect()
    }

    fn health(&self) -> Health {
        let in_files = self.followers.values().flat_map(Follower::problems).chain(self.projects.problems());
        Health {
            problems: self.problems.values().cloned().chain(in_files).collect(),
            unknowns: self.followers.values().flat_map(Follower::unknowns).sum(),
        }
    }

    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal> {
        let follower = self.followers.get(target.session().key());
        if matches!(target, Target::Turn(session) if session.helper().is_none()) {
            let absence = follower.and_then(|follower| self.absence(follower, processes.table));
            return Err(absence
                .map_or(Refusal::Unsafe("Interrupt it in its terminal."), |it| Refusal::Unable(it.reason)));
        }
        plans::plan(target, follower, processes)
    }

    fn runner(&self, session: &Session, task: &Task) -> Option<Process> {
        let team = &self.followers.get(session.key())?.team;
        session.owners_of(&task.facts.id).find_map(|owner| team.process_of(owner))
    }

    fn resuming(&self) -> Option<&'static Resuming> {
        Some(&super::arguments::RESUMING)
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["claude".into(), "--resume".into(), id.to_string()]
    }

    fn advance(&mut self, world: &mut dyn World) {
        self.retry_half_written(world);
        self.review_absences(world);
        self.review_teams(world);
        self.probe(world);
        self.return_others_tasks(world);
        self.pass_on_parked_work(world);
        self.list_durable_crons(world);
        self.explain_absences(world);
    }

    fn next_deadline(&self) -> Option<Time> {
        let timers = [self.next_search_for_strays(), self.probe_again_at, self.next_absence()];
        let followers =
            self.followers.values().flat_map(|it| [it.seek_unrecorded_at, it.team.next_deadline()]);
        self.half_written.values().copied().chain(timers.into_iter().chain(followers).flatten()).min()
    }

    fn awaited_exits(&self) -> Vec<Process> {
        self.followers
            .values()
            .flat_map(|it| it.suspects.iter().copied().chain(it.team.processes()))
            .collect()
    }

    fn follows(&self, key: &SessionKey) -> bool {
        self.followers.contains_key(key)
    }

    fn version(&self, key: &SessionKey) -> Option<String> {
        self.followers.get(key)?.entry.version.clone()
    }

    fn output(&self, session: &Session, task: &Task) -> Option<Output> {
        let path = output::path_of(session, task, self.followers.get(session.key()))?;
        Some(Output { path, task_of: layout::task_of_output, alias: None })
    }

    fn records(&self, key: &SessionKey) -> Vec<PathBuf> {
        let transcripts = self.followers.get(key).into_iter().flat_map(|follower| &follower.transcripts);
        transcripts
            .filter(|(_, transcript)| transcript.conversation.is_some())
            .map(|(path, _)| path.clone())
            .collect()
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        Some(recap::of_session(self.followers.get(session.key())?, since))
    }

    fn errand(&self, session: &Session, subagent: &Task) -> Option<Later<Errand>> {
        recap::of_subagent(self.followers.get(session.key())?, &subagent.facts.id)
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        Some(self)
    }

    fn formats(&self) -> Option<&dyn Formats> {
        Some(self)
    }
}

impl Claude {
    fn path_changed(&mut self, path: &Path, world: &mut dyn World) {
        if self.is_registry(path.parent()) {
            return self.read_entry(path, world);
        }
        let concerned = self.followers.iter().filter(|(_, follower)| follower.is_concerned_by(path));
        for key in concerned.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.learn_who_writes(&key, world);
            self.with_follower(&key, world, |follower, sink| follower.path_changed(path, sink));
        }
        self.unregistered_changed(path, world);
        self.plugin_may_have_changed(path, world);
        self.projects.path_changed(path);
        if self.is_registry(Some(path)) {
            self.find_sessions(world);
        }
    }

    fn is_registry(&self, folder: Option<&Path>) -> bool {
        self.roots.iter().any(|root| folder == Some(&layout::registry_folder(root)))
    }

    fn begin_following(&mut self, key: &SessionKey, mut follower: Follower, world: &mut dyn World) {
        let entry = follower.entry.clone();
        follower.company = company(&self.entries, &follower.entry_path, &entry);
        follower.outlived_another =
            self.last_words.values().any(|(id, at)| *id == entry.session && *at > entry.session_since);
        follower.abridgement = self.abridgement.take();
        let began = if follower.is_dead { Time::default() } else { entry.started_at };
        world.found(key, began, &mut |sink| follower.entry_changed(entry.clone(), sink));
        follower.abridgement = None;
        self.followers.insert(key.clone(), follower);
    }

    fn with_follower(
        &mut self,
        key: &SessionKey,
        world: &mut dyn World,
        action: impl FnOnce(&mut Follower, &mut Sink),
    ) {
        let Some(follower) = self.followers.get_mut(key) else { return };
        let mut sink = world.sink(key);
        let entry = self.entries.get(&follower.entry_path).unwrap_or(&follower.entry);
        follower.company = company(&self.entries, &follower.entry_path, entry);
        action(follower, &mut sink);
        follower.may_have_leftovers |= sink.reply_closed;
        if std::mem::take(&mut follower.folders_changed) {
            world.renew_watches();
        }
    }
}

fn company(entries: &BTreeMap<PathBuf, Entry>, own_path: &Path, own: &Entry) -> Option<Company> {
    let others = entries.iter().filter(|(path, _)| path.as_os_str() != own_path.as_os_str());
    sharing::company_of(&own.session, others.map(|(_, entry)| entry))
}
