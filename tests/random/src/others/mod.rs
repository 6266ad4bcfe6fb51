//! Random sessions of Copilot CLI and Qwen Code. They have fewer kinds of step than the first two
//! agents, and Copilot's wakes can come a minute late, so they have a truth of their own.

mod choose;
mod play;
mod script;

use play::World;
use script::Script;
use trueidle_harness::agent::Pane;
use trueidle_harness::other_agents::Agent;

use crate::dice::Dice;
use crate::job::{Command, Run, Shape};

const STEPS: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Order {
    Reply,
    Fail,
    Shell(Command),
    /// A detached shell for Copilot, and a monitor for Qwen.
    OwnKind(Command),
    Subagent,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Open(Agent),
    Prompt { session: usize, order: Order },
    End { task: usize, code: u8 },
    Stop { task: usize },
    StopAll { session: usize },
    Reset { session: usize },
    Kill { session: usize },
    RestartWatch,
}

struct Session {
    agent: Agent,
    pane: Pane,
    script: Script,
    pid: u32,
    id: String,
    key: String,
    is_running: bool,
    /// How many of its tasks have ended, each of which the model must hear of.
    ends: usize,
}

/// A task's description is `Task` and its index.
struct Task {
    session: usize,
    is_running: bool,
    is_detached: bool,
    /// `None` for a subagent.
    job: Option<(Run, Shape)>,
}

#[derive(Default)]
struct Truth {
    sessions: Vec<Session>,
    tasks: Vec<Task>,
}

impl Truth {
    fn running_tasks(&self, session: usize) -> Vec<usize> {
        (0..self.tasks.len())
            .filter(|index| self.tasks[*index].is_running && self.tasks[*index].session == session)
            .collect()
    }
}

/// As [`crate::play`]. It begins with one session of each.
pub fn play(seed: u64) {
    println!("Seed {seed}. To replay it: scripts/random-sessions --others --seed {seed}");
    let mut dice = Dice::new(seed);
    let mut world = World::new();
    for number in 0..STEPS {
        let opening = [Agent::Copilot, Agent::Qwen]
            .get(number)
            .copied()
            .map(Step::Open);
        let step = opening.unwrap_or_else(|| choose::step(&mut dice, &world.truth));
        println!("{number:>3}. {step:?}");
        world.take(step);
    }
    world.finish();
}
