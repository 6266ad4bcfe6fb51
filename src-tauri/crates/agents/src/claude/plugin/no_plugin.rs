//! Why the plugin is not running in a session. That takes several files, so it is looked into only
//! when someone would be told.

use std::path::{Path, PathBuf};

use serde_json::Value;
use trueidle_lifecycle::NoPluginReason;
use trueidle_system::ProcessTable;
use trueidle_system::files::read_small;

use crate::claude::plugin::module;
use crate::claude::plugin::module::PLUGIN;
use crate::claude::sessions::agent_process::AgentProcess;
use crate::processes::arguments_of;

const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The folders in which the plugin's coming, going or changing shows.
pub fn folders_to_watch(root: &Path) -> Vec<PathBuf> {
    PLUGIN
        .place_in(root)
        .join("hooks")
        .ancestors()
        .take(3)
        .map(Path::to_owned)
        .collect()
}

/// Whether a change to this path may change the reason for a session of this root.
pub fn is_concerned_by(root: &Path, path: &Path) -> bool {
    let folder = PLUGIN.place_in(root);
    path.starts_with(&folder) || folder.parent() == Some(path) || path == root.join("settings.json")
}

/// `None` for a session that no plugin could reach.
pub fn reason_for(agent: &AgentProcess, table: &dyn ProcessTable) -> Option<NoPluginReason> {
    let arguments = arguments_of(table, agent.local()?);
    let barred = (agent
        .entry
        .version
        .as_deref()
        .and_then(module::barred_by_version))
    .or_else(|| module::barred_by_arguments(&arguments))
    .or_else(|| {
        module::barred_by_settings(
            &read(MANAGED_SETTINGS.as_ref()),
            &settings(agent, &arguments),
        )
    });
    if let Some(reason) = barred {
        return Some(NoPluginReason {
            reason,
            needs_plugin: false,
        });
    }
    if PLUGIN.is_current(&agent.root) {
        let reason =
            "The plugin can stop it once the session has loaded it with /reload-plugins.".into();
        return Some(NoPluginReason {
            reason,
            needs_plugin: false,
        });
    }
    let state = if PLUGIN.is_installed(&agent.root) {
        "is too old to"
    } else {
        "could"
    };
    let reason = format!(
        "The plugin {state} stop it: run `trueidle hooks install`, and then /reload-plugins in the session."
    );
    Some(NoPluginReason {
        reason,
        needs_plugin: true,
    })
}

/// The weightiest first.
fn settings(agent: &AgentProcess, arguments: &[String]) -> [Value; 4] {
    let project = Path::new(&agent.entry.cwd);
    let given = module::value_of("--settings", arguments)
        .map(|value| serde_json::from_str(value).unwrap_or_else(|_| read(&project.join(value))));
    [
        given.unwrap_or_default(),
        read(&project.join(".claude/settings.local.json")),
        read(&project.join(".claude/settings.json")),
        read(&agent.root.join("settings.json")),
    ]
}

fn read(path: &Path) -> Value {
    read_small(path)
        .ok()
        .and_then(|(bytes, _)| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}
