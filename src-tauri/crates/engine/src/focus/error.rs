//! Why a terminal is not in view.

#[derive(Clone, Debug, PartialEq)]
pub struct FocusError {
    /// Whole sentences.
    pub reason: String,
    /// What takes the person there from any terminal.
    pub command: Option<String>,
    /// The command opens the conversation again.
    pub has_ended: bool,
}

impl FocusError {
    pub(crate) fn because(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            command: None,
            has_ended: false,
        }
    }

    pub fn of_an_ended(resume: Option<String>) -> Self {
        Self {
            command: resume,
            has_ended: true,
            ..Self::because("It has ended.")
        }
    }

    /// The reason, and the words that lead up to the command.
    pub fn advice(&self) -> String {
        match (&self.command, self.has_ended) {
            (None, _) => self.reason.clone(),
            (_, true) => format!("{} This opens the conversation again:", self.reason),
            (_, false) => format!("{} This takes you there:", self.reason),
        }
    }
}
