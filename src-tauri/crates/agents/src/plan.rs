//! What an adapter proposes for a Stop, an Interrupt or a Reset. The engine applies the safety
//! rules to it, and alone sends signals.

use std::fmt::Debug;
use std::io;

use trueidle_lifecycle::{Leader, Process, Session, Task, TaskId};
use trueidle_system::family::Family;

#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Task(&'a Session, &'a Task),
    /// Tasks that are stopped together, by the leaders that they have.
    Tasks(&'a Session, &'a [&'a Task]),
    /// A task that has no leader, with all that cannot be told from it. The plan's family is empty
    /// unless their processes can be told from all others.
    Twins(&'a Session, &'a Task),
    /// The running turn, and the commands that it waits for.
    Turn(&'a Session),
    /// The agent and all its work. `agent` is its process, if that still lives.
    Reset {
        session: &'a Session,
        agent: Option<Process>,
    },
}

impl<'a> Target<'a> {
    pub fn session(self) -> &'a Session {
        match self {
            Self::Task(session, _)
            | Self::Tasks(session, _)
            | Self::Twins(session, _)
            | Self::Turn(session)
            | Self::Reset { session, .. } => session,
        }
    }

    /// A leftover goes only by its own Stop.
    pub fn tasks(self) -> Vec<&'a Task> {
        match self {
            Self::Task(_, task) | Self::Twins(_, task) => vec![task],
            Self::Tasks(_, tasks) => tasks.to_vec(),
            Self::Turn(_) => Vec::new(),
            Self::Reset { session, .. } => {
                session.tasks().filter(|task| !task.is_leftover()).collect()
            }
        }
    }

    /// The processes that its tasks are known by.
    pub fn leaders(self) -> Vec<Process> {
        let of_task = |task: &'a Task| {
            let leader = match task.leader {
                Leader::Found(leader) => Some(leader),
                _ => None,
            };
            leader.into_iter().chain(task.survivors.iter().copied())
        };
        self.tasks().into_iter().flat_map(of_task).collect()
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// A request to the agent, which goes before any signal.
    pub ask: Option<Box<dyn Ask>>,
    pub family: Family,
    /// A Reset should end the agent's process too.
    pub ends_agent: bool,
    pub lookalikes: Vec<Lookalikes>,
    /// The ids that an interrupted turn's commands get, if they are listed before they have gone.
    pub commands: Vec<TaskId>,
}

/// Leaders that run one command. `count` of them are the target's, and the agent shows which by
/// ending them.
#[derive(Debug)]
pub struct Lookalikes {
    pub leaders: Vec<Process>,
    pub count: usize,
}

/// A request to the agent. It is made on a thread of its own, so it may wait, but not for ever.
pub trait Ask: Debug + Send + Sync {
    /// Fails with a reason that the person can read.
    fn ask(&self) -> Result<(), String>;
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The action would harm other work. The sentence says what to do instead.
    #[error("{0}")]
    Unsafe(&'static str),
    /// The agent offers no way to do it. The sentence says why.
    #[error("{0}")]
    Unable(String),
    #[error(transparent)]
    Table(#[from] io::Error),
}
