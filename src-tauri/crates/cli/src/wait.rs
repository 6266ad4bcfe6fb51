//! `wait`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::sync::mpsc;
use trueidle_agents::processes::descends_from;
use trueidle_engine::{Engine, Places, Role, Update};
use trueidle_lifecycle::{AlertKind, SessionKey, SessionState};
use trueidle_system::{Handle, ProcessTable, SystemTable};
use trueidle_view::{MachineState, SessionView, Snapshot};

use crate::exit::Exit;
use crate::look::Look;
use crate::names::Names;
use crate::runtime::block_on;
use crate::{exit, output, table};

/// The engine needs a moment to report on an agent whose exit we have seen for ourselves.
const LAST_WORDS: Duration = Duration::from_secs(1);

enum Target {
    Every,
    Session(SessionKey),
    /// A machine that has two names lists it under either, so it is known by its id too.
    Elsewhere {
        host: String,
        key: SessionKey,
        id: String,
    },
    /// An agent that may not have registered yet, or whatever launches it.
    Process(u32),
}

pub fn wait(
    session: Option<String>,
    pid: Option<u32>,
    timeout: Option<Duration>,
) -> anyhow::Result<u8> {
    let target = match (session, pid) {
        (Some(word), _) => {
            let (look, named) = Look::for_the_only(&word, Names::of_sessions)
                .context("there is nothing to wait for")?;
            match look.host_of(&named.session) {
                Some(host) => Target::Elsewhere {
                    host: host.to_string(),
                    key: named.session,
                    id: named.id,
                },
                None => Target::Session(named.session),
            }
        }
        (_, Some(pid)) => Target::Process(pid),
        _ => Target::Every,
    };
    let places = Places::from_environment()?;
    let (sender, updates) = mpsc::unbounded_channel();
    let on_update = move |update| _ = sender.send(update);
    block_on(async {
        let _engine = match target {
            Target::Elsewhere { .. } => spawned(Engine::start(
                trueidle_agents::all(),
                places,
                Role::AllMachines,
                on_update,
            )),
            _ => spawned(Engine::start(
                trueidle_agents::all(),
                places,
                Role::ThisMachine,
                on_update,
            )),
        };
        let mut waiter = Waiter {
            target,
            updates,
            outcomes: BTreeMap::new(),
            latest: None,
            lost: BTreeMap::new(),
        };
        match tokio::time::timeout(timeout.unwrap_or(Duration::MAX), waiter.until_rest()).await {
            Ok(code) => code,
            Err(_) => {
                output::warn("timed out, with this still going:");
                for line in waiter
                    .latest
                    .iter()
                    .flat_map(|snapshot| table::render(snapshot, usize::MAX))
                {
                    output::note(&line);
                }
                Ok(exit::TIMED_OUT)
            }
        }
    })?
}

fn spawned((engine, task): (Engine, impl Future<Output = ()> + Send + 'static)) -> Engine {
    tokio::spawn(task);
    engine
}

struct Waiter {
    target: Target,
    updates: mpsc::UnboundedReceiver<Update>,
    /// The sessions that we wait for, each with its project and how it last came to rest.
    outcomes: BTreeMap<SessionKey, (String, Option<AlertKind>)>,
    latest: Option<Snapshot>,
    /// The projects of the sessions that had gone silent at work before we began. A killed
    /// container leaves one for good.
    lost: BTreeMap<SessionKey, String>,
}

impl Waiter {
    async fn until_rest(&mut self) -> anyhow::Result<u8> {
        let launcher = match self.target {
            Target::Process(pid) => SystemTable
                .find(pid)?
                .map(|entry| Handle::pin(entry.id))
                .transpose()?
                .flatten(),
            _ => None,
        };
        let launcher_gone = async {
            if let Some(launcher) = launcher {
                _ = launcher.exited().await;
            }
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::pin!(launcher_gone);
        loop {
            let update = tokio::select! {
                biased;
                update = self.updates.recv() => update.context("the engine has stopped")?,
                () = &mut launcher_gone, if self.outcomes.is_empty() && matches!(self.target, Target::Process(_)) => bail!(Exit::usage("that process is gone, and no session of it was seen")),
            };
            self.take(update);
            // An alert follows the snapshot that it belongs to.
            while let Ok(update) = self.updates.try_recv() {
                self.take(update);
            }
            if let (Target::Elsewhere { host, .. }, Some(latest)) = (&self.target, &self.latest) {
                let machine = latest.machines.iter().find(|machine| machine.host == *host);
                if machine
                    .with_context(|| format!("{host} was removed"))?
                    .state
                    != MachineState::Connected
                {
                    continue;
                }
            }
            if self.outcomes.is_empty() && self.misses_an_agent() {
                return Ok(self.verdict());
            }
            if self.outcomes.is_empty() && !matches!(self.target, Target::Process(_)) {
                bail!(Exit::usage(
                    "no agent is running, so there is nothing to wait for"
                ));
            }
            if !self.outcomes.is_empty()
                && self
                    .latest
                    .as_ref()
                    .is_some_and(|latest| latest.sessions.is_empty())
            {
                return Ok(self.verdict());
            }
        }
    }

    fn concerns(&self, session: &SessionView) -> bool {
        match &self.target {
            // An agent that waits for itself would wait for ever.
            Target::Every => {
                let runs_us = session
                    .pid
                    .is_some_and(|pid| descends_from(&SystemTable, std::process::id(), pid));
                session.state != SessionState::Ended
                    && !(runs_us && (!session.shared_host || is_named_by_our_environment(session)))
            }
            Target::Session(key) => session.key == *key,
            Target::Elsewhere { host, key, id } => {
                session.key == *key
                    || (session.id.as_str() == id && session.machine.as_ref() != Some(host))
            }
            Target::Process(pid) => {
                self.outcomes.is_empty()
                    && session
                        .pid
                        .is_some_and(|agent| descends_from(&SystemTable, agent, *pid))
            }
        }
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::Alert(alert)
                if matches!(
                    alert.kind,
                    AlertKind::NeedsInput
                        | AlertKind::Runaway
                        | AlertKind::Waiting
                        | AlertKind::OverBudget
                ) => {}
            Update::Alert(alert) => {
                _ = self
                    .outcomes
                    .entry(alert.key)
                    .and_modify(|(_, outcome)| *outcome = Some(alert.kind))
            }
            Update::Snapshot(snapshot) => {
                let mut snapshot = Arc::unwrap_or_clone(snapshot);
                self.lost.retain(|key, _| {
                    snapshot
                        .sessions
                        .iter()
                        .any(|session| session.key == *key && session.is_lost)
                });
                for session in &snapshot.sessions {
                    if self.latest.is_none()
                        && matches!(self.target, Target::Every)
                        && session.is_lost
                        && !session.at_rest
                    {
                        self.lost.insert(session.key.clone(), session.project());
                    }
                    if self.outcomes.contains_key(&session.key) || self.concerns(session) {
                        let outcome = if session.over_budget.is_some() {
                            Some(AlertKind::OverBudget)
                        } else {
                            session.last_rest.as_ref().map(|rest| rest.kind)
                        };
                        self.outcomes
                            .insert(session.key.clone(), (session.project(), outcome));
                    }
                }
                let unfinished = snapshot
                    .left_unfinished
                    .iter()
                    .map(|key| (key, AlertKind::Unfinished));
                for (key, kind) in unfinished.chain(
                    snapshot
                        .ended_failed
                        .iter()
                        .map(|key| (key, AlertKind::Failed)),
                ) {
                    self.outcomes
                        .entry(key.clone())
                        .and_modify(|(_, outcome)| *outcome = Some(kind));
                }
                let needs_a_turn = |session: &SessionView| {
                    matches!(self.target, Target::Process(_))
                        && !session.has_worked
                        && session.state != SessionState::Ended
                };
                snapshot.sessions.retain(|session| {
                    self.outcomes.contains_key(&session.key)
                        && !self.lost.contains_key(&session.key)
                });
                snapshot
                    .sessions
                    .retain(|session| !session.at_rest || needs_a_turn(session));
                snapshot.ended = Vec::new();
                snapshot.more_ended = 0;
                self.latest = Some(snapshot);
            }
        }
    }

    /// Whether we are to wait for every agent, and one of them cannot be followed.
    fn misses_an_agent(&self) -> bool {
        matches!(self.target, Target::Every)
            && self
                .latest
                .as_ref()
                .is_some_and(|latest| latest.has_an_unfollowed_agent)
    }

    fn verdict(&self) -> u8 {
        let code_of = |(project, outcome): &(String, Option<AlertKind>)| {
            let (code, what) = match outcome {
                Some(AlertKind::Failed) => (exit::FAILED, "failed"),
                Some(AlertKind::Unfinished) => (exit::UNFINISHED, "ended with work unfinished"),
                Some(AlertKind::Stalled) => (exit::UNFINISHED, "has stalled"),
                Some(AlertKind::OverBudget) => (exit::UNFINISHED, "has passed its budget"),
                _ => return 0,
            };
            output::warn(&format!("the session in {project} {what}"));
            code
        };
        let code = self.outcomes.values().map(code_of).max().unwrap_or(0);
        for project in self.lost.values() {
            output::warn(&format!(
                "the session in {project} went silent at work, and TrueIdle cannot see its process"
            ));
        }
        if self.misses_an_agent() {
            output::warn("an agent is running that cannot be followed; `trueidle status` says why");
        }
        if self.lost.is_empty() && !self.misses_an_agent() {
            code
        } else {
            exit::UNFINISHED
        }
    }
}

fn is_named_by_our_environment(session: &SessionView) -> bool {
    let mut tags = trueidle_agents::specs().map(|spec| spec.commands.session_tag);
    tags.any(|tag| std::env::var(tag).is_ok_and(|id| id == session.id.as_str()))
}
