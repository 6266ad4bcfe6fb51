//! All that can happen in a random session. Sessions, jobs and subagents are named by their place
//! in the truth.

use std::fmt;

use crate::accident::Accident;
use crate::job::Command;

/// What holds for a whole seed.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub codex_is_sandboxed: bool,
    pub has_the_plugin: bool,
    pub watches_from_the_start: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    CodexAlone,
    CodexInDaemon,
}

pub struct Step<Action> {
    pub action: Action,
    /// `watch` is suspended until the agents have settled.
    pub is_frozen: bool,
    /// The accident lasts until the step's rows and alerts have been checked.
    pub accident: Option<Accident>,
}

#[derive(Debug)]
pub enum Action {
    // The person, at an agent's terminal.
    Open {
        agent: Agent,
        order: Order,
    },
    Resume {
        session: usize,
        order: Order,
    },
    /// The conversation of a running session, opened in another terminal.
    OpenTwice {
        session: usize,
    },
    Prompt {
        session: usize,
        order: Order,
    },
    Escape {
        session: usize,
    },
    Clear {
        session: usize,
    },
    Quit {
        session: usize,
    },

    // The work, by itself.
    /// If the turn waits at a question, the person answers it.
    EndTurn {
        session: usize,
    },
    EndJob {
        job: usize,
        code: u8,
    },
    Tick {
        job: usize,
    },
    EndSubagent {
        subagent: usize,
    },
    EndDaemon {
        job: usize,
    },

    // The person, through TrueIdle.
    Stop {
        job: usize,
    },
    StopSubagent {
        subagent: usize,
    },
    /// The plugin does not answer, so the Stop fails. The subagent then ends by itself.
    FailToStop {
        subagent: usize,
    },
    /// One job ends, and the person stops another while the model is answering that.
    StopDuringAWake {
        ended: usize,
        stopped: usize,
    },
    StopSchedule {
        session: usize,
        schedule: usize,
    },
    Interrupt {
        session: usize,
    },
    StopDaemon {
        job: usize,
    },
    StopAll {
        session: usize,
    },
    Reset {
        session: usize,
    },

    // The rest of the machine.
    Kill {
        session: usize,
    },
    /// The person runs a job's command too, follows its output, and works in its tmux server.
    Bystand {
        job: usize,
    },
    /// The clock is put back at the end of the step.
    SetClock {
        seconds: i32,
    },
    StartWatch,
    RestartWatch,
    EndWatch,
}

/// What the model does with a prompt.
#[derive(Debug)]
pub struct Order {
    /// The calls of each reply.
    pub replies: Vec<Vec<Call>>,
    pub ending: Ending,
}

impl Order {
    pub const NOTHING: Self = Self {
        replies: Vec::new(),
        ending: Ending::Reply,
    };
}

#[derive(Debug)]
pub enum Call {
    /// For Codex, a terminal.
    Shell(Command),
    Monitor(Command),
    Subagent {
        shells: Vec<Command>,
        reports_at_once: bool,
    },
    Workflow,
    SlowMcp,
    Cron,
    WakeUp,
    TaskStop {
        job: usize,
    },
    Unschedule {
        schedule: usize,
    },
}

#[derive(Debug)]
pub enum Ending {
    Reply,
    /// The turn stays open, since the model withholds its reply.
    Think,
    /// The turn stays open, since this command runs.
    Foreground(Command),
    /// The turn stays open, since the model has asked the person something.
    Question,
    /// The person presses Esc while Codex waits for this command, which then runs on.
    Escaped(Command),
    /// The model replies, and a cron that it has set for the next minute then fires.
    Reminder,
}

/// The name of an enum's variant.
pub fn kind_of(value: &impl fmt::Debug) -> String {
    format!("{value:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect()
}

impl<Action: fmt::Debug> fmt::Display for Step<Action> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{:?}{}",
            self.action,
            if self.is_frozen {
                ", with watch frozen"
            } else {
                ""
            }
        )?;
        match self.accident {
            Some(accident) => write!(formatter, ", with {accident:?}"),
            None => Ok(()),
        }
    }
}
