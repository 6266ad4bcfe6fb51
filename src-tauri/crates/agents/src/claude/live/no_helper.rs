//! Why a session has no helper. That takes several files, so it is looked into only when someone would be told.

use std::path::{Path, PathBuf};

use serde_json::Value;
use trueidle_lifecycle::{Absence, Event, Reach, SessionKey};
use trueidle_system::ProcessTable;
use trueidle_system::files::read_small;

use super::Claude;
use super::follower::Follower;
use crate::adapter::{Plugin, World};
use crate::claude::hooks::plugin_folder;
use crate::claude::module;
use crate::processes::system_id;

const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The folders in which the plugin's coming, going or changing shows.
pub(super) fn plugin_folders(root: &Path) -> Vec<PathBuf> {
    plugin_folder(root).join("hooks").ancestors().take(3).map(Path::to_owned).collect()
}

impl Claude {
    pub(super) fn plugin_may_have_changed(&mut self, path: &Path, world: &mut dyn World) {
        let is_concerned = |root: &PathBuf| {
            let folder = plugin_folder(root);
            path.starts_with(&folder) || folder.parent() == Some(path) || path == root.join("settings.json")
        };
        if self.roots.iter().any(is_concerned) {
            self.forget_absences();
            world.renew_watches();
        }
    }

    pub(super) fn forget_absences(&mut self) {
        self.followers.values_mut().for_each(|follower| follower.absence_is_explained = false);
    }

    pub(super) fn explain_absences(&mut self, world: &mut dyn World) {
        let is_due = |key: &SessionKey| world.lifecycle().session(key).is_some_and(|it| it.lacks_helper());
        let due =
            self.followers.iter().filter(|(key, follower)| !follower.absence_is_explained && is_due(key));
        let absences = due.filter_map(|(key, it)| Some((key.clone(), self.absence(it, world.table())?)));
        for (key, absence) in absences.collect::<Vec<_>>() {
            world.sink(&key).observe(Event::HelperAbsent(absence));
            self.followers.entry(key).and_modify(|follower| follower.absence_is_explained = true);
        }
    }

    /// `None` for a session that no helper could reach.
    pub(super) fn absence(&self, follower: &Follower, table: &dyn ProcessTable) -> Option<Absence> {
        let Reach::Local(agent) = follower.reach else { return None };
        let arguments = table.details(system_id(agent), &[]).ok().flatten().unwrap_or_default().arguments;
        let barred = (follower.entry.version.as_deref().and_then(module::barred_by_version))
            .or_else(|| module::barred_by_arguments(&arguments))
            .or_else(|| {
                module::barred_by_settings(&read(MANAGED_SETTINGS.as_ref()), &settings(follower, &arguments))
            });
        let needs_plugin = barred.is_none() && !self.is_current(&follower.root);
        let remedy = "run `trueidle hooks install`, and then /reload-plugins in the session";
        let reason = barred.unwrap_or_else(|| match (needs_plugin, self.is_installed(&follower.root)) {
            (false, _) => {
                "The plugin can stop it once the session has loaded it with /reload-plugins.".into()
            }
            (true, true) => format!("The plugin is too old to stop it: {remedy}."),
            (true, false) => format!("The plugin could stop it: {remedy}."),
        });
        Some(Absence { reason, needs_plugin })
    }
}

/// The weightiest first.
fn settings(follower: &Follower, arguments: &[String]) -> [Value; 4] {
    let project = Path::new(&follower.entry.cwd);
    let given = module::value_of("--settings", arguments)
        .map(|value| serde_json::from_str(value).unwrap_or_else(|_| read(&project.join(value))));
    [
        given.unwrap_or_default(),
        read(&project.join(".claude/settings.local.json")),
        read(&project.join(".claude/settings.json")),
        read(&follower.root.join("settings.json")),
    ]
}

fn read(path: &Path) -> Value {
    read_small(path).ok().and_then(|(bytes, _)| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}
