//! Puts the optional plugin in a config folder, and takes it out again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use trueidle_system::files::write_atomically;

use super::Claude;
use crate::adapter::Plugin;
use crate::claude::hooks::{data_folder, plugin_files, plugin_folder};

/// Left in the plugin's folder when we had to make the folder above it too.
const MADE_PARENT: &str = ".made-parent";

impl Plugin for Claude {
    fn folder(&self, root: &Path) -> PathBuf {
        plugin_folder(root)
    }

    fn is_installed(&self, root: &Path) -> bool {
        let [(manifest, _), _] = plugin_files("");
        fs::read_to_string(plugin_folder(root).join(manifest)).is_ok_and(|it| it.contains("with TrueIdle"))
    }

    fn install(&self, root: &Path, program: &str) -> io::Result<()> {
        let folder = plugin_folder(root);
        let mark =
            folder.parent().is_some_and(|parent| !parent.exists()).then(|| (MADE_PARENT, String::new()));
        let mut files = plugin_files(program).into_iter().chain(mark);
        files.try_for_each(|(name, content)| write_atomically(&folder.join(name), content.as_bytes()))
    }

    fn uninstall(&self, root: &Path) -> io::Result<()> {
        let folder = plugin_folder(root);
        let made_parent = folder.join(MADE_PARENT).exists();
        fs::remove_dir_all(&folder)?;
        // These fail, as they should, if anything else has been put there.
        _ = folder.parent().filter(|_| made_parent).map(fs::remove_dir);
        _ = fs::remove_dir(data_folder(root));
        Ok(())
    }
}
