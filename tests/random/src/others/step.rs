//! All that can happen. Sessions and tasks are named by their place in the truth.

use trueidle_harness::other_agents::Agent;

use crate::job::Command;

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub qwen_has_the_plugin: bool,
    pub watches_from_the_start: bool,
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
    EndTask {
        task: usize,
        code: u8,
    },
    Tick {
        task: usize,
    },
    /// What the task has left, or its daemon.
    EndLeftover {
        task: usize,
    },

    // The person, through TrueIdle.
    Stop {
        task: usize,
    },
    /// The agent gives no way to stop this subagent. It then ends by itself.
    FailToStop {
        task: usize,
    },
    StopDuringAWake {
        ended: usize,
        stopped: usize,
    },
    StopLeftover {
        task: usize,
    },
    Interrupt {
        session: usize,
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
    /// The person runs a task's command too.
    Bystand {
        task: usize,
    },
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
    /// Each has a reply to itself.
    pub calls: Vec<Call>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Shell(Command),
    /// Two shells in one reply.
    Twins(Command),
    Detached(Command),
    Monitor(Command),
    Subagent,
    DurableCron,
    TaskStop {
        task: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Reply,
    Fail,
    Think,
    Foreground(Command),
    Question,
}
