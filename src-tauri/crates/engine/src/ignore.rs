//! "Don't wait for this".

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{Event, Task, TaskRef};

use crate::journal::Journal;
use crate::{Observer, Rule, SettingsFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Ignore {
    Once,
    /// Also remember its command for the project and its worktrees.
    Always,
    /// Wait for it again, and forget any rule that covers it.
    Undo,
}

/// How much wider than its task the rule of [`Ignore::Always`] is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    pub pattern: Option<String>,
    pub every_project: bool,
}

/// A choice that is ready to be recorded. That may wait for another process's edit of the settings.
pub(crate) struct Choice {
    target: TaskRef,
    task: Task,
    cwd: Option<String>,
    journal: Journal,
    file: SettingsFile,
}

impl Observer {
    /// Returns the task's name.
    pub fn ignore(&self, id: &str, how: Ignore) -> anyhow::Result<String> {
        self.ignore_within(id, how, &Scope::default())
    }

    #[doc(hidden)]
    pub fn ignore_within(&self, id: &str, how: Ignore, scope: &Scope) -> anyhow::Result<String> {
        self.plan_choice(&self.resolve_task(id)?)?.record(how, scope)
    }

    pub(crate) fn plan_choice(&self, target: &TaskRef) -> anyhow::Result<Choice> {
        let (session, task) = self.task(target)?;
        if task.leftover {
            bail!("it has outlived its task, so it is never waited for");
        }
        if task.is_inherited() {
            bail!("another conversation made it, so it is never waited for");
        }
        Ok(Choice {
            target: target.clone(),
            task: task.clone(),
            cwd: session.cwd().map(str::to_owned),
            journal: self.journal().cloned().context("the journal cannot be written")?,
            file: SettingsFile::of(self.places()),
        })
    }
}

impl Choice {
    /// Returns the task's name.
    pub fn record(self, how: Ignore, scope: &Scope) -> anyhow::Result<String> {
        let Self { target, task, cwd, journal, file } = &self;
        let cwd = cwd.as_deref();
        let mark = |ignored| {
            journal.record(&target.session, Event::IgnoreChanged { task: target.task.clone(), ignored })
        };
        match how {
            Ignore::Once => mark(true)?,
            Ignore::Always => {
                let project = if scope.every_project { Some(Rule::EVERY_PROJECT) } else { cwd };
                let mut rule = Rule::for_task(project, &task.facts)
                    .context("it has no command to remember")?
                    .with_worktrees();
                if scope.pattern.is_some() {
                    (rule.command, rule.pattern) = (String::new(), scope.pattern.clone());
                    ensure!(rule.covers(cwd, &task.facts), "that pattern does not match its whole command");
                }
                // The mark goes first, since it shows that the rest which follows is the person's doing.
                mark(true)?;
                // From here on the rule alone speaks for it, so removing the rule undoes all.
                let added = file.add_rule(&rule);
                mark(task.marked && added.is_err())?;
                added?;
            }
            Ignore::Undo => {
                if task.under_rule {
                    file.remove_rules(|rule| rule.covers(cwd, &task.facts))?;
                }
                mark(false)?;
            }
        }
        Ok(task.name().to_owned())
    }
}
