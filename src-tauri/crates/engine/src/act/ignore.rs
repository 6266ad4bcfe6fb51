//! "Don't wait for this".

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{Checkout, Event, PersonEvent, Task, TaskRef};

use crate::observe::Sessions;
use crate::store::journal::Journal;
use crate::{Commands, Rule, SettingsFile};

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub pattern: Option<String>,
    pub every_project: bool,
}

/// A choice that is ready to be recorded. That may wait for another process's edit of the settings.
pub(crate) struct Choice {
    target: TaskRef,
    task: Task,
    cwd: Option<String>,
    checkout: Option<Checkout>,
    journal: Journal,
    file: SettingsFile,
}

impl Choice {
    pub fn plan(sessions: &Sessions, target: &TaskRef) -> anyhow::Result<Choice> {
        let (session, task) = sessions.task(target)?;
        if task.is_leftover() {
            bail!("it has outlived its task, so it is never waited for");
        }
        if task.is_inherited() {
            bail!("another conversation made it, so it is never waited for");
        }
        Ok(Choice {
            target: target.clone(),
            task: task.clone(),
            cwd: session.cwd().map(str::to_owned),
            checkout: session.checkout().cloned(),
            journal: sessions
                .journal()
                .cloned()
                .context("the journal cannot be written")?,
            file: SettingsFile::of(&sessions.places),
        })
    }

    /// Returns the task's name.
    pub fn record(self, how: Ignore, scope: &Scope) -> anyhow::Result<String> {
        let Self {
            target,
            task,
            cwd,
            checkout,
            journal,
            file,
        } = &self;
        let cwd = cwd.as_deref();
        let mark = |ignored| {
            journal.record(
                &target.session,
                Event::Person(PersonEvent::IgnoreChanged {
                    task: target.task.clone(),
                    ignored,
                }),
            )
        };
        match how {
            Ignore::Once => mark(true)?,
            Ignore::Always => {
                let project = if scope.every_project {
                    Some(Rule::EVERY_PROJECT)
                } else {
                    cwd
                };
                let mut rule = Rule::for_task(project, &task.facts)
                    .context("it has no command to remember")?
                    .with_worktrees();
                if let Some(pattern) = &scope.pattern {
                    rule.commands = Commands::Matching(pattern.clone());
                    ensure!(
                        rule.covers(cwd, checkout.as_ref(), &task.facts),
                        "that pattern does not match its whole command"
                    );
                }
                // The mark goes first, since it shows that the rest which follows is the person's
                // doing.
                mark(true)?;
                // From here on the rule alone speaks for it, so removing the rule undoes all.
                let added = file.add_rule(&rule);
                mark(task.marked && added.is_err())?;
                added?;
            }
            Ignore::Undo => {
                if task.under_rule {
                    file.remove_rules(|rule| rule.covers(cwd, checkout.as_ref(), &task.facts))?;
                }
                mark(false)?;
            }
        }
        Ok(task.name().to_owned())
    }
}
