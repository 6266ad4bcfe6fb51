//! What a Reset leaves to a person who may want the conversation back where it was.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trueidle_agents::adapter::live_agents;
use trueidle_lifecycle::{Process, Session, SessionId};

use super::ActionError;
use crate::handle::on_a_thread;
use crate::resume::Launch;
use crate::terminal::{Pane, Prompt};
use crate::{Observer, Places, Remote};

const STARTING_TAKES: Duration = Duration::from_secs(30);
/// An agent that cannot open the conversation has exited by then.
const FAILING_TAKES: Duration = Duration::from_secs(5);
/// An agent announces its session before it opens the conversation, and exits at once if it cannot.
const STAYS_FOR: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// How to pick a conversation up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Resume {
    pub session: SessionId,
    pub cwd: Option<String>,
    /// A shell command, quoted so that it is safe to paste.
    pub command: String,
}

#[derive(Debug)]
pub struct WayBack {
    pub resume: Resume,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Here(Box<TypedStart>),
    /// That machine remembers the pane.
    There(Remote),
    /// The command is not typed, for this reason.
    Nowhere(String),
}

#[derive(Debug)]
struct TypedStart {
    prompt: Prompt,
    line: String,
    is_listed_at_once: bool,
    places: Places,
}

/// What came of a command that was typed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    /// The session is listed again.
    Back,
    /// The agent runs, and shows a session only from its next prompt on.
    Started,
}

/// The part of a way back that can be found only while the agent lives.
pub(super) struct Origin {
    pane: Pane,
    line: String,
    is_listed_at_once: bool,
}

const NO_PANE: &str = "It ran at no prompt of a tmux pane.";

impl Origin {
    /// It blocks while it asks tmux, and fails with a sentence.
    pub fn of(agent: Option<Process>, launch: Option<Launch>) -> Result<Self, String> {
        let pane = agent.and_then(Pane::of).ok_or(NO_PANE)?;
        let launch = launch.ok_or("The flags that it was started with cannot be read.")?;
        let line = launch.line_to_type()?;
        pane.require_plain_launch(launch.pid)?;
        Ok(Self { pane, line, is_listed_at_once: launch.is_listed_at_once })
    }
}

impl From<Resume> for WayBack {
    fn from(resume: Resume) -> Self {
        Self { resume, place: Place::Nowhere(NO_PANE.into()) }
    }
}

impl WayBack {
    /// It blocks until the shell has drawn its prompt.
    pub(super) fn from_origin(resume: Resume, origin: Result<Origin, String>, places: Places) -> Self {
        let start = origin.and_then(|Origin { pane, line, is_listed_at_once }| {
            Ok(Box::new(TypedStart { prompt: pane.prompt()?, line, is_listed_at_once, places }))
        });
        Self { resume, place: start.map_or_else(Place::Nowhere, Place::Here) }
    }

    /// `remote` is an error, with the reason, if that machine will not type the command.
    pub(crate) fn on_another_machine(resume: Resume, remote: Result<Remote, Option<String>>) -> Self {
        let nowhere = |reason: Option<String>| Place::Nowhere(reason.unwrap_or(NO_PANE.into()));
        Self { resume, place: remote.map_or_else(nowhere, Place::There) }
    }

    pub(crate) fn is_on_another_machine(&self) -> bool {
        matches!(self.place, Place::There(_))
    }

    pub fn has_a_pane(&self) -> bool {
        !matches!(self.place, Place::Nowhere(_))
    }

    /// Why the command is not typed, although the agent ran in a tmux pane.
    pub fn refusal(&self) -> Option<&str> {
        match &self.place {
            Place::Nowhere(reason) if reason != NO_PANE => Some(reason),
            _ => None,
        }
    }

    /// Types the command in the agent's pane, and waits for the session. It is refused with a sentence that says why.
    pub async fn take(self) -> Result<Resumed, ActionError> {
        let outcome = match self.place {
            Place::There(remote) => return remote.resume(self.resume.session).await,
            Place::Here(start) => {
                on_a_thread(move || start.run(&self.resume.session)).await?.map_err(str::to_owned)
            }
            Place::Nowhere(reason) => Err(reason),
        };
        outcome.map_err(ActionError::Refused)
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
                    return Err("The command was typed, and the agent did not stay. Its tmux pane says why.");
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
        let observer = Observer::of_this_system(self.places.clone());
        let has_records = |session: &Session| {
            let records = observer.adapter_of(session).map(|adapter| adapter.records(session.key()));
            records.unwrap_or_default().iter().any(|path| path.exists())
        };
        live_agents(&observer.state.lifecycle).any(|(_, session)| session.id() == id && has_records(session))
    }
}

impl Resumed {
    /// Such as "resumed it in its tmux pane", to follow "TrueIdle" or "and".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Back => "resumed it in its tmux pane",
            Self::Started => {
                "started its agent again in its tmux pane. The session is listed from your next prompt on"
            }
        }
    }
}
