//! `ignore`, `rules`, `settings` and `hooks`.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;
use trueidle_engine::plugin::Choice;
use trueidle_engine::{Client, Ignore, Places, Request, Scope, SettingsFile, plugin};
use trueidle_view::text::{one_line, size};

use crate::arguments::HooksCommand;
use crate::exit::Exit;
use crate::look::Look;
use crate::names::Names;
use crate::output::{self, DIM};

const LONGEST_HOOK_INPUT: u64 = 16 << 20;

pub async fn ignore(task: &str, how: Ignore, scope: Scope) -> anyhow::Result<()> {
    let (look, task) = Look::for_the_only(task, Names::of_tasks)?;
    look.into_client()
        .send(Request::Ignore {
            task: task.task(),
            how,
            scope: scope.clone(),
        })
        .await?;
    let name = one_line(&task.name, 80);
    output::line(&match how {
        Ignore::Once => format!("Not waiting for \"{name}\"."),
        Ignore::Always if scope.every_project => {
            format!("Not waiting for \"{name}\", now or whenever it runs.")
        }
        Ignore::Always => {
            format!("Not waiting for \"{name}\", now or whenever it runs in this project.")
        }
        Ignore::Undo => format!("Waiting for \"{name}\" again."),
    });
    Ok(())
}

pub fn rules(remove: Option<usize>) -> anyhow::Result<()> {
    let file = SettingsFile::of(&Places::from_environment()?);
    if let Some(number) = remove {
        let rules = file.load().0.ignore;
        let chosen = rules
            .get(number.wrapping_sub(1))
            .ok_or_else(|| Exit::usage(format!("there is no rule {number}")))?;
        file.remove_rules(|rule| rule == chosen)?;
    }
    let (settings, problems) = file.load();
    for problem in &problems {
        output::warn(problem);
    }
    if settings.ignore.is_empty() {
        output::line("There are no rules. `trueidle ignore TASK --always` makes one.");
    }
    for (number, rule) in (1..).zip(&settings.ignore) {
        let (what, place) = rule.in_words();
        output::line(&format!(
            "{number}  {DIM}{}{DIM:#}  {}",
            one_line(&place, 200),
            one_line(what, 200)
        ));
    }
    Ok(())
}

pub fn settings(change: Option<(String, String)>) -> anyhow::Result<()> {
    let file = SettingsFile::of(&Places::from_environment()?);
    if let Some((key, value)) = change {
        let value = serde_json::from_str(&value).map_err(|_| {
            Exit::usage("a value is true, false, a number, or a list such as [\"shop\"]")
        })?;
        return file
            .set(&key, &value)
            .with_context(|| format!("cannot set {key}"));
    }
    let (settings, problems) = file.load();
    output::line(&format!("{DIM}# {}{DIM:#}", file.path.display()));
    let print =
        |key: &str, value: &Value| output::line(&one_line(&format!("{key} = {value}"), usize::MAX));
    for (name, value) in serde_json::to_value(settings)?
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "ignore")
    {
        match value.as_object() {
            Some(table) => {
                for (key, value) in table {
                    print(&format!("{name}.{key}"), value);
                }
            }
            None => print(name, value),
        }
    }
    for problem in &problems {
        output::warn(problem);
    }
    Ok(())
}

pub fn hooks(command: HooksCommand) -> anyhow::Result<()> {
    let places = Places::from_environment()?;
    let choice = match &command {
        HooksCommand::Install { agents } | HooksCommand::Uninstall { agents }
            if !agents.is_empty() =>
        {
            Choice::Only(agents)
        }
        _ => Choice::All,
    };
    match command {
        HooksCommand::Install { .. } => plugin::install(&places, choice)?,
        HooksCommand::Uninstall { .. } => plugin::uninstall(&places, choice)?,
        HooksCommand::Status => {}
    }
    let status = plugin::status(&places, choice);
    let outdated = plugin::outdated(&places);
    if status.is_empty() {
        output::line(
            "No agent that has a plugin was found here. `trueidle hooks install AGENT` names one.",
        );
    }
    for (folder, is_installed) in status {
        let state = if is_installed {
            "Installed"
        } else {
            "Not installed"
        };
        output::line(&format!("{state}: {}", folder.display()));
        if outdated.contains(&folder) {
            output::line("  It is old. `trueidle hooks install` upgrades it.");
        }
    }
    if matches!(command, HooksCommand::Install { .. }) {
        for way in plugin::ways_to_load(&places, choice) {
            output::line(way);
        }
    }
    Ok(())
}

fn input() -> anyhow::Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(LONGEST_HOOK_INPUT + 1)
        .read_to_end(&mut input)?;
    ensure!(
        input.len() as u64 <= LONGEST_HOOK_INPUT,
        "its input is larger than {}",
        size(LONGEST_HOOK_INPUT)
    );
    Ok(input)
}

pub fn hook() -> anyhow::Result<()> {
    if let Some(answer) = &plugin::answer_hook(&Places::from_environment()?, &input()?)? {
        output::line(answer);
    }
    Ok(())
}

pub fn note(folder: &Path, retry_for: Option<String>) -> anyhow::Result<()> {
    match retry_for {
        Some(key) => plugin::retry_note(folder, &input()?, &key.into()),
        None => plugin::take_note(folder, &input()?),
    }
}
