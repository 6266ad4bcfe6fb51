//! Which agent a session is of. To the reducer that is only a label.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    #[default]
    ClaudeCode,
    Codex,
    Copilot,
    QwenCode,
    #[serde(rename = "opencode")]
    OpenCode,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot CLI",
            Self::QwenCode => "Qwen Code",
            Self::OpenCode => "OpenCode",
        }
    }
}

/// What the view says and offers for one agent's sessions. Its adapter supplies it, and no rule reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// For where [`Agent::name`] takes too much room.
    pub short_name: &'static str,
    /// Why work that has no process of its own has no Stop, and what to do instead.
    pub runs_inside: &'static str,
    /// Its tasks' output can be read.
    pub has_output: bool,
    /// But only that of a task whose facts name the file.
    pub names_each_output: bool,
    /// Its server ends a command whose process cannot be found, if asked.
    pub ends_unfound_commands: bool,
    /// It has no way to end a turn and keep the background subagents.
    pub interrupt_ends_subagents: bool,
    /// If it has a plugin: how a session that is already open loads it, as a sentence.
    pub loading_the_plugin: Option<&'static str>,
    /// What a row says beside its offer of the plugin.
    pub plugin_gives_stop: &'static str,
}

impl Profile {
    pub const UNKNOWN: Self = Self {
        short_name: "Agent",
        runs_inside: "It runs inside the agent. Stop it there, or reset the session.",
        has_output: false,
        names_each_output: false,
        ends_unfound_commands: false,
        interrupt_ends_subagents: false,
        loading_the_plugin: None,
        plugin_gives_stop: "The plugin gives it a Stop.",
    };
}

impl Default for Profile {
    fn default() -> Self {
        Self::UNKNOWN
    }
}
