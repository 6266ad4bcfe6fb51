//! A handle for giving orders to another machine. Its targets and its answers are in this machine's terms.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use trueidle_agents::recap::{Errand, Recap};
use trueidle_lifecycle::text::one_line;
use trueidle_lifecycle::{Finished, SessionId, SessionKey, TaskRef, Time};
use trueidle_system::System;

use super::Host;
use super::connection::Connection;
use super::orders::{AfterReset, Details, Order, Printed};
use super::protocol::{Objection, PastRests};
use crate::output::as_text;
use crate::{ActionError, Ignore, Miss, Resume, Resumed, Scope, TaskDetails, WayBack, now};

const LONGEST_ORDER: Duration = Duration::from_secs(60);
/// The history holds no more.
const MOST_PAST_RESTS: usize = 10_000;

pub(super) type Reply = oneshot::Sender<Result<Value, Objection>>;
type Outcome<T> = Result<T, ActionError>;

pub(super) struct Call {
    pub order: Value,
    pub reply: Reply,
}

/// It belongs to one connection, and fails once that has ended.
#[derive(Clone, Debug)]
pub struct Remote {
    host: Host,
    calls: mpsc::UnboundedSender<Call>,
}

pub(super) fn disconnected(host: &Host) -> String {
    format!("{host} is disconnected.")
}

impl Remote {
    pub(super) fn new(host: Host) -> (Self, mpsc::UnboundedReceiver<Call>) {
        let (calls, receiver) = mpsc::unbounded_channel();
        (Self { host, calls }, receiver)
    }

    /// For a command with no engine. The connection lasts as long as the runtime.
    pub async fn connect(host: &Host) -> Outcome<Self> {
        let opened = Connection::open(host).await;
        let (mut connection, _) =
            opened.map_err(|error| ActionError::Refused(format!("{} {error}", disconnected(host))))?;
        let remote = connection.remote.clone();
        tokio::spawn(async move { while connection.next().await.is_ok() {} });
        Ok(remote)
    }

    async fn ask<T: DeserializeOwned>(&self, what: &'static str, order: Order) -> Outcome<T> {
        let (host, (reply, answer)) = (&self.host, oneshot::channel());
        let order = serde_json::to_value(order).map_err(|error| ActionError::Refused(error.to_string()))?;
        self.calls.send(Call { order, reply }).map_err(|_| ActionError::Refused(disconnected(host)))?;
        let Ok(Ok(outcome)) = tokio::time::timeout(LONGEST_ORDER, answer).await else {
            return Err(ActionError::Refused(format!(
                "{host} gave no answer, so it may or may not have done that."
            )));
        };
        match outcome.map(T::deserialize) {
            Ok(answer) => {
                answer.map_err(|_| ActionError::Refused(format!("The answer of {host} cannot be read.")))
            }
            Err(Objection { is_gone: true, .. }) => Err(ActionError::Gone { what }),
            Err(Objection { message, .. }) => Err(ActionError::Refused(one_line(&message, 1000))),
        }
    }

    fn session(&self, key: &SessionKey) -> Outcome<SessionKey> {
        self.host.key_there(key).ok_or(ActionError::Gone { what: "session" })
    }

    fn task(&self, target: &TaskRef) -> Outcome<TaskRef> {
        Ok(TaskRef { session: self.session(&target.session)?, task: target.task.clone() })
    }

    pub async fn stop_task(&self, target: &TaskRef) -> Outcome<()> {
        self.ask("task", Order::Stop(self.task(target)?)).await
    }

    pub async fn stop_tasks(&self, key: &SessionKey) -> Outcome<usize> {
        self.ask("session", Order::StopAll(self.session(key)?)).await
    }

    pub async fn interrupt_turn(&self, key: &SessionKey) -> Outcome<()> {
        self.ask("session", Order::Interrupt(self.session(key)?)).await
    }

    pub async fn reset(&self, key: &SessionKey, with_a_way_back: bool) -> Outcome<WayBack> {
        let order = Order::Reset { session: self.session(key)?, with_a_way_back };
        let AfterReset { resume, has_a_pane, refusal } = self.ask("session", order).await?;
        let resume = Resume { command: self.host.command_here(&resume.command), ..resume };
        let remote =
            if has_a_pane { Ok(self.clone()) } else { Err(refusal.map(|reason| one_line(&reason, 300))) };
        Ok(WayBack::on_another_machine(resume, remote))
    }

    pub(crate) async fn resume(&self, session: SessionId) -> Outcome<Resumed> {
        // Release 0.2.0 answers as soon as it has typed the command.
        let resumed: Option<Resumed> = self.ask("session", Order::Resume(session)).await?;
        Ok(resumed.unwrap_or(Resumed::Started))
    }

    /// Returns the task's name. A rule goes into that machine's settings.
    pub async fn ignore_task(&self, target: &TaskRef, how: Ignore, scope: Scope) -> Outcome<String> {
        self.ask("task", Order::Ignore { task: self.task(target)?, how, scope }).await
    }

    pub async fn mark_seen(&self, key: &SessionKey) -> Outcome<()> {
        self.ask("session", Order::Seen(self.session(key)?)).await
    }

    async fn attach_command(&self, key: &SessionKey) -> Outcome<Option<String>> {
        self.ask("session", Order::AttachCommand(self.session(key)?)).await
    }

    /// The way into a live session's terminal, or only onto its machine if that does not say.
    pub async fn way_to(host: &Host, remote: Option<Self>, key: &SessionKey) -> Miss {
        let attach = match remote {
            Some(remote) => remote.attach_command(key).await.ok().flatten(),
            None => None,
        };
        let log_in = || crate::shell::line(&["ssh", "-t", host.as_str()], System::THIS);
        let command = attach.map_or_else(log_in, |command| host.command_here(&command));
        Miss { command: Some(command), ..Miss::because(format!("It runs on {host}.")) }
    }

    pub async fn task_details(&self, target: &TaskRef) -> Outcome<TaskDetails> {
        let Details { details, output_note, at } =
            self.ask("task", Order::Details(self.task(target)?)).await?;
        Ok(TaskDetails {
            output: details.output.as_deref().map(as_text),
            printed_at: details.printed_at.map(|printed_at| now() - at.since(printed_at)),
            output_note: output_note.map(|note| one_line(&note, 300)),
            ..details
        })
    }

    /// What follows `offset`, but at most the last `limit` bytes. `None` for a task that has no output.
    pub async fn output(&self, target: &TaskRef, offset: u64, limit: u64) -> Outcome<Option<Printed>> {
        let printed: Option<Printed> =
            self.ask("task", Order::Output { task: self.task(target)?, offset, limit }).await?;
        Ok(printed.map(|printed| Printed { text: as_text(&printed.text), ..printed }))
    }

    pub async fn past_output(&self, target: &TaskRef) -> Outcome<Option<String>> {
        let output: Option<String> = self.ask("task", Order::PastOutput(self.task(target)?)).await?;
        Ok(output.as_deref().map(as_text))
    }

    pub async fn recap(&self, key: &SessionKey) -> Outcome<Option<Recap>> {
        self.ask("session", Order::Recap(self.session(key)?)).await
    }

    pub async fn errand(&self, target: &TaskRef) -> Outcome<Option<Errand>> {
        self.ask("task", Order::Errand(self.task(target)?)).await
    }

    /// What finished there between `since` and the start of this link, in that machine's terms.
    pub(super) async fn rests_since(&self, mut since: Time) -> Outcome<Vec<Finished>> {
        let mut all = Vec::new();
        loop {
            let page =
                PastRests::read(self.ask("session", Order::RestsSince(since)).await?).unwrap_or_default();
            let next = page.rests.last().map(|rest| rest.at).filter(|at| page.has_more && *at > since);
            all.extend(page.rests);
            match next {
                Some(next) if all.len() < MOST_PAST_RESTS => since = next,
                _ => return Ok(all),
            }
        }
    }

    pub async fn install_plugin_for(&self, key: &SessionKey) -> Outcome<()> {
        self.ask("session", Order::InstallPluginFor(self.session(key)?)).await
    }
}
