//! Sends requests to another machine. Their targets and their answers are in this machine's terms.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use trueidle_lifecycle::Time;
use trueidle_view::TokenChart;
use trueidle_view::text::one_line;
use trueidle_view::{Explanation, Finished};

use super::host::Host;
use super::protocol::{DatedDetails, PastRests, RemoteError};
use crate::act::resume_offer::{ResumeOffer, Resumed};
use crate::error::ActionError;
use crate::inspect::details::TaskDetails;
use crate::inspect::output::Printed;
use crate::now;
use crate::output_file::as_text;
use crate::request::{Client, Request, Response};

const LONGEST_ANSWER: Duration = Duration::from_secs(60);
/// The history holds no more.
const MOST_PAST_RESTS: usize = 10_000;
const MOST_BARS: usize = 100;

pub(super) type Reply = oneshot::Sender<Result<Value, RemoteError>>;
type Outcome<T> = Result<T, ActionError>;

pub(super) struct Call {
    pub order: Value,
    pub reply: Reply,
}

/// A remote belongs to one connection, and fails once that has ended.
#[derive(Clone, Debug)]
pub(crate) struct Remote {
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

    async fn call(&self, request: &Request) -> Outcome<Value> {
        let host = &self.host;
        let (reply, answer) = oneshot::channel();
        let order = serde_json::to_value(request)
            .map_err(|error| ActionError::Refused(error.to_string()))?;
        self.calls
            .send(Call { order, reply })
            .map_err(|_| ActionError::Refused(disconnected(host)))?;
        let Ok(Ok(outcome)) = tokio::time::timeout(LONGEST_ANSWER, answer).await else {
            return Err(ActionError::Refused(format!(
                "{host} gave no answer, so it may or may not have done that."
            )));
        };
        let is_about_a_task = matches!(
            request,
            Request::Stop(_)
                | Request::Ignore { .. }
                | Request::Details(_)
                | Request::Output { .. }
        );
        outcome.map_err(|RemoteError { is_gone, message }| {
            if is_gone {
                ActionError::Gone {
                    what: if is_about_a_task { "task" } else { "session" },
                }
            } else {
                ActionError::Refused(one_line(&message, 1000))
            }
        })
    }

    /// Only the request says what kind of answer this is. No text in it is trusted.
    fn read_response(&self, request: &Request, answer: Value) -> serde_json::Result<Response> {
        Ok(match request {
            Request::StopAll(_) => Response::Count(usize::deserialize(answer)?),
            Request::Reset { .. } => {
                let mut offer = ResumeOffer::deserialize(answer)?;
                offer.resume.command = self.host.command_here(&offer.resume.command);
                offer.refusal = offer.refusal.map(|reason| one_line(&reason, 300));
                Response::ResumeOffer(offer)
            }
            // Release 0.2.0 answers with null as soon as it has typed the command.
            Request::Resume(_) => {
                Response::Resumed(Option::deserialize(answer)?.unwrap_or(Resumed::Started))
            }
            Request::Ignore { .. } => Response::TaskName(String::deserialize(answer)?),
            Request::AttachCommand(_) => {
                let command = Option::<String>::deserialize(answer)?;
                Response::Text(command.map(|command| self.host.command_here(&command)))
            }
            Request::Details(_) => {
                let DatedDetails {
                    details,
                    output_note,
                    at,
                } = DatedDetails::deserialize(answer)?;
                Response::Details(TaskDetails {
                    output: details.output.as_deref().map(as_text),
                    printed_at: details
                        .printed_at
                        .map(|printed_at| now() - at.since(printed_at)),
                    output_note: output_note.map(|note| one_line(&note, 300)),
                    ..details
                })
            }
            Request::Output { .. } => {
                let printed = Option::<Printed>::deserialize(answer)?;
                Response::Printed(printed.map(|printed| Printed {
                    text: as_text(&printed.text),
                    ..printed
                }))
            }
            Request::PastOutput(_) => Response::Text(
                Option::<String>::deserialize(answer)?
                    .as_deref()
                    .map(as_text),
            ),
            Request::TokenChart { .. } => {
                let mut chart = TokenChart::deserialize(answer)?;
                chart.bars.truncate(MOST_BARS);
                Response::TokenChart(chart)
            }
            Request::Why(_) => {
                let told = Explanation::deserialize(answer)?;
                let clean = |sentence: &String| one_line(sentence, 300);
                Response::Explanation(Explanation {
                    subject: format!("{}, on another machine", clean(&told.subject)),
                    holds: told.holds.iter().map(clean).collect(),
                    waits_for: told.waits_for.iter().map(clean).collect(),
                    decision: clean(&told.decision),
                    delivery: None,
                })
            }
            Request::Recap(_) => Response::Recap(Option::deserialize(answer)?),
            Request::SubagentDetails(_) => Response::SubagentDetails(Option::deserialize(answer)?),
            Request::Stop(_)
            | Request::Interrupt(_)
            | Request::MarkSeen(_)
            | Request::Usage { .. }
            | Request::EnforceBudget(_)
            | Request::InstallPluginFor(_) => Response::Done,
            // These are never sent through `Client::send`.
            Request::CheckReset(_)
            | Request::StopEverything(_)
            | Request::MarkAllSeen
            | Request::GoToTerminal { .. }
            | Request::CheckTerminal(_)
            | Request::RestsSince(_) => Response::Done,
        })
    }

    /// What finished there between `since` and the start of this link, in that machine's terms.
    pub(super) async fn rests_since(&self, mut since: Time) -> Outcome<Vec<Finished>> {
        let mut all = Vec::new();
        loop {
            let page =
                PastRests::read(self.call(&Request::RestsSince(since)).await?).unwrap_or_default();
            let next = page
                .rests
                .last()
                .map(|rest| rest.at)
                .filter(|at| page.has_more && *at > since);
            all.extend(page.rests);
            match next {
                Some(next) if all.len() < MOST_PAST_RESTS => since = next,
                _ => return Ok(all),
            }
        }
    }
}

impl Client for Remote {
    async fn send(&self, mut request: Request) -> Outcome<Response> {
        if let Some(session) = request.session_mut() {
            *session = self
                .host
                .key_there(session)
                .ok_or(ActionError::Gone { what: "session" })?;
        }
        let answer = self.call(&request).await?;
        let unreadable =
            |_| ActionError::Refused(format!("The answer of {} cannot be read.", self.host));
        self.read_response(&request, answer).map_err(unreadable)
    }
}
