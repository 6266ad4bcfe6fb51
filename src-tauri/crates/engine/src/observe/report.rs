//! What an observer can say of its sessions.

use std::collections::BTreeMap;

use trueidle_agents::{Health, Problem, SessionRecords};
use trueidle_lifecycle::{Ending, SessionKey, TaskRef, Time};
use trueidle_view::{Finished, Snapshot};

use super::budget;
use super::observer::Observer;
use super::role::Role;
use crate::awake::Hold;
use crate::{Budget, History, Host, now};

impl Observer {
    pub fn snapshot(&self, now: Time) -> Snapshot {
        let Health { problems, unknowns } = self.health();
        let has_an_unfollowed_agent = problems
            .iter()
            .any(|problem| matches!(problem, Problem::UnfollowedAgent(_)));
        let problems = self
            .settings
            .in_force
            .problems
            .iter()
            .cloned()
            .chain(problems.iter().map(Problem::to_string));
        let is_listed = |key: &SessionKey| {
            let reading = self.sessions.state.readings.get(key);
            reading.is_none_or(|reading| !reading.is_unlisted)
        };
        let problems = problems.chain(self.command_failure.problem());
        let hold = self.keep_awake.hold();
        let problems = problems.chain(match &hold {
            Hold::Failed(cause) => Some(format!("Cannot keep the computer awake: {cause}.")),
            Hold::Held | Hold::Released => None,
        });
        let mut snapshot = Snapshot {
            keeping_awake: matches!(hold, Hold::Held),
            budgets_to_enforce: self.sessions_over_budget(now),
            notifications_paused: self.settings.in_force.settings.notifications.paused,
            unrecognised: unknowns.0,
            has_an_unfollowed_agent,
            problems: problems.collect(),
            ..trueidle_view::snapshot_where(&self.sessions.state.lifecycle, now, is_listed)
        };
        self.machines
            .add_to(&mut snapshot, &self.sessions.state.lifecycle);
        if self.role != Some(Role::Serving) {
            self.history
                .unseen
                .add_to(&mut snapshot, &self.sessions.state.lifecycle);
        }
        snapshot
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.settings.in_force.settings.budget
    }

    /// What is still unread of a session could hold a later prompt.
    fn sessions_over_budget(&self, now: Time) -> Vec<SessionKey> {
        let state = &self.sessions.state;
        let mut keys = Vec::new();
        for session in state.lifecycle.sessions() {
            let is_behind = state
                .readings
                .get(session.key())
                .is_some_and(|reading| reading.is_behind);
            if !is_behind && budget::passed_limit(session, self.budget(), now).is_some() {
                keys.push(session.key().clone());
            }
        }
        keys
    }

    /// What could not be read or understood, apart from the settings.
    pub fn health(&self) -> Health {
        let mut health = Health {
            problems: self.sessions.journals.problems().collect(),
            ..Health::default()
        };
        for adapter in &self.sessions.adapters {
            health.add(adapter.health());
        }
        health.problems.extend(self.history.problem());
        // Sessions can share a file.
        health.problems.dedup();
        health
    }

    pub fn command_has_failed(&self) -> bool {
        self.command_failure.problem().is_some()
    }

    /// How many live sessions each version of each agent has, by the agent's name.
    pub fn versions(&self) -> BTreeMap<(&'static str, Option<String>), usize> {
        let mut counts = BTreeMap::new();
        for session in self
            .sessions
            .state
            .lifecycle
            .sessions()
            .filter(|session| session.is_listed() && !session.has_exited())
        {
            let version = self
                .sessions
                .records_of(session)
                .and_then(SessionRecords::version);
            *counts.entry((session.profile().name, version)).or_default() += 1;
        }
        counts
    }

    /// The tasks that have failed, in a session of this machine or in the history, each with its
    /// name.
    pub fn failed_tasks(&self) -> BTreeMap<TaskRef, String> {
        let mut all = BTreeMap::new();
        for session in self.sessions.state.lifecycle.sessions() {
            for task in session
                .badly_ended_tasks()
                .filter(|task| task.bad_ending() == Some(Ending::Failed))
            {
                let target = TaskRef {
                    session: session.key().clone(),
                    task: task.facts.id.clone(),
                };
                all.insert(target, task.name().to_owned());
            }
        }
        for rest in History::of(self.places()).read(now()).rests {
            for task in rest.tasks.into_iter().filter(|task| task.output.is_some()) {
                all.insert(
                    TaskRef {
                        session: rest.key.clone(),
                        task: task.id,
                    },
                    task.description,
                );
            }
        }
        all
    }

    /// `None` for a session of this machine.
    pub fn host_of(&self, key: &SessionKey) -> Option<&Host> {
        self.machines.host_of(key)
    }

    /// For another machine: a reading of all that finished here between `since` and the start of
    /// this engine.
    pub(crate) fn plan_rests_since(
        &self,
        since: Time,
    ) -> impl FnOnce() -> Vec<Finished> + Send + use<> {
        self.history
            .missed
            .plan_rests_since(&self.sessions, &self.settings.in_force, since)
    }
}
