//! What a program may ask of a running engine. Each action is planned on the engine's task, and
//! whatever can wait is done apart from it.

use tokio::sync::{mpsc, oneshot};
use trueidle_agents::adapter::{Adapter, live_agents};
use trueidle_agents::recap::{Errand, Later, Recap};
use trueidle_lifecycle::{Alert, SessionKey, Snapshot, TaskRef};

use crate::machines::is_of_another_machine;
use crate::runtime::{Request, Role, run};
use crate::{
    ActionError, Excerpt, Ignore, Miss, Observer, Places, Remote, Resume, Resumed, Scope, Start, TaskDetails,
    Update, WayBack, plugin,
};

/// A notification waits for it, and a tmux or an X server may hang.
const LONGEST_FORESIGHT: std::time::Duration = std::time::Duration::from_secs(2);

/// A handle on the engine's task, which runs until the last handle is dropped.
#[derive(Clone, Debug)]
pub struct Engine {
    requests: mpsc::UnboundedSender<Request>,
}

impl Engine {
    /// The caller runs the returned task on a tokio runtime. `on_update` gets a snapshot at the start
    /// and after each change, and each alert after the snapshot that explains it.
    pub fn new(
        places: Places,
        on_update: impl FnMut(Update) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        Self::with_adapters(trueidle_agents::all(), places, on_update)
    }

    #[doc(hidden)]
    pub fn with_adapters(
        adapters: Vec<Box<dyn Adapter>>,
        places: Places,
        on_update: impl FnMut(Update) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        Self::in_role(adapters, places, Role::ThisMachine, one_by_one(on_update))
    }

    /// As [`Self::new`], with the sessions of the other machines in the settings too.
    #[doc(hidden)]
    pub fn with_machines(
        places: Places,
        on_update: impl FnMut(Update) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        Self::in_role(trueidle_agents::all(), places, Role::AllMachines, one_by_one(on_update))
    }

    pub(crate) fn in_role(
        adapters: Vec<Box<dyn Adapter>>,
        places: Places,
        role: Role,
        publish: impl FnMut(&mut Observer, Option<Snapshot>, Vec<Alert>) + Send,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let (requests, inbox) = mpsc::unbounded_channel();
        (Self { requests }, run(places, adapters, role, inbox, publish))
    }

    /// `None` for a session of this machine.
    async fn remote_of(&self, session: &SessionKey) -> Result<Option<Remote>, ActionError> {
        if !is_of_another_machine(session) {
            return Ok(None);
        }
        let session = session.clone();
        self.ask(move |observer| observer.machines.remote_of(&session).map(Some)).await
    }

    /// Runs `question` on the engine's task, which waits for it.
    pub async fn ask<T: Send + 'static, Error: From<ActionError> + Send + 'static>(
        &self,
        question: impl FnOnce(&Observer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        _ = self.requests.send(Box::new(move |observer| _ = reply.send(question(observer))));
        answer.await.map_err(|_| ActionError::Refused("TrueIdle is shutting down.".into()))?
    }
}

fn one_by_one(mut on_update: impl FnMut(Update)) -> impl FnMut(&mut Observer, Option<Snapshot>, Vec<Alert>) {
    move |_, snapshot, alerts| {
        let alerts = alerts.into_iter().map(Update::Alert);
        snapshot.into_iter().map(Update::Snapshot).chain(alerts).for_each(&mut on_update);
    }
}

/// Actions on an exact target, as a click gives. One of another machine is passed to that machine.
#[doc(hidden)]
impl Engine {
    pub async fn stop_task(&self, target: TaskRef) -> Result<(), ActionError> {
        if let Some(remote) = self.remote_of(&target.session).await? {
            return remote.stop_task(&target).await;
        }
        self.ask(move |observer| observer.plan_stop_task(&target)).await?.carry_out().await
    }

    /// Returns how many were stopped.
    pub async fn stop_tasks(&self, session: SessionKey) -> Result<usize, ActionError> {
        if let Some(remote) = self.remote_of(&session).await? {
            return remote.stop_tasks(&session).await;
        }
        self.ask(move |observer| observer.plan_stop_tasks(&session)).await?.carry_out().await
    }

    pub async fn interrupt_turn(&self, session: SessionKey) -> Result<(), ActionError> {
        if let Some(remote) = self.remote_of(&session).await? {
            return remote.interrupt_turn(&session).await;
        }
        self.ask(move |observer| observer.plan_interrupt_turn(&session)).await?.carry_out().await
    }

    pub async fn reset_session(&self, session: SessionKey) -> Result<Resume, ActionError> {
        if let Some(remote) = self.remote_of(&session).await? {
            return Ok(remote.reset(&session, false).await?.resume);
        }
        self.ask(move |observer| observer.plan_reset_session(&session)).await?.carry_out().await
    }

    pub async fn reset_with_a_way_back(&self, session: SessionKey) -> Result<WayBack, ActionError> {
        if let Some(remote) = self.remote_of(&session).await? {
            return remote.reset(&session, true).await;
        }
        self.ask(move |observer| observer.plan_reset_session(&session))
            .await?
            .carry_out_with_a_way_back()
            .await
    }

    pub async fn resume(&self, way_back: WayBack) -> Result<Resumed, ActionError> {
        if way_back.is_on_another_machine() {
            return way_back.take().await;
        }
        let id = way_back.resume.session.clone();
        self.ask(move |observer| {
            match live_agents(&observer.state.lifecycle).find(|(_, session)| *session.id() == id) {
                Some(_) => Err(ActionError::Refused("The conversation is open again already.".into())),
                None => Ok(()),
            }
        })
        .await?;
        way_back.take().await
    }

    /// Returns something if the terminal cannot be reached. Offer it only once the session has ended.
    pub async fn show_terminal(&self, session: SessionKey) -> Result<Option<Resume>, ActionError> {
        let key = session.clone();
        let resume = self
            .ask(move |it| it.resume_there(&key).map_or_else(|| it.resume_of(it.session(&key)?), Ok))
            .await?;
        Ok(self.reach_terminal(session, Start::Desktop).await?.map(|_| resume))
    }

    /// Returns why not, if the terminal cannot be reached.
    #[doc(hidden)]
    pub async fn reach_terminal(
        &self,
        session: SessionKey,
        start: Start,
    ) -> Result<Option<Miss>, ActionError> {
        let key = session.clone();
        let Some((host, ended)) = self.ask(move |it| Ok::<_, ActionError>(it.whereabouts(&key))).await?
        else {
            let route = self.ask(move |observer| observer.route_to(&session)).await?;
            return on_a_thread(move || route.follow_from(start).err()).await;
        };
        // Otherwise "Go to the next" would never get past it.
        self.mark_seen(Some(session.clone()))
            .await
            .map_err(|error| ActionError::Refused(format!("{error:#}")))?;
        Ok(Some(match ended {
            Some(miss) => miss,
            None => Remote::way_to(&host, self.remote_of(&session).await.unwrap_or_default(), &session).await,
        }))
    }

    /// Whether a click on "Go to terminal" would get there.
    #[doc(hidden)]
    pub async fn can_reach_terminal(&self, session: SessionKey) -> bool {
        let Ok(route) = self.ask(move |observer| observer.route_to(&session)).await else { return false };
        let foreseen = tokio::time::timeout(LONGEST_FORESIGHT, on_a_thread(move || route.foresee())).await;
        matches!(foreseen, Ok(Ok(Ok(()))))
    }

    /// Returns the task's name.
    pub async fn ignore_task(&self, target: TaskRef, how: Ignore) -> anyhow::Result<String> {
        self.ignore_task_within(target, how, Scope::default()).await
    }

    pub async fn ignore_task_within(
        &self,
        target: TaskRef,
        how: Ignore,
        scope: Scope,
    ) -> anyhow::Result<String> {
        if let Some(remote) = self.remote_of(&target.session).await? {
            return Ok(remote.ignore_task(&target, how, scope).await?);
        }
        let choice = self.ask(move |observer| observer.plan_choice(&target)).await?;
        on_a_thread(move || choice.record(how, &scope)).await?
    }

    /// For that session's agent alone, and on its machine.
    pub async fn install_plugin_for(&self, session: SessionKey) -> anyhow::Result<()> {
        if let Some(remote) = self.remote_of(&session).await? {
            return Ok(remote.install_plugin_for(&session).await?);
        }
        let look = move |observer: &Observer| {
            anyhow::Ok((observer.places().clone(), observer.session(&session)?.identity().agent))
        };
        let (places, agent) = self.ask(look).await?;
        on_a_thread(move || plugin::install(&places, plugin::Choice::Only(&[agent]))).await?
    }

    /// `None` once the task has ended, or cannot be listened to.
    pub async fn live_output(&self, target: TaskRef, offset: u64) -> Option<(Excerpt, String)> {
        let listen = move |observer: &Observer| {
            observer.task(&target).map(|(session, task)| observer.live_output_of(session, task, offset))
        };
        self.ask(listen).await.ok()?
    }

    /// With no session, every rest.
    pub async fn mark_seen(&self, session: Option<SessionKey>) -> anyhow::Result<()> {
        let key = session.clone();
        let sighting = self.ask(move |observer| anyhow::Ok(observer.plan_sighting(key))).await?;
        on_a_thread(move || sighting.record()).await??;
        // Its rests are in this machine's history, but only its own machine knows of a reply that waits.
        if let Some(session) = session
            && let Ok(Some(remote)) = self.remote_of(&session).await
        {
            remote.mark_seen(&session).await?;
        }
        Ok(())
    }

    pub async fn recap(&self, session: SessionKey) -> anyhow::Result<Option<Recap>> {
        if let Some(remote) = self.remote_of(&session).await? {
            return Ok(remote.recap(&session).await?);
        }
        read_later(self.ask(move |observer| observer.plan_recap(&session)).await).await
    }

    pub async fn errand(&self, subagent: TaskRef) -> anyhow::Result<Option<Errand>> {
        if let Some(remote) = self.remote_of(&subagent.session).await? {
            return Ok(remote.errand(&subagent).await?);
        }
        read_later(self.ask(move |observer| observer.plan_errand(&subagent)).await).await
    }

    /// The end of what a failed task printed.
    pub async fn past_output(&self, target: TaskRef) -> Result<Option<String>, ActionError> {
        if let Ok(Some(remote)) = self.remote_of(&target.session).await
            && let Ok(Some(output)) = remote.past_output(&target).await
        {
            return Ok(Some(output));
        }
        on_a_thread(self.ask(move |observer| Ok::<_, ActionError>(observer.plan_past_output(target))).await?)
            .await
    }

    /// Does what "Don't wait" on a reminder offers. A task that has ended since is passed over.
    pub async fn release(&self, reminder: &Alert) -> anyhow::Result<()> {
        for task in &reminder.held_by {
            let target = TaskRef { session: reminder.key.clone(), task: task.clone() };
            match self.ignore_task(target, Ignore::Once).await {
                Err(error) if !matches!(error.downcast_ref(), Some(ActionError::Gone { .. })) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn task_details(&self, target: TaskRef) -> Result<TaskDetails, ActionError> {
        if let Some(remote) = self.remote_of(&target.session).await? {
            return remote.task_details(&target).await;
        }
        let sources = self.ask(move |observer| observer.live_sources_of(&target)).await?;
        on_a_thread(move || sources.read()).await
    }
}

/// The same actions on an id or the start of one, as a person types it.
impl Engine {
    pub async fn find_session(&self, id: String) -> Result<SessionKey, ActionError> {
        self.ask(move |observer| Ok(observer.find_session(&id)?.key().clone())).await
    }

    pub async fn stop(&self, task: String) -> Result<(), ActionError> {
        self.stop_task(self.ask(move |observer| observer.resolve_task(&task)).await?).await
    }

    pub async fn stop_all(&self, session: String) -> Result<usize, ActionError> {
        self.stop_tasks(self.find_session(session).await?).await
    }

    pub async fn interrupt(&self, session: String) -> Result<(), ActionError> {
        self.interrupt_turn(self.find_session(session).await?).await
    }

    pub async fn reset(&self, session: String) -> Result<Resume, ActionError> {
        self.reset_session(self.find_session(session).await?).await
    }

    /// As [`Self::show_terminal`].
    pub async fn go_to_terminal(&self, session: String) -> Result<Option<Resume>, ActionError> {
        self.show_terminal(self.find_session(session).await?).await
    }
}

/// `None` too if its subject has just ended.
async fn read_later<T: Send + 'static>(
    planned: Result<Option<Later<T>>, ActionError>,
) -> anyhow::Result<Option<T>> {
    match planned {
        Ok(Some(read)) => {
            Ok(Some(anyhow::Context::context(on_a_thread(read).await?, "cannot read its records")?))
        }
        Ok(None) | Err(ActionError::Gone { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub(crate) async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ActionError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ActionError::Refused(error.to_string()))
}
