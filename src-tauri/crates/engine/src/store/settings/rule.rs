//! A remembered "don't wait".

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{Checkout, TaskFacts};
use wildmatch::WildMatch;

use super::project::{self, expand};
use crate::git;

/// "Don't wait for this command in this project".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(try_from = "Written")]
pub struct Rule {
    /// A session's folder, or [`Self::EVERY_PROJECT`].
    pub project: String,
    #[serde(flatten)]
    pub commands: Commands,
    /// The rule also holds in the same folder of the project's git worktrees.
    pub worktrees: bool,
}

/// The commands that a rule covers. A schedule's command is its prompt.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Commands {
    #[serde(rename = "command")]
    Exactly(String),
    /// The pattern must match the whole command. `*` stands for any text, and `?` for one
    /// character.
    #[serde(rename = "pattern")]
    Matching(String),
}

#[derive(Deserialize)]
struct Written {
    project: String,
    command: Option<String>,
    pattern: Option<String>,
    #[serde(default)]
    worktrees: bool,
}

impl TryFrom<Written> for Rule {
    type Error = &'static str;

    fn try_from(
        Written {
            project,
            command,
            pattern,
            worktrees,
        }: Written,
    ) -> Result<Self, Self::Error> {
        let commands = match (command, pattern) {
            (None, None) => return Err("a rule needs a `command` or a `pattern`"),
            (Some(command), Some(_)) if !command.is_empty() => {
                return Err("a rule has a `command` or a `pattern`, and not both");
            }
            (_, Some(pattern)) => Commands::Matching(pattern),
            (Some(command), None) => Commands::Exactly(command),
        };
        Ok(Self {
            project,
            commands,
            worktrees,
        })
    }
}

impl Rule {
    pub const EVERY_PROJECT: &str = "*";

    /// `None` for a task that has no command, or a session whose folder is not known.
    pub fn for_task(cwd: Option<&str>, task: &TaskFacts) -> Option<Self> {
        let commands = Commands::Exactly(command_of(task)?.to_owned());
        Some(Self {
            project: cwd?.to_owned(),
            commands,
            worktrees: false,
        })
    }

    /// Widens the rule to all of its project's worktrees, whichever of them it names.
    pub fn with_worktrees(self) -> Self {
        let main =
            git::checkout_of(&expand(&self.project)).map(|(checkout, _)| checkout.main_folder);
        Self {
            worktrees: !self.is_for_every_project(),
            project: main.unwrap_or(self.project),
            ..self
        }
    }

    /// `checkout` is the one that `cwd` is in.
    pub fn covers(&self, cwd: Option<&str>, checkout: Option<&Checkout>, task: &TaskFacts) -> bool {
        self.matches(task) && self.holds_in(cwd, checkout)
    }

    fn matches(&self, task: &TaskFacts) -> bool {
        let Some(command) = command_of(task).map(str::trim) else {
            return false;
        };
        match &self.commands {
            Commands::Matching(pattern) => WildMatch::new(pattern.trim()).matches(command),
            Commands::Exactly(stored) => {
                command == stored.trim() || title_in(stored).as_deref() == Some(command)
            }
        }
    }

    fn holds_in(&self, cwd: Option<&str>, checkout: Option<&Checkout>) -> bool {
        let main = checkout
            .filter(|_| self.worktrees)
            .map(|checkout| checkout.main_folder.as_str());
        self.is_for_every_project()
            || cwd
                .into_iter()
                .chain(main)
                .any(|folder| project::is(&self.project, folder))
    }

    fn is_for_every_project(&self) -> bool {
        self.project.trim() == Self::EVERY_PROJECT
    }

    /// The rule's command or pattern, and where it holds, as a list shows them.
    pub fn in_words(&self) -> (&str, String) {
        let place = match (self.is_for_every_project(), self.worktrees) {
            (true, _) => "every project".into(),
            (_, true) => format!("{} and its worktrees", self.project),
            _ => self.project.clone(),
        };
        match &self.commands {
            Commands::Matching(pattern) => (pattern, format!("pattern, in {place}")),
            Commands::Exactly(command) => (command, place),
        }
    }

    /// As it is written in the file, which leaves out what goes without saying.
    pub(super) fn fields(&self) -> Vec<(&'static str, toml_edit::Value)> {
        let mut fields = vec![("project", (&self.project).into())];
        fields.push(match &self.commands {
            Commands::Exactly(command) => ("command", command.into()),
            Commands::Matching(pattern) => ("pattern", pattern.into()),
        });
        if self.worktrees {
            fields.push(("worktrees", true.into()));
        }
        fields
    }
}

fn command_of(task: &TaskFacts) -> Option<&str> {
    task.command
        .as_deref()
        .or_else(|| task.schedule.as_ref()?.prompt.as_deref())
}

/// Release 0.2.0 stored a process's title with its padding, as in `'npm run dev' '' ''`. Returns
/// how it reads now.
fn title_in(stored: &str) -> Option<String> {
    let words = shlex::split(stored).filter(|_| stored.ends_with(" ''"))?;
    let (title, padding) = words.split_first()?;
    shlex::try_join(title.split_whitespace())
        .ok()
        .filter(|_| padding.iter().all(String::is_empty))
}
