//! Carries out each request. It is planned on the engine's task, and whatever can wait is done
//! apart from that.

use std::time::Duration;

use anyhow::Context;
use trueidle_agents::live_agents;
use trueidle_agents::recap::Later;
use trueidle_lifecycle::{SessionId, SessionKey, SessionState, TaskRef};
use trueidle_view::{Explanation, SessionView};

use super::handle::{Engine, ResumePlace};
use crate::act::budget;
use crate::act::ignore::Choice;
use crate::act::interrupt::Interrupt;
use crate::act::mark_seen::MarkSeen;
use crate::act::reset::Reset;
use crate::act::stop::{Stop, StopAll};
use crate::act::stop_everything::StopEverything;
use crate::error::ActionError;
use crate::focus::{FocusError, Route, Start};
use crate::inspect::details::Sources;
use crate::inspect::output::OutputSource;
use crate::inspect::records::{plan_past_output, plan_recap, plan_subagent_details};
use crate::inspect::usage::{PastUsage, token_chart};
use crate::inspect::why::{why, why_of_ended, with_delivery_here};
use crate::machines::is_of_another_machine;
use crate::observe::Sessions;
use crate::request::{Client, Request, Response};
use crate::threads::{lock, on_a_thread};
use crate::{now, plugin};

/// A notification waits for it, and a tmux or an X server may hang.
const LONGEST_DRY_RUN: Duration = Duration::from_secs(2);

type Outcome = Result<Response, ActionError>;

impl Client for Engine {
    async fn send(&self, mut request: Request) -> Outcome {
        let name: &str = (&request).into();
        let session = request.session_mut().cloned();
        tracing::debug!(
            session = session.as_ref().map(tracing::field::display),
            "request {name}"
        );
        let outcome = match session.filter(is_of_another_machine) {
            Some(session) => self.pass_on(request, session).await,
            None => self.carry_out(request).await,
        };
        tracing::debug!(succeeded = outcome.is_ok(), "request {name} is over");
        outcome
    }
}

impl Engine {
    /// A request about this machine.
    async fn carry_out(&self, request: Request) -> Outcome {
        Ok(match request {
            Request::Stop(task) => {
                self.plan(move |sessions| Stop::plan(sessions, &task))
                    .await?
                    .carry_out()
                    .await?;
                Response::Done
            }
            Request::StopAll(session) => {
                let stop_all = self
                    .plan(move |sessions| StopAll::plan(sessions, &session))
                    .await?;
                Response::Count(stop_all.carry_out().await?)
            }
            Request::StopEverything(tasks) => {
                let stop = self
                    .plan(move |sessions| StopEverything::plan(sessions, &tasks))
                    .await?;
                Response::StopReport(stop.carry_out().await?)
            }
            Request::Interrupt(session) => {
                self.plan(move |sessions| Interrupt::plan(sessions, &session))
                    .await?
                    .carry_out()
                    .await?;
                Response::Done
            }
            Request::CheckReset(session) => {
                self.plan(move |sessions| Reset::plan(sessions, &session))
                    .await?;
                Response::Done
            }
            Request::Reset {
                session,
                offers_resume,
            } => {
                let reset = self
                    .plan(move |sessions| Reset::plan(sessions, &session))
                    .await?;
                let (command, pending) = reset.carry_out(offers_resume).await?;
                let offer = pending.offer(command);
                lock(&self.memory).resumes.insert(
                    offer.resume.session.clone(),
                    ResumePlace::Here(pending.into()),
                );
                Response::ResumeOffer(offer)
            }
            Request::Resume(id) => self.resume(id).await?,
            Request::Ignore { task, how, scope } => {
                let choice = self
                    .plan(move |sessions| Ok(Choice::plan(sessions, &task)?))
                    .await?;
                Response::TaskName(on_a_thread(move || choice.record(how, &scope)).await??)
            }
            Request::MarkSeen(session) => self.mark_seen(Some(session)).await?,
            Request::MarkAllSeen => self.mark_seen(None).await?,
            Request::GoToTerminal { session, start } => self.go_to_terminal(session, start).await?,
            Request::CheckTerminal(session) => {
                let route = self
                    .plan(move |sessions| Route::to(sessions, &session))
                    .await?;
                let outcome =
                    tokio::time::timeout(LONGEST_DRY_RUN, on_a_thread(move || route.dry_run()))
                        .await;
                Response::Focus(outcome.context("its terminal does not answer")??.err())
            }
            Request::AttachCommand(session) => {
                let route = self
                    .plan(move |sessions| Route::to(sessions, &session))
                    .await?;
                Response::Text(on_a_thread(move || route.attach_command()).await?)
            }
            Request::Details(task) => {
                let will_ask_again = self.is_running();
                let sources = self
                    .plan(move |sessions| Sources::of(sessions, &task, will_ask_again))
                    .await?;
                Response::Details(on_a_thread(move || sources.read()).await?)
            }
            Request::Output {
                task,
                offset,
                limit,
            } => self.read_output(task, offset, limit).await?,
            Request::PastOutput(task) => {
                let read = self
                    .plan(move |sessions| Ok(plan_past_output(sessions, task)))
                    .await?;
                Response::Text(on_a_thread(read).await?)
            }
            Request::Recap(session) => {
                let planned = self
                    .plan(move |sessions| plan_recap(sessions, &session))
                    .await;
                Response::Recap(read_records(planned).await?)
            }
            Request::Why(session) => Response::Explanation(self.explain(session).await?),
            Request::SubagentDetails(task) => {
                let planned = self
                    .plan(move |sessions| plan_subagent_details(sessions, &task))
                    .await;
                Response::SubagentDetails(read_records(planned).await?)
            }
            Request::InstallPluginFor(session) => {
                let look = move |sessions: &Sessions| {
                    Ok((
                        sessions.places.clone(),
                        sessions.session(&session)?.identity().agent,
                    ))
                };
                let (places, agent) = self.plan(look).await?;
                on_a_thread(move || plugin::install(&places, plugin::Choice::Only(&[agent])))
                    .await??;
                Response::Done
            }
            Request::TokenChart { session, task } => {
                let chart = move |sessions: &Sessions| token_chart(sessions, &session, task, now());
                Response::TokenChart(self.plan(chart).await?)
            }
            Request::Usage { days } => {
                let places = self.plan(|sessions| Ok(sessions.places.clone())).await?;
                let past = on_a_thread(move || PastUsage::read(&places, days, now())).await?;
                let report = self.plan(|sessions| Ok(past.with_open_work(sessions, now())));
                Response::Usage(Box::new(report.await?))
            }
            Request::EnforceBudget(session) => {
                budget::enforce(self, session).await?;
                Response::Done
            }
            Request::RestsSince(since) => {
                let read = self
                    .ask(move |observer| Ok(observer.plan_rests_since(since)))
                    .await?;
                Response::Rests(on_a_thread(read).await?)
            }
        })
    }

    /// A request about another machine's session. Its rests are in this machine's history, so some
    /// are shared.
    async fn pass_on(&self, request: Request, session: SessionKey) -> Outcome {
        match request {
            Request::CheckReset(_) => Ok(Response::Done),
            Request::CheckTerminal(_) => Ok(Response::Focus(Some(FocusError::because(
                "It runs on another machine.",
            )))),
            Request::GoToTerminal { .. } => self.find_the_way_there(session).await,
            Request::MarkSeen(_) => self.mark_seen_on_both(session).await,
            Request::Why(_) if self.view_of(&session).await?.is_none() => {
                self.carry_out(request).await
            }
            Request::Why(_) => {
                let there = self.link_for(&session).await?.fetch(request).await?;
                let add_delivery = move |sessions: &Sessions| {
                    Ok(with_delivery_here(there, &session, &sessions.places))
                };
                Ok(Response::Explanation(self.plan(add_delivery).await?))
            }
            Request::PastOutput(_) => {
                // The task's own machine may still have the whole file. The history here has the
                // end of it.
                if self.view_of(&session).await?.is_some()
                    && let Ok(link) = self.link_for(&session).await
                    && let Ok(Response::Text(Some(output))) = link.send(request.clone()).await
                {
                    return Ok(Response::Text(Some(output)));
                }
                self.carry_out(request).await
            }
            _ => {
                let link = self.link_for(&session).await?;
                let response = link.send(request).await?;
                if let Response::ResumeOffer(offer) = &response {
                    lock(&self.memory)
                        .resumes
                        .insert(offer.resume.session.clone(), ResumePlace::There(link));
                }
                Ok(response)
            }
        }
    }

    async fn plan<T: Send + 'static>(
        &self,
        plan: impl FnOnce(&Sessions) -> Result<T, ActionError> + Send + 'static,
    ) -> Result<T, ActionError> {
        self.ask(move |observer| plan(&observer.sessions)).await
    }

    async fn view_of(&self, session: &SessionKey) -> Result<Option<SessionView>, ActionError> {
        let snapshot = self.ask(|observer| Ok(observer.snapshot(now()))).await?;
        Ok(snapshot
            .sessions
            .into_iter()
            .find(|view| view.key == *session))
    }

    async fn explain(&self, session: SessionKey) -> Result<Explanation, ActionError> {
        let key = session.clone();
        let (live, places) = self
            .plan(move |sessions| Ok((why(sessions, &key), sessions.places.clone())))
            .await?;
        if let Some(explanation) = live {
            return Ok(explanation);
        }
        on_a_thread(move || why_of_ended(&places, &session))
            .await?
            .ok_or(ActionError::Gone { what: "session" })
    }

    async fn resume(&self, id: SessionId) -> Outcome {
        let place = lock(&self.memory)
            .resumes
            .remove(&id)
            .context("There is nothing to resume.")?;
        let pending = match place {
            ResumePlace::Here(pending) => pending,
            ResumePlace::There(link) => return link.send(Request::Resume(id)).await,
        };
        let wanted = id.clone();
        let is_open = move |sessions: &Sessions| {
            Ok(live_agents(&sessions.state.lifecycle).any(|(_, session)| *session.id() == wanted))
        };
        // A single look is from before the Reset, and no time has passed in which to open it again.
        if self.is_running() && self.plan(is_open).await? {
            return Err(ActionError::Refused(
                "The conversation is open again already.".into(),
            ));
        }
        Ok(Response::Resumed(
            on_a_thread(move || pending.carry_out(&id)).await??,
        ))
    }

    async fn mark_seen(&self, session: Option<SessionKey>) -> Outcome {
        let mark = self
            .plan(move |sessions| Ok(MarkSeen::plan(sessions, session)))
            .await?;
        Ok(Response::Count(on_a_thread(move || mark.record()).await??))
    }

    /// Only its own machine can note that a reply has been seen. A single look logs in for that
    /// only if one waits.
    async fn mark_seen_on_both(&self, session: SessionKey) -> Outcome {
        let response = self.mark_seen(Some(session.clone())).await?;
        let has_a_waiting_reply = self
            .view_of(&session)
            .await?
            .is_some_and(|view| view.has_a_waiting_reply());
        if has_a_waiting_reply || self.is_running() {
            match self.link_for(&session).await {
                Ok(link) => _ = link.send(Request::MarkSeen(session)).await?,
                Err(error) if has_a_waiting_reply => return Err(error),
                Err(_) => {}
            }
        }
        Ok(response)
    }

    /// The command that opens the conversation again, for a session that is now only in the
    /// history.
    async fn way_back_from_the_history(
        &self,
        session: &SessionKey,
    ) -> Result<Option<FocusError>, ActionError> {
        let snapshot = self.ask(|observer| Ok(observer.snapshot(now()))).await?;
        let rest = snapshot.ended.into_iter().find(|rest| rest.key == *session);
        Ok(rest.map(|rest| FocusError::of_an_ended(rest.resume)))
    }

    async fn go_to_terminal(&self, session: SessionKey, start: Start) -> Outcome {
        let key = session.clone();
        let error = match self.plan(move |sessions| Route::to(sessions, &key)).await {
            Ok(route) => on_a_thread(move || route.follow(start).err()).await?,
            Err(gone) => Some(
                self.way_back_from_the_history(&session)
                    .await?
                    .ok_or(gone)?,
            ),
        };
        // A session that has ended is seen too, or "Go to the next" would never get past it.
        if error.as_ref().is_none_or(|error| error.has_ended)
            && let Err(error) = self.mark_seen(Some(session)).await
        {
            tracing::warn!("Cannot mark a session as seen: {error}");
        }
        Ok(Response::Focus(error))
    }

    /// No terminal of another machine can be brought into view, so the answer is always a command.
    async fn find_the_way_there(&self, session: SessionKey) -> Outcome {
        let key = session.clone();
        let (host, resume) = self
            .ask(move |observer| {
                Ok((
                    observer.host_of(&key).cloned(),
                    observer.machines.resume_command_of(&key),
                ))
            })
            .await?;
        let error = match (host, self.view_of(&session).await?) {
            (Some(host), Some(view)) if view.state != SessionState::Ended => {
                let attach = match self.link_for(&session).await {
                    Ok(link) => link
                        .fetch(Request::AttachCommand(session.clone()))
                        .await
                        .ok()
                        .flatten(),
                    Err(_) => None,
                };
                let command = attach.unwrap_or_else(|| host.login_command());
                FocusError {
                    command: Some(command),
                    ..FocusError::because(format!("It runs on {host}."))
                }
            }
            _ => self
                .way_back_from_the_history(&session)
                .await?
                .unwrap_or(FocusError::of_an_ended(resume)),
        };
        // Otherwise "Go to the next" would never get past it.
        self.mark_seen_on_both(session).await?;
        Ok(Response::Focus(Some(error)))
    }

    async fn read_output(&self, task: TaskRef, offset: u64, limit: u64) -> Outcome {
        let target = task.clone();
        let source = match self
            .plan(move |sessions| OutputSource::of(sessions, &target, offset))
            .await
        {
            Ok(Some(source)) => source,
            Ok(None) => return Ok(Response::Printed(None)),
            Err(gone) => {
                lock(&self.memory)
                    .output
                    .take_if(|(last, _)| *last == task)
                    .ok_or(gone)?
                    .1
            }
        };
        lock(&self.memory).output = source.after_its_end().map(|rest| (task, rest));
        Ok(Response::Printed(Some(
            on_a_thread(move || source.read(offset, limit)).await??,
        )))
    }
}

/// `None` too if its subject has just ended.
async fn read_records<T: Send + 'static>(
    planned: Result<Option<Later<T>>, ActionError>,
) -> Result<Option<T>, ActionError> {
    match planned {
        Ok(Some(read)) => Ok(Some(
            on_a_thread(read)
                .await?
                .context("cannot read its records")?,
        )),
        Ok(None) | Err(ActionError::Gone { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
