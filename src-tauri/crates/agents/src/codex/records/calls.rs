//! A thread's latest calls, which tell whose a process is when it shows no tag.

use trueidle_lifecycle::{TaskId, Time};

use crate::host::matching::{Asked, Claim, Shell, Span};

#[derive(Debug)]
pub struct Call {
    pub id: String,
    /// In code mode the call is a script, and its commands get ids of their own.
    pub command: Option<String>,
    /// The call's commands and its script's, less those that have ended. `None` if they cannot all
    /// be read.
    pub commands: Option<Vec<String>>,
    pub made_at: Time,
    pub closed_at: Option<Time>,
}

/// A process as its own arguments tell it.
#[derive(Clone, Debug)]
pub struct Running {
    pub text: String,
    pub started_at: Time,
}

impl Call {
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub fn may_run_a_command(&self) -> bool {
        self.is_open()
            && self
                .commands
                .as_ref()
                .is_none_or(|commands| !commands.is_empty())
    }

    pub fn was_open_at(&self, time: Time) -> bool {
        self.span().contains(time)
    }

    fn span(&self) -> Span {
        Span::new(self.made_at, self.closed_at)
    }

    /// One claim for each of the call's commands. A command has no id of its own, so each claim
    /// bears its thread's.
    pub fn claims(&self, thread: &TaskId) -> Vec<Claim> {
        let claim = |task, command| Claim {
            task,
            command,
            span: Some(self.span()),
            shell: Shell::MayExec,
        };
        match &self.commands {
            Some(commands) => commands
                .iter()
                .map(|command| claim(Some(thread.clone()), Asked::Command(command.clone())))
                .collect(),
            None => vec![claim(None, Asked::Anything)],
        }
    }
}
