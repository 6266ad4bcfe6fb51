//! Codex's adapter. `discovery` finds each loaded thread by its `locks`, `releases` notices one that has gone
//! without a trace, and a `follower` tails a session's rollouts. `leaders` finds its commands' processes, `terminals` lists them, and
//! `plans` says what a Stop ends, or asks the `daemon`. With `codex.approvals`, `waits` has a `listener` tell of
//! approvals, and a `tap` hears the output of a terminal that someone looks at.

mod clients;
mod daemon;
mod discovery;
mod follower;
mod formats;
mod frames;
mod leaders;
mod listener;
mod locks;
mod plans;
mod recap;
mod releases;
mod tap;
mod terminals;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use follower::Follower;
use locks::Lock;
use releases::Releases;
use tap::{Tap, Terminal};
use trueidle_lifecycle::{Agent, Process, Session, SessionId, SessionKey, Task, TaskRef, Time};
use trueidle_system::{ProcessTable, REPORTS_EACH_WRITE};
use waits::Waits;

use super::{commands, layout};
use crate::adapter::{About, Adapter, Change, Formats, Health, LiveOutput, World};
use crate::command_line::Resuming;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::{Problem, Sink};
use crate::recap::{Errand, Later, Recap};

/// Codex keeps its rollouts open, so where that sends no events they are read this often.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Codex {
    roots: BTreeSet<PathBuf>,
    followers: BTreeMap<SessionKey, Follower>,
    /// Locks with no holder, or whose thread has had no prompt yet.
    waiting: Vec<Lock>,
    /// When a waiting thread's rollout last changed. Its first line may not have been whole.
    nudged_at: Time,
    retry_at: Option<Time>,
    polled_at: Time,
    releases: Releases,
    /// The setting `codex.approvals`.
    may_listen: bool,
    waits: Waits,
    taps: Mutex<Vec<(TaskRef, Tap)>>,
    lock_problem: Option<Problem>,
    table_problem: Option<Problem>,
}

impl Adapter for Codex {
    fn about(&self) -> About {
        About {
            agent: Agent::Codex,
            profile: super::PROFILE,
            program: "codex",
            root_name: layout::ROOT_NAME,
            is_root_name: |_| false,
            root_variable: layout::ROOT_VARIABLE,
            owns_root: |root| layout::locks_folder(root).exists(),
            session_tag: Some(commands::SESSION_TAG),
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                self.roots = roots.clone();
                self.find_threads(world);
            }
            Change::Path(path) => self.path_changed(path, world),
            Change::Unread(key) => self.with_follower(key, world, Follower::read),
            Change::AgentExited(key) => self.with_follower(key, world, Follower::end),
            Change::TaskExited(key) => {
                self.followers.get_mut(key).into_iter().for_each(|it| it.may_have_leftovers = true);
            }
            Change::Forgotten(key) => {
                // A lock file that is left behind may be taken again.
                let follower = self.followers.remove(key);
                self.waiting
                    .extend(follower.iter().flat_map(Follower::locks).filter(|it| it.is_there()).cloned());
            }
            Change::TasksChanged(_) | Change::Exit(_) => {}
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        let locks_or_root = |root: &PathBuf| {
            Some(layout::locks_folder(root)).filter(|it| it.exists()).unwrap_or(root.clone())
        };
        let rollouts = self.rollouts().filter_map(Path::parent).map(Path::to_owned);
        let awaited = self.waiting.iter().flat_map(Lock::folders);
        self.roots.iter().map(locks_or_root).chain(rollouts).chain(awaited).collect()
    }

    fn health(&self) -> Health {
        let in_files = self.followers.values().flat_map(Follower::problems);
        Health {
            problems: self
                .lock_problem
                .iter()
                .chain(&self.table_problem)
                .cloned()
                .chain(in_files)
                .chain(self.waits.problems())
                .collect(),
            unknowns: self.followers.values().flat_map(Follower::unknowns).sum(),
        }
    }

    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal> {
        plans::plan(target, self, processes)
    }

    fn resuming(&self) -> Option<&'static Resuming> {
        Some(&super::arguments::RESUMING)
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["codex".into(), "resume".into(), id.to_string()]
    }

    fn configure(&mut self, settings: &serde_json::Value) {
        self.may_listen = settings["codex"]["approvals"] == true;
    }

    fn advance(&mut self, world: &mut dyn World) {
        let now = world.now();
        if self.retry_at.is_some_and(|due| due <= now) {
            self.find_threads(world);
        }
        if self.next_poll().is_some_and(|due| due <= now || self.polled_at > now) {
            self.polled_at = now;
            self.with_each_follower(world, Follower::read);
        }
        self.check_releases(world);
        self.probe(world);
        self.waits.advance(self.may_listen, &self.followers, world);
        self.taps.get_mut().unwrap_or_else(PoisonError::into_inner).retain(
            |(TaskRef { session, task }, _)| {
                self.may_listen
                    && world
                        .lifecycle()
                        .session(session)
                        .and_then(|it| it.task(task))
                        .is_some_and(Task::is_live)
            },
        );
    }

    fn next_deadline(&self) -> Option<Time> {
        [self.retry_at, self.next_poll(), self.next_release_check(), self.waits.due]
            .into_iter()
            .flatten()
            .min()
    }

    fn awaits_answer(&self) -> bool {
        self.waits.awaits_answer
    }

    fn servers(&self, table: &dyn ProcessTable) -> Vec<u32> {
        // The file that names one outlives it.
        let listens = |pid: &u32| {
            let details = table.find(*pid).ok().flatten().and_then(|it| table.details(it.id, &[]).ok()?);
            details.is_some_and(|details| commands::is_shared_host(&details.arguments))
        };
        self.roots.iter().filter_map(|root| daemon::pid_in(root)).filter(listens).collect()
    }

    fn version(&self, key: &SessionKey) -> Option<String> {
        self.followers.get(key)?.version.clone()
    }

    fn client(&self, session: &Session, table: &dyn ProcessTable) -> Option<Process> {
        self.client_of(session.key(), table)
    }

    fn live_output(&self, session: &Session, task: &Task, offset: u64) -> Option<LiveOutput> {
        let is_a_terminal = task.facts.kind.has_process() && !task.leftover;
        let follower = self.followers.get(session.key()).filter(|_| self.may_listen && is_a_terminal)?;
        let thread = task.facts.parent.as_ref().map_or(follower.id.clone(), |id| id.as_str().into());
        let terminal = Terminal { socket: follower.daemon()?.clone(), thread, call: task.facts.id.clone() };
        let sessions = self.followers.values().filter(|other| other.daemon() == follower.daemon()).count();
        let target = TaskRef { session: session.key().clone(), task: task.facts.id.clone() };
        let mut taps = self.taps.lock().unwrap_or_else(PoisonError::into_inner);
        let index = taps.iter().position(|(tapped, _)| *tapped == target).unwrap_or_else(|| {
            taps.push((target, Tap::default()));
            taps.len() - 1
        });
        Some(taps[index].1.read(terminal, sessions, offset))
    }

    fn records(&self, key: &SessionKey) -> Vec<PathBuf> {
        let root_thread = self.followers.get(key).and_then(|follower| follower.threads.get(&follower.id));
        Vec::from_iter(root_thread.map(|rollout| rollout.path.clone()))
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        Some(recap::of_session(self.followers.get(session.key())?, session, since))
    }

    fn errand(&self, session: &Session, subagent: &Task) -> Option<Later<Errand>> {
        let rollout = self.followers.get(session.key())?.threads.get(&subagent.facts.id.as_str().into())?;
        Some(recap::of_subagent(rollout.path.clone()))
    }

    fn formats(&self) -> Option<&dyn Formats> {
        Some(self)
    }
}

impl Codex {
    fn rollouts(&self) -> impl Iterator<Item = &Path> {
        self.followers.values().flat_map(Follower::rollouts)
    }

    fn next_poll(&self) -> Option<Time> {
        let must_poll = !REPORTS_EACH_WRITE && self.followers.values().any(|follower| !follower.has_ended);
        must_poll.then(|| self.polled_at + POLL_INTERVAL)
    }

    fn with_each_follower(&mut self, world: &mut dyn World, action: impl Fn(&mut Follower, &mut Sink)) {
        for (key, follower) in self.followers.iter_mut().filter(|(_, follower)| !follower.has_ended) {
            action(follower, &mut world.sink(key));
        }
    }

    fn with_follower(
        &mut self,
        key: &SessionKey,
        world: &mut dyn World,
        action: impl FnOnce(&mut Follower, &mut Sink),
    ) {
        if let Some(follower) = self.followers.get_mut(key).filter(|follower| !follower.has_ended) {
            action(follower, &mut world.sink(key));
        }
    }
}
