//! Which process's terminal shows a session.

use trueidle_lifecycle::{Process, Reach, SessionKey};

use super::error::FocusError;
use super::focuser::{Focuser, Start};
use crate::error::ActionError;
use crate::observe::Sessions;

/// The way to a session's terminal.
#[derive(Debug)]
pub(crate) struct Route {
    /// The process whose terminal it is.
    goal: Result<Process, FocusError>,
}

impl Route {
    pub fn to(sessions: &Sessions, key: &SessionKey) -> Result<Route, ActionError> {
        let session = sessions.session(key)?;
        let goal = match session.identity().reach {
            _ if session.has_exited() => Err(FocusError::of_an_ended(sessions.resume_command(
                session.identity().agent,
                key,
                session.id(),
                session.cwd(),
            ))),
            // A server runs in no terminal, and its environment names whichever one started it.
            Reach::Local(_) if session.identity().shared => {
                let client = sessions
                    .adapter_of(session)
                    .and_then(|adapter| adapter.client(session.key(), &*sessions.table));
                client.ok_or(FocusError::because(
                    "A server runs it, and nothing says which terminal shows it, if any.",
                ))
            }
            Reach::Local(agent) => Ok(agent),
            _ => Err(FocusError::because(
                "Its process is in another container, or is not known.",
            )),
        };
        Ok(Self { goal })
    }
}

/// Each of these blocks while it talks to other programs.
impl Route {
    pub fn follow(&self, start: Start) -> Result<(), FocusError> {
        Focuser::new(start)?.to(self.goal.clone()?)
    }

    /// What a click would come to. It moves nothing.
    pub fn dry_run(&self) -> Result<(), FocusError> {
        Focuser::new(Start::Desktop)?
            .rehearsal()
            .to(self.goal.clone()?)
    }

    /// For a person on another machine: what attaches to its tmux or zellij.
    pub fn attach_command(&self) -> Option<String> {
        Focuser::new(Start::Desktop)
            .ok()?
            .attach_command(self.goal.clone().ok()?)
    }
}
