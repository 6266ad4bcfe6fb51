//! What the settings page and the welcome change. Every engine watches the file, ours included, so
//! writing it is all that a change takes.

use anyhow::ensure;
use trueidle_engine::plugin::Choice;
use trueidle_engine::{Client, Commands, Rule, SettingsFile, plugin};

use super::{Controller, Desktop};
use crate::page::Preferences;

impl<D: Desktop, E: Client + 'static> Controller<D, E> {
    pub fn preferences(&self) -> Preferences {
        Preferences::load(&self.places, self.desktop.starts_at_login())
    }

    pub fn set(&self, key: &str, value: &serde_json::Value) -> anyhow::Result<()> {
        // The page shows agents' text, so it is given no way to have a program run.
        ensure!(
            !matches!(key, "notifications.command" | "machines"),
            "{key} is set in the file, or with `trueidle settings`"
        );
        SettingsFile::of(&self.places).set(key, value)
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
