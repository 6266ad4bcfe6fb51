//! What a program may ask of a running engine. Each action is planned on the engine's task, and
//! whatever can wait is done apart from it.

use tokio::sync::{mpsc, oneshot};
use trueidle_agents::adapter::{Adapter, live_agents};
use trueidle_agents::recap::{Errand, Later, Recap};
use trueidle_lifecycle::{Alert, SessionKey, TaskRef};

use crate::runtime::{Request, run};
use crate::{ActionError, Excerpt, Ignore, Observer, Places, Resume, Scope, TaskDetails, Update, WayBack};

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
        let (requests, inbox) = mpsc::unbounded_channel();
        (Self { requests }, run(places, adapters, inbox, on_update))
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

/// Actions on an exact target, as a click gives.
#[doc(hidden)]
impl Engine {
    pub async fn stop_task(&self, target: TaskRef) -> Result<(), ActionError> {
        self.ask(move |observer| observer.plan_stop_task(&target)).await?.carry_out().await
    }

    /// Returns how many were stopped.
    pub async fn stop_tasks(&self, session: SessionKey) -> Result<usize, ActionError> {
        self.ask(move |observer| observer.plan_stop_tasks(&session)).await?.carry_out().await
    }

    pub async fn interrupt_turn(&self, session: SessionKey) -> Result<(), ActionError> {
        self.ask(move |observer| observer.plan_interrupt_turn(&session)).await?.carry_out().await
    }

    pub async fn reset_session(&self, session: SessionKey) -> Result<Resume, ActionError> {
        self.ask(move |observer| observer.plan_reset_session(&session)).await?.carry_out().await
    }

    pub async fn reset_with_a_way_back(&self, session: SessionKey) -> Result<WayBack, ActionError> {
        self.ask(move |observer| observer.plan_reset_session(&session))
            .await?
            .carry_out_with_a_way_back()
            .await
    }

    pub async fn resume(&self, way_back: WayBack) -> Result<(), ActionError> {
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

    /// Returns what to offer instead, if the terminal cannot be reached.
    pub async fn show_terminal(&self, session: SessionKey) -> Result<Option<Resume>, ActionError> {
        let route = self.ask(move |observer| observer.route_to(&session)).await?;
        on_a_thread(move || (!route.follow_from(None)).then_some(route.resume)).await
    }

    /// Returns the task's name.
    pub async fn ignore_task(&self, target: TaskRef, how: Ignore) -> anyhow::Result<String> {
        let choice = self.ask(move |observer| observer.plan_choice(&target)).await?;
        on_a_thread(move || choice.record(how, &Scope::default())).await?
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
        let sighting = self.ask(move |observer| anyhow::Ok(observer.plan_sighting(session))).await?;
        on_a_thread(move || sighting.record().map(drop)).await?
    }

    pub async fn recap(&self, session: SessionKey) -> anyhow::Result<Option<Recap>> {
        read_later(self.ask(move |observer| observer.plan_recap(&session)).await).await
    }

    pub async fn errand(&self, subagent: TaskRef) -> anyhow::Result<Option<Errand>> {
        read_later(self.ask(move |observer| observer.plan_errand(&subagent)).await).await
    }

    /// The end of what a failed task printed.
    pub async fn past_output(&self, target: TaskRef) -> Result<Option<String>, ActionError> {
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

    /// Returns what to offer instead, if the terminal cannot be reached.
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
