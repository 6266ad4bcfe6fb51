//! All that can be asked of an engine. The tray, the commands, `top` and other machines send the
//! same requests.
//!
//! To add one, give [`Request`] a variant. The compiler then asks for its arms: in `session_mut`
//! here, in `carry_out` in `engine/dispatch.rs`, and in `read_response` in `machines/remote.rs`.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use trueidle_agents::recap::{Recap, SubagentDetails};
use trueidle_lifecycle::{SessionId, SessionKey, TaskId, TaskRef, Time};
use trueidle_view::usage_report::UsageReport;
use trueidle_view::wording::Action;
use trueidle_view::{Alert, Explanation, Finished, TokenChart};

use crate::act::ignore::{Ignore, Scope};
use crate::act::resume_offer::{ResumeOffer, Resumed};
use crate::act::stop_everything::StopReport;
use crate::error::ActionError;
use crate::focus::{FocusError, Start};
use crate::inspect::details::TaskDetails;
use crate::inspect::output::Printed;

/// Each names an exact target, and never a pid. Its JSON crosses `ssh` to other releases, so those
/// names must stay. One that is marked `skip` is never sent to another machine, nor taken from one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Stop(TaskRef),
    StopAll(SessionKey),
    /// These tasks of this machine, and whatever they leave running.
    #[serde(skip)]
    StopEverything(Vec<TaskRef>),
    Interrupt(SessionKey),
    /// Fails as a Reset would be refused, and ends nothing.
    #[serde(skip)]
    CheckReset(SessionKey),
    Reset {
        session: SessionKey,
        #[serde(rename = "with_a_way_back")]
        offers_resume: bool,
    },
    /// After a Reset through the same client. It never says what to type.
    Resume(SessionId),
    Ignore {
        task: TaskRef,
        how: Ignore,
        scope: Scope,
    },
    #[serde(rename = "seen")]
    MarkSeen(SessionKey),
    #[serde(skip)]
    MarkAllSeen,
    #[serde(skip)]
    GoToTerminal {
        session: SessionKey,
        start: Start,
    },
    /// Whether [`Self::GoToTerminal`] would get there from the desktop. It moves nothing.
    #[serde(skip)]
    CheckTerminal(SessionKey),
    /// What attaches to its tmux or zellij.
    AttachCommand(SessionKey),
    Details(TaskRef),
    /// What follows `offset`, but at most the last `limit` bytes.
    Output {
        task: TaskRef,
        offset: u64,
        limit: u64,
    },
    /// The end of what a failed task printed.
    PastOutput(TaskRef),
    Recap(SessionKey),
    /// What holds the session, and what became of its last alert.
    Why(SessionKey),
    #[serde(rename = "errand")]
    SubagentDetails(TaskRef),
    /// For that session's agent alone, and on its machine.
    InstallPluginFor(SessionKey),
    /// What finished between that time and the start of the engine, oldest first.
    RestsSince(Time),
    /// Of one of the session's tasks, or with none, of the whole session.
    TokenChart {
        session: SessionKey,
        task: Option<TaskId>,
    },
    /// The last so many days, or all that the history keeps.
    #[serde(skip)]
    Usage {
        days: Option<u32>,
    },
    /// Ends the session's spending, if it is over its budget and no engine has done so. Only a
    /// process that notifies sends it.
    #[serde(skip)]
    EnforceBudget(SessionKey),
}

#[derive(Debug)]
pub enum Response {
    Done,
    /// The tasks that were stopped, or the rests that had been unseen.
    Count(usize),
    StopReport(StopReport),
    TaskName(String),
    ResumeOffer(ResumeOffer),
    Resumed(Resumed),
    /// Why the terminal is not in view, or would not be.
    Focus(Option<FocusError>),
    Text(Option<String>),
    Details(TaskDetails),
    /// `None` for a task that has no output.
    Printed(Option<Printed>),
    /// `None` if it has no records, or has just ended.
    Recap(Option<Recap>),
    SubagentDetails(Option<SubagentDetails>),
    Explanation(Explanation),
    Rests(Vec<Finished>),
    TokenChart(TokenChart),
    Usage(Box<UsageReport>),
}

/// Whatever carries requests out: an engine, a link to another machine, or a test's fake.
pub trait Client: Send + Sync {
    fn send(&self, request: Request) -> impl Future<Output = Result<Response, ActionError>> + Send;

    /// Sends a request, and takes the data out of its response.
    fn fetch<T: TryFrom<Response, Error = ActionError>>(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<T, ActionError>> + Send {
        async { self.send(request).await?.try_into() }
    }

    /// Does what a notification's button offers: Stop for a runaway, and "Don't wait" for the tasks
    /// of a reminder. A task that has ended since is passed over.
    fn act_on(&self, alert: &Alert) -> impl Future<Output = Result<(), ActionError>> + Send {
        let target = |id: &TaskId| TaskRef {
            session: alert.key.clone(),
            task: id.clone(),
        };
        let mut requests = Vec::from_iter(alert.task.as_ref().map(target).map(Request::Stop));
        for id in &alert.held_by {
            requests.push(Request::ignore(target(id), Ignore::Once));
        }
        async {
            for request in requests {
                match self.send(request).await {
                    Ok(_) | Err(ActionError::Gone { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        }
    }
}

impl Request {
    /// What a button asks for. `None` for one that only opens a dialog.
    pub fn of(action: Action, start: Start) -> Option<Self> {
        Some(match action {
            Action::Stop(task) => Self::Stop(task),
            Action::DontWait(task) => Self::ignore(task, Ignore::Once),
            Action::NeverWait(task) => Self::ignore(task, Ignore::Always),
            Action::WaitAgain(task) => Self::ignore(task, Ignore::Undo),
            Action::StopAll(session) => Self::StopAll(session),
            Action::Interrupt(session) => Self::Interrupt(session),
            Action::GoToTerminal(session) => Self::GoToTerminal { session, start },
            Action::MarkSeen(session) => Self::MarkSeen(session),
            Action::MarkAllSeen => Self::MarkAllSeen,
            Action::InstallPlugin(session) => Self::InstallPluginFor(session),
            Action::AskToReset(_) | Action::AskToStopEverything => return None,
        })
    }

    pub fn ignore(task: TaskRef, how: Ignore) -> Self {
        Self::Ignore {
            task,
            how,
            scope: Scope::default(),
        }
    }

    /// The key that says which machine it is for.
    pub(crate) fn session_mut(&mut self) -> Option<&mut SessionKey> {
        match self {
            Self::Stop(task)
            | Self::Ignore { task, .. }
            | Self::Details(task)
            | Self::Output { task, .. }
            | Self::PastOutput(task)
            | Self::SubagentDetails(task) => Some(&mut task.session),
            Self::StopAll(session)
            | Self::Interrupt(session)
            | Self::CheckReset(session)
            | Self::Reset { session, .. }
            | Self::MarkSeen(session)
            | Self::GoToTerminal { session, .. }
            | Self::CheckTerminal(session)
            | Self::AttachCommand(session)
            | Self::Recap(session)
            | Self::Why(session)
            | Self::TokenChart { session, .. }
            | Self::EnforceBudget(session)
            | Self::InstallPluginFor(session) => Some(session),
            Self::Resume(_)
            | Self::StopEverything(_)
            | Self::MarkAllSeen
            | Self::RestsSince(_)
            | Self::Usage { .. } => None,
        }
    }
}

/// Lets [`Client::fetch`] return the data of each of these variants.
macro_rules! data_of_responses {
    ($($variant:ident($data:ty),)*) => {$(
        impl TryFrom<Response> for $data {
            type Error = ActionError;

            fn try_from(response: Response) -> Result<Self, ActionError> {
                match response {
                    Response::$variant(data) => Ok(data),
                    _ => Err(ActionError::Refused("The answer does not fit the request.".into())),
                }
            }
        }
    )*};
}

data_of_responses! {
    StopReport(StopReport),
    Count(usize),
    ResumeOffer(ResumeOffer),
    Resumed(Resumed),
    Focus(Option<FocusError>),
    Text(Option<String>),
    Details(TaskDetails),
    Printed(Option<Printed>),
    Recap(Option<Recap>),
    SubagentDetails(Option<SubagentDetails>),
    Explanation(Explanation),
    TokenChart(TokenChart),
    Usage(Box<UsageReport>),
}
