//! What one machine can ask of another, and how that one carries it out: as it would a click of its own.

use std::sync::Mutex;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use trueidle_lifecycle::{SessionId, SessionKey, TaskRef, Time};

use super::fitting::first_page;
use crate::handle::on_a_thread;
use crate::stream::lock;
use crate::{ActionError, Engine, Ignore, Observer, Scope, TaskDetails, WayBack};

/// At six bytes of JSON for each, it still fits in a line.
pub(super) const MOST_OUTPUT_BYTES: u64 = 512 << 10;

/// A session is named by the key that its own machine gave it, and never by a pid.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    Stop(TaskRef),
    StopAll(SessionKey),
    Interrupt(SessionKey),
    Reset {
        session: SessionKey,
        with_a_way_back: bool,
    },
    /// After a Reset on the same link. It never says what to type.
    Resume(SessionId),
    Ignore {
        task: TaskRef,
        how: Ignore,
        scope: Scope,
    },
    Seen(SessionKey),
    /// What attaches to its tmux or zellij.
    AttachCommand(SessionKey),
    Details(TaskRef),
    Output {
        task: TaskRef,
        offset: u64,
        limit: u64,
    },
    PastOutput(TaskRef),
    Recap(SessionKey),
    Errand(TaskRef),
    InstallPluginFor(SessionKey),
    /// What finished between that time, on its own clock, and the start of this link.
    RestsSince(Time),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct AfterReset {
    pub resume: crate::Resume,
    pub has_a_pane: bool,
    pub refusal: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Details {
    pub details: TaskDetails,
    pub output_note: Option<String>,
    /// When it was read, on the same clock as its times.
    pub at: Time,
}

/// Some of a task's output.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    pub text: String,
    /// Where the next piece begins.
    pub size: u64,
    /// What is missing from output that is heard as it is printed.
    pub note: Option<String>,
    /// It had ended before this was read, so no more will come.
    pub has_ended: bool,
}

pub(super) struct Executor {
    pub engine: Engine,
    pub way_back: Mutex<Option<WayBack>>,
}

impl Executor {
    pub async fn carry_out(&self, order: Value) -> anyhow::Result<Value> {
        let order = Order::deserialize(order)
            .ok()
            .context("The TrueIdle there does not know that request. Update the older of the two.")?;
        let engine = &self.engine;
        Ok(match order {
            Order::Stop(task) => to_value(engine.stop_task(task).await?),
            Order::StopAll(session) => to_value(engine.stop_tasks(session).await?),
            Order::Interrupt(session) => to_value(engine.interrupt_turn(session).await?),
            Order::Reset { session, with_a_way_back } => {
                to_value(self.reset(session, with_a_way_back).await?)
            }
            Order::Resume(session) => {
                let way_back = lock(&self.way_back).take_if(|it| it.resume.session == session);
                to_value(engine.resume(way_back.context("There is nothing to resume.")?).await?)
            }
            Order::Ignore { task, how, scope } => {
                to_value(engine.ignore_task_within(task, how, scope).await?)
            }
            Order::Seen(session) => to_value(engine.mark_seen(Some(session)).await?),
            Order::AttachCommand(session) => {
                let route = engine.ask(move |observer| observer.route_to(&session)).await?;
                to_value(on_a_thread(move || route.attach_command()).await?)
            }
            Order::Details(task) => {
                let details = engine.task_details(task).await?;
                to_value(Details { output_note: details.output_note.clone(), details, at: crate::now() })
            }
            Order::Output { task, offset, limit } => to_value(self.output(task, offset, limit).await?),
            Order::PastOutput(task) => to_value(engine.past_output(task).await?),
            Order::Recap(session) => to_value(engine.recap(session).await?),
            Order::Errand(task) => to_value(engine.errand(task).await?),
            Order::InstallPluginFor(session) => to_value(engine.install_plugin_for(session).await?),
            Order::RestsSince(since) => {
                let find = engine.ask(move |observer| anyhow::Ok(observer.plan_rests_since(since))).await?;
                to_value(first_page(on_a_thread(find).await?))
            }
        }?)
    }

    async fn reset(&self, session: SessionKey, with_a_way_back: bool) -> Result<AfterReset, ActionError> {
        let way_back = match with_a_way_back {
            true => self.engine.reset_with_a_way_back(session).await?,
            false => self.engine.reset_session(session).await?.into(),
        };
        let after = AfterReset {
            resume: way_back.resume.clone(),
            has_a_pane: way_back.has_a_pane(),
            refusal: way_back.refusal().map(str::to_owned),
        };
        *lock(&self.way_back) = Some(way_back);
        Ok(after)
    }

    /// `None` for a task that has no output. One that has just ended still has its last lines to give.
    async fn output(&self, target: TaskRef, offset: u64, limit: u64) -> anyhow::Result<Option<Printed>> {
        let sources = move |observer: &Observer| {
            let session = observer.session(&target.session)?;
            let task = session.task(&target.task).ok_or(ActionError::Gone { what: "task" })?;
            let heard = observer.live_output_of(session, task, offset);
            Ok::<_, ActionError>((observer.output_of(session, task), heard, observer.task(&target).is_err()))
        };
        let (file, heard, has_ended) = self.engine.ask(sources).await?;
        let limit = limit.min(MOST_OUTPUT_BYTES);
        let (excerpt, note) = match (file, heard) {
            (Some(file), _) => match on_a_thread(move || file.read(offset, limit)).await? {
                // A monitor's file appears with its first line.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    return Ok(Some(Printed { has_ended, ..Printed::default() }));
                }
                read => (read.context("cannot read its output")?, None),
            },
            (_, Some((excerpt, note))) => (excerpt.last(limit), Some(note)),
            (None, None) => return Ok(None),
        };
        Ok(Some(Printed { text: excerpt.text(), size: excerpt.size, note, has_ended }))
    }
}
