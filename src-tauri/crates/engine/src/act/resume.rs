//! Resume: after a Reset, the conversation starts again in its tmux pane.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trueidle_agents::live_agents;
use trueidle_lifecycle::{Process, Session, SessionId};

use crate::act::launch::Launch;
use crate::act::resume_offer::{ResumeCommand, ResumeOffer, Resumed};
use crate::error::ActionError;
use crate::focus::{Pane, Prompt};
use crate::observe::Sessions;
use crate::{Observer, Places};

const STARTING_TAKES: Duration = Duration::from_secs(30);
/// An agent that cannot open the conversation has exited by then.
const FAILING_TAKES: Duration = Duration::from_secs(5);
/// An agent announces its session before it opens the conversation, and exits at once if it cannot.
const STAYS_FOR: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

impl ResumeCommand {
    pub(crate) fn of(sessions: &Sessions, session: &Session) -> Self {
        let command = sessions.resume_command(
            session.identity().agent,
            session.key(),
            session.id(),
            session.cwd(),
        );
        Self {
            session: session.id().clone(),
            cwd: session.cwd().map(str::to_owned),
            command: command.unwrap_or_default(),
        }
    }
}

/// A Resume that waits for the person to ask for it. It is an error, as a sentence, if nothing may
/// be typed.
#[derive(Debug)]
pub(crate) struct PendingResume(Result<TypedStart, String>);

#[derive(Debug)]
struct TypedStart {
    prompt: Prompt,
    line: String,
    is_listed_at_once: bool,
    places: Places,
}

/// The part of a way back that can be found only while the agent lives.
pub(super) struct Origin {
    pane: Pane,
    line: String,
    is_listed_at_once: bool,
}

const NO_PANE: &str = "It ran at no prompt of a tmux pane.";

impl Origin {
    /// This blocks while it asks tmux, and fails with a sentence.
    pub fn of(agent: Option<Process>, launch: Option<Launch>) -> Result<Self, String> {
        let pane = agent.and_then(Pane::of).ok_or(NO_PANE)?;
        let launch = launch.ok_or("The flags that it was started with cannot be read.")?;
        let line = launch.line_to_type()?;
        pane.require_plain_launch(launch.pid)?;
        Ok(Self {
            pane,
            line,
            is_listed_at_once: launch.is_listed_at_once,
        })
    }
}

impl PendingResume {
    /// This blocks until the shell has drawn its prompt.
    pub(super) fn of(origin: Result<Origin, String>, places: Places) -> Self {
        Self(origin.and_then(
            |Origin {
                 pane,
                 line,
                 is_listed_at_once,
             }| {
                Ok(TypedStart {
                    prompt: pane.prompt()?,
                    line,
                    is_listed_at_once,
                    places,
                })
            },
        ))
    }

    pub fn offer(&self, resume: ResumeCommand) -> ResumeOffer {
        let refusal = self
            .0
            .as_ref()
            .err()
            .filter(|reason| *reason != NO_PANE)
            .cloned();
        ResumeOffer {
            resume,
            has_a_pane: self.0.is_ok(),
            refusal,
        }
    }

    /// Types the command in the agent's pane, and blocks until the session is back.
    pub fn carry_out(self, id: &SessionId) -> Result<Resumed, ActionError> {
        let start = self.0.map_err(ActionError::Refused)?;
        start
            .run(id)
            .map_err(|reason| ActionError::Refused(reason.into()))
    }
}

impl TypedStart {
    fn run(&self, id: &SessionId) -> Result<Resumed, &'static str> {
        self.prompt.run(&self.line)?;
        let typed_at = Instant::now();
        let mut back_since = None;
        while typed_at.elapsed() < STARTING_TAKES {
            sleep(LOOK_INTERVAL);
            if self.is_back(id) {
                if back_since.get_or_insert_with(Instant::now).elapsed() >= STAYS_FOR {
                    return Ok(Resumed::Back);
                }
                continue;
            }
            back_since = None;
            if typed_at.elapsed() > FAILING_TAKES {
                if !self.prompt.runs_a_command() {
                    return Err(
                        "The command was typed, and the agent did not stay. Its tmux pane says why.",
                    );
                }
                if !self.is_listed_at_once {
                    return Ok(Resumed::Started);
                }
            }
        }
        Err("The command was typed, and the session is not back yet. Look at its tmux pane.")
    }

    /// A live agent has that conversation, and its records are there to be opened.
    fn is_back(&self, id: &SessionId) -> bool {
        let sessions = Observer::of_this_system(self.places.clone()).sessions;
        let has_records = |session: &Session| {
            let records = sessions
                .records_of(session)
                .map(|records| records.saved_files());
            records.unwrap_or_default().iter().any(|path| path.exists())
        };
        live_agents(&sessions.state.lifecycle)
            .any(|(_, session)| session.id() == id && has_records(session))
    }
}
