//! What the settings page and the welcome change. Every engine watches the file, ours included, so
//! writing it is all that a change takes.

use anyhow::{Context, anyhow, ensure};
use tokio::task::spawn_blocking;
use trueidle_engine::plugin::Choice;
use trueidle_engine::{Client, Commands, Host, Notifier, Rule, SettingsFile, doctor, plugin};

use super::{Controller, Desktop};
use crate::page::{Preferences, doctors_report};

const SHELL_OPERATORS: [&str; 6] = ["|", "||", "&&", ";", ">", ">>"];

impl<D: Desktop, E: Client + 'static> Controller<D, E> {
    pub fn preferences(&self) -> Preferences {
        let snapshot = self.status().snapshot.clone();
        Preferences::load(&self.places, &snapshot, self.desktop.starts_at_login())
    }

    pub fn set(&self, key: &str, value: &serde_json::Value) -> anyhow::Result<()> {
        // These two have a program run, so each has a request of its own that checks it.
        ensure!(
            !matches!(key, "notifications.command" | "machines"),
            "{key} cannot be set in this way"
        );
        SettingsFile::of(&self.places).set(key, value)
    }

    /// Takes a line as it would be typed in a terminal. No shell ever runs it.
    pub fn set_alert_command(&self, line: &str) -> anyhow::Result<()> {
        let mut words =
            shlex::split(line).context("The command has a quote that is not closed.")?;
        // A line that was broken with a backslash leaves an empty word.
        if line.contains("\\\n") {
            words.retain(|word| !word.is_empty());
        }
        ensure!(
            !words
                .iter()
                .any(|word| SHELL_OPERATORS.contains(&word.as_str())),
            "No shell runs the command. For a pipe or a redirection, write: sh -c '…'"
        );
        SettingsFile::of(&self.places).set("notifications.command", &words.into())
    }

    /// It is added only if it answers.
    pub async fn add_machine(&self, name: &str) -> anyhow::Result<()> {
        let host: Host = name.trim().parse()?;
        let checked = host.check(&self.places).await;
        checked.with_context(|| format!("{host} was not added"))?;
        SettingsFile::of(&self.places).set_machine(host.as_str(), true)?;
        Ok(())
    }

    pub fn remove_machine(&self, name: &str) -> anyhow::Result<()> {
        SettingsFile::of(&self.places).set_machine(name, false)?;
        if let Ok(host) = name.parse::<Host>() {
            host.forget(&self.places);
        }
        Ok(())
    }

    /// To the desktop, and to the person's own command if they have one.
    pub async fn send_test(&self) -> anyhow::Result<()> {
        let notifier = Notifier::new(&self.places);
        let settings = SettingsFile::of(&self.places).load().0;
        let send = move || {
            let shown = notifier.send_test();
            if !settings.notifications.command.is_empty() {
                let handed_over = notifier.test_command();
                handed_over.map_err(|cause| anyhow!("Your command failed: {cause}"))?;
            }
            shown
        };
        spawn_blocking(send).await?
    }

    pub async fn doctor(&self) -> anyhow::Result<String> {
        let places = self.places.clone();
        Ok(spawn_blocking(move || doctors_report(&doctor::checks(&places, false))).await?)
    }

    /// With no project, it holds in every one.
    pub fn add_pattern(&self, pattern: &str, project: &str) -> anyhow::Result<()> {
        let pattern = pattern.trim();
        let project = project.trim();
        ensure!(!pattern.is_empty(), "The pattern is empty.");
        let is_a_folder = project.starts_with("~/") || std::path::Path::new(project).is_absolute();
        ensure!(
            project.is_empty() || is_a_folder,
            "Give the project’s whole folder, such as ~/code/shop."
        );
        let project = if project.is_empty() {
            Rule::EVERY_PROJECT
        } else {
            project
        }
        .to_owned();
        let rule = Rule {
            project,
            commands: Commands::Matching(pattern.to_owned()),
            worktrees: false,
        };
        SettingsFile::of(&self.places).add_rule(&rule.with_worktrees())
    }

    pub fn remove_rule(&self, rule: &Rule) -> anyhow::Result<()> {
        SettingsFile::of(&self.places).remove_rules(|other| other == rule)
    }

    pub fn set_plugin(&self, installed: bool) -> anyhow::Result<()> {
        if installed {
            plugin::install(&self.places, Choice::All)
        } else {
            plugin::uninstall(&self.places, Choice::All)
        }
    }

    /// Returns what to tell the person.
    pub fn install_needed_plugin(&self) -> anyhow::Result<&'static str> {
        plugin::install(&self.places, Choice::Needed)?;
        Ok("Installed. A session that is open now is listed once you restart it.")
    }

    pub fn set_start_at_login(&self, on: bool) -> anyhow::Result<()> {
        self.desktop.set_start_at_login(on)
    }
}
