//! The files of the optional plugin in a config folder.

use std::fs;
use std::path::{Path, PathBuf};

use trueidle_system::files::{entries, is_executable, read_small};

use super::Claude;
use crate::adapter::Plugin;
use crate::claude::hooks::{MANIFEST, data_folder, plugin_folder};
use crate::claude::{layout, module};

/// Each release's manifest has one of these. The person may have a plugin of the same name.
const DESCRIPTIONS: [&str; 2] =
    [module::DESCRIPTION, "Tells the model when the user has stopped a task with TrueIdle"];
/// The module keeps an empty file here for each cron that the person has stopped.
const DELETED_CRONS: &str = "deleted-crons";

fn read(path: &Path) -> Option<String> {
    String::from_utf8(read_small(path).ok()?.0).ok()
}

impl Plugin for Claude {
    fn folder(&self, root: &Path) -> PathBuf {
        plugin_folder(root)
    }

    fn is_installed(&self, root: &Path) -> bool {
        let manifest = read(&plugin_folder(root).join(MANIFEST)).unwrap_or_default();
        DESCRIPTIONS.iter().any(|description| manifest.contains(description))
    }

    fn is_current(&self, root: &Path) -> bool {
        let source = read(&plugin_folder(root).join(module::FILE));
        let Some(program) = source.and_then(|source| module::program_in(&source)) else { return false };
        is_executable(program.as_ref())
            && self.files(root, &program, "").into_iter().all(|(path, text)| read(&path) == Some(text))
    }

    fn files(&self, root: &Path, program: &str, _notes: &str) -> Vec<(PathBuf, String)> {
        module::plugin_files(program).map(|(name, text)| (plugin_folder(root).join(name), text)).into()
    }

    /// Other programs keep their files in folders such as `~/.claude-router`.
    fn is_its_root(&self, root: &Path) -> bool {
        root.join(".claude.json").is_file()
            || (layout::projects_folder(root).is_dir() && layout::registry_folder(root).is_dir())
    }

    fn takes_notes(&self) -> bool {
        false
    }

    fn remove_data(&self, root: &Path) {
        let deleted_crons = data_folder(root).join(DELETED_CRONS);
        for mark in entries(&deleted_crons) {
            if mark.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
                _ = fs::remove_file(mark);
            }
        }
        // These fail, as they should, if anything else has been put there.
        _ = fs::remove_dir(deleted_crons);
        _ = fs::remove_dir(data_folder(root));
    }
}
