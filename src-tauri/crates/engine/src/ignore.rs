//! "Don't wait for this".

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use trueidle_lifecycle::Event;

use crate::{Observer, Rule, SettingsFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Ignore {
    Once,
    /// Also remember its command for the project.
    Always,
    /// Wait for it again, and forget any rule that covers it.
    Undo,
}

impl Observer {
    /// Returns the task's name.
    pub fn ignore(&self, id: &str, how: Ignore) -> anyhow::Result<String> {
        let (session, task) = self.find_task(id)?;
        if task.leftover {
            bail!("it has outlived its task, so it is never waited for");
        }
        let (file, cwd) = (SettingsFile::of(self.places()), session.cwd());
        let journal = self.journal.as_ref().context("the journal cannot be written")?;
        let mark = |ignored| {
            journal.record(session.key(), Event::IgnoreChanged { task: task.facts.id.clone(), ignored })
        };
        match how {
            Ignore::Once => mark(true)?,
            Ignore::Always => {
                let rule = Rule::for_task(cwd, &task.facts).context("it has no command to remember")?;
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
