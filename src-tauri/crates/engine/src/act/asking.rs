//! The three ways to ask an agent to stop something: its own interface, its plugin's helper, and a
//! wrapper.

use std::path::PathBuf;

use trueidle_agents::plan::Ask;
use trueidle_lifecycle::{Process, Session};

use crate::error::ActionError;
use crate::helper::Helper;
use crate::observe::Sessions;
use crate::stream::control::{self, WrapperRequest};
use crate::threads::on_a_thread;

pub(super) fn helper_of(sessions: &Sessions, agent: Process) -> Option<Helper> {
    Some(Helper {
        agent,
        socket: sessions.journal()?.find_helper(&agent.into())?,
    })
}

/// The socket of the wrapper around a session.
pub(super) fn wrapper_of(sessions: &Sessions, session: &Session) -> Option<PathBuf> {
    sessions
        .journal()
        .filter(|_| session.is_controllable())
        .map(|journal| journal.socket_of(session.key()))
}

pub(super) async fn ask_agent(request: Box<dyn Ask>) -> Result<(), ActionError> {
    on_a_thread(move || request.ask())
        .await?
        .map_err(ActionError::Refused)
}

pub(super) async fn ask_wrapper(
    socket: PathBuf,
    request: WrapperRequest,
) -> Result<(), ActionError> {
    control::ask(socket, request)
        .await
        .map_err(ActionError::Refused)
}
