//! Codex's shared daemon is never signalled. It is asked over its control socket, and only at the
//! person's wish, since connecting has side effects.

use std::path::PathBuf;

use trueidle_lifecycle::{SessionId, Task};

use super::frames::Frames;
use crate::codex::daemon::control::Client;
use crate::codex::daemon::unfound::Unfound;
use crate::codex::sessions::follower::CodexSession;
use crate::plan::{Ask, Refusal};

/// The threads to bring to a halt.
#[derive(Debug)]
pub struct StopThreads {
    socket: PathBuf,
    turns: Vec<(SessionId, Option<String>)>,
    ends_terminals: bool,
}

impl StopThreads {
    pub fn of_session(follower: &CodexSession) -> Result<Self, Refusal> {
        let reason = "Its Codex server has no socket that TrueIdle can ask. Use Stop all, and interrupt the turn in Codex.";
        let socket = follower.socket.clone().ok_or(Refusal::Unsafe(reason))?;
        Ok(Self {
            socket,
            turns: follower.turns(),
            ends_terminals: true,
        })
    }

    /// A thread's terminals and subagents are rows of their own, and stay.
    pub fn of_thread(follower: &CodexSession, id: &str) -> Result<Self, Refusal> {
        let mut halt = Self {
            ends_terminals: false,
            ..Self::of_session(follower)?
        };
        halt.turns.retain(|(thread, _)| thread.as_str() == id);
        Ok(halt)
    }

    fn send(&self) -> Result<(), String> {
        if self.turns.is_empty() {
            return Err("the subagent has not begun yet; try again".into());
        }
        let mut client = Client::greet(Frames::open(&self.socket)?)?;
        for (thread, turn) in &self.turns {
            client.pause_goal(thread)?;
            turn.iter()
                .try_for_each(|turn| client.interrupt(thread, turn))?;
            if self.ends_terminals {
                client.end_terminals(thread)?;
            }
        }
        Ok(())
    }
}

fn failure(reason: String) -> String {
    format!("Codex's daemon did not do it: {reason}")
}

impl Ask for StopThreads {
    fn ask(&self) -> Result<(), String> {
        self.send().map_err(failure)
    }
}

/// The terminals to end whose processes we have not found.
#[derive(Debug)]
pub struct EndUnfound {
    socket: PathBuf,
    /// Each with how many of its rows are meant.
    threads: Vec<(SessionId, Unfound, usize)>,
}

impl EndUnfound {
    pub fn of(follower: &CodexSession, tasks: &[&Task]) -> Option<Self> {
        let is_in = |task: &Task, id: &SessionId| {
            task.facts
                .parent
                .as_ref()
                .map_or(follower.meta.id.as_str(), |parent| parent.as_str())
                == id.as_str()
        };
        let threads = follower.threads.iter().map(|(id, rollout)| {
            (
                id.clone(),
                rollout.decoder.terminals.unfound(),
                tasks.iter().filter(|task| is_in(task, id)).count(),
            )
        });
        Some(Self {
            socket: follower.daemon()?.clone(),
            threads: threads.filter(|(.., rows)| *rows > 0).collect(),
        })
    }

    fn send(&self) -> Result<(), String> {
        let mut client = Client::greet(Frames::open(&self.socket)?)?;
        for (thread, unfound, rows) in &self.threads {
            let terminals = unfound.among(client.terminals(thread)?);
            if terminals.len() != *rows {
                return Err(
                    "its terminals cannot be told apart. End them with /stop in Codex".into(),
                );
            }
            terminals
                .iter()
                .try_for_each(|terminal| client.end_terminal(thread, terminal))?;
        }
        Ok(())
    }
}

impl Ask for EndUnfound {
    fn ask(&self) -> Result<(), String> {
        self.send().map_err(failure)
    }
}
