//! The handle on an observer, whether a task keeps that up to date or it looks only once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};
use trueidle_agents::Adapter;
use trueidle_lifecycle::{SessionId, SessionKey, TaskRef};
use trueidle_view::{Alert, Snapshot};

use super::runtime::{Job, Update, run};
use crate::Places;
use crate::act::resume::PendingResume;
use crate::error::ActionError;
use crate::inspect::output::OutputSource;
use crate::machines::Remote;
use crate::observe::{Observer, Role};
use crate::threads::lock;

/// A running engine's task goes on until the last handle is dropped.
#[derive(Clone)]
pub struct Engine {
    access: Access,
    pub(super) memory: Arc<Mutex<Memory>>,
}

#[derive(Clone)]
enum Access {
    Running(mpsc::UnboundedSender<Job>),
    SingleLook(Arc<Mutex<Observer>>),
}

/// What one request leaves for the next.
#[derive(Default)]
pub(super) struct Memory {
    pub resumes: BTreeMap<SessionId, ResumePlace>,
    /// The output that was last read, for its last lines.
    pub output: Option<(TaskRef, OutputSource)>,
    /// A single look has no links of its own, so it opens one to a machine when a request first
    /// needs it.
    links: BTreeMap<String, Remote>,
}

pub(super) enum ResumePlace {
    Here(Box<PendingResume>),
    /// The session's machine remembers the pane.
    There(Remote),
}

impl Engine {
    /// The caller runs the returned task on a tokio runtime. `on_update` gets a snapshot at the
    /// start and after each change, and each alert after the snapshot that explains it.
    pub fn start(
        adapters: Vec<Box<dyn Adapter>>,
        places: Places,
        role: Role,
        mut on_update: impl FnMut(Update) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        Self::publishing(adapters, places, role, move |_, snapshot, alerts| {
            if let Some(snapshot) = snapshot {
                on_update(Update::Snapshot(snapshot));
            }
            for alert in alerts {
                on_update(Update::Alert(alert));
            }
        })
    }

    /// Starts an engine for a caller that needs the observer itself after each round.
    pub(crate) fn publishing(
        adapters: Vec<Box<dyn Adapter>>,
        places: Places,
        role: Role,
        publish: impl FnMut(&mut Observer, Option<Arc<Snapshot>>, Vec<Alert>) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let (jobs, inbox) = mpsc::unbounded_channel();
        let engine = Self {
            access: Access::Running(jobs),
            memory: Arc::default(),
        };
        (engine, run(places, adapters, role, inbox, publish))
    }

    /// For a command that looks once, acts, and exits.
    pub fn of_a_single_look(observer: Observer) -> Self {
        Self {
            access: Access::SingleLook(Arc::new(Mutex::new(observer))),
            memory: Arc::default(),
        }
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.access, Access::Running(_))
    }

    /// Runs `question` on the engine's task, which waits for it.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Observer) -> Result<T, ActionError> + Send + 'static,
    ) -> Result<T, ActionError> {
        let jobs = match &self.access {
            Access::Running(jobs) => jobs,
            Access::SingleLook(observer) => return question(&lock(observer)),
        };
        let (reply, answer) = oneshot::channel();
        _ = jobs.send(Box::new(move |observer| _ = reply.send(question(observer))));
        answer
            .await
            .map_err(|_| ActionError::Refused("TrueIdle is shutting down.".into()))?
    }

    /// The link to the machine of a session that is not on this one.
    pub(super) async fn link_for(&self, session: &SessionKey) -> Result<Remote, ActionError> {
        let session = session.clone();
        let (host, open) = self
            .ask(move |observer| observer.machines.link_for(&session))
            .await?;
        if let Some(remote) = open.or_else(|| lock(&self.memory).links.get(host.as_str()).cloned())
        {
            return Ok(remote);
        }
        let remote = crate::machines::connect(&host).await?;
        lock(&self.memory)
            .links
            .insert(host.to_string(), remote.clone());
        Ok(remote)
    }
}
