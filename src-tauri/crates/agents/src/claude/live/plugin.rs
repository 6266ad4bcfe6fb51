//! Puts the optional plugin in a config folder, and takes it out again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use trueidle_system::files::{is_executable, read_small, write_atomically};

use super::Claude;
use crate::adapter::Plugin;
use crate::claude::hooks::{MANIFEST, data_folder, plugin_folder};
use crate::claude::module;

/// Left in the plugin's folder when we had to make the folder above it too.
const MADE_PARENT: &str = ".made-parent";

fn read(root: &Path, name: &str) -> Option<String> {
    String::from_utf8(read_small(&plugin_folder(root).join(name)).ok()?.0).ok()
}

fn outdated_files(root: &Path, program: &str) -> impl Iterator<Item = (&'static str, String)> {
    module::plugin_files(program)
        .into_iter()
        .filter(move |(name, text)| read(root, name).as_ref() != Some(text))
}

impl Plugin for Claude {
    fn folder(&self, root: &Path) -> PathBuf {
        plugin_folder(root)
    }

    fn is_installed(&self, root: &Path) -> bool {
        read(root, MANIFEST).is_some_and(|it| it.contains("with TrueIdle"))
    }

    fn is_current(&self, root: &Path) -> bool {
        let program = read(root, module::FILE).and_then(|source| module::program_in(&source));
        program.is_some_and(|it| is_executable(it.as_ref()) && outdated_files(root, &it).next().is_none())
    }

    /// A session restarts a module whose file is written, so what has not changed is left alone.
    fn install(&self, root: &Path, program: &str, _notes: &str) -> io::Result<()> {
        let folder = plugin_folder(root);
        let mark =
            folder.parent().is_some_and(|parent| !parent.exists()).then(|| (MADE_PARENT, String::new()));
        let mut files = outdated_files(root, program).chain(mark);
        files.try_for_each(|(name, content)| write_atomically(&folder.join(name), content.as_bytes()))
    }

    fn is_the_default(&self) -> bool {
        true
    }

    fn uninstall(&self, root: &Path) -> io::Result<()> {
        let folder = plugin_folder(root);
        let made_parent = folder.join(MADE_PARENT).exists();
        fs::remove_dir_all(&folder)?;
        // This fails, as it should, if anything else has been put there.
        _ = folder.parent().filter(|_| made_parent).map(fs::remove_dir);
        match fs::remove_dir_all(data_folder(root)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
