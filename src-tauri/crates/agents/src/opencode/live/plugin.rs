//! Puts the plugin's one file in a root, and takes it out again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use trueidle_system::files::{read_small, write_atomically};

use super::OpenCode;
use crate::adapter::Plugin;

const SOURCE: &str = include_str!("../plugin.mjs");
const SIGNATURE: &str = "// TrueIdle's plugin for OpenCode.";
const NAMES_THE_NOTES: &str = "const NOTES = ";

fn source(notes: &str) -> String {
    SOURCE.replacen(
        &format!("{NAMES_THE_NOTES}\"\""),
        &format!("{NAMES_THE_NOTES}{}", serde_json::json!(notes)),
        1,
    )
}

impl OpenCode {
    fn installed(&self, root: &Path) -> String {
        read_small(&self.folder(root))
            .ok()
            .and_then(|(bytes, _)| String::from_utf8(bytes).ok())
            .unwrap_or_default()
    }
}

impl Plugin for OpenCode {
    fn folder(&self, root: &Path) -> PathBuf {
        root.join("plugins/trueidle.js")
    }

    fn is_installed(&self, root: &Path) -> bool {
        self.installed(root).contains(SIGNATURE)
    }

    fn is_current(&self, root: &Path) -> bool {
        let installed = self.installed(root);
        let notes = installed.lines().find_map(|line| line.strip_prefix(NAMES_THE_NOTES)?.strip_suffix(';'));
        let notes = notes.and_then(|json| serde_json::from_str::<String>(json).ok());
        notes.is_some_and(|notes| Path::new(&notes).is_dir() && source(&notes) == installed)
    }

    fn install(&self, root: &Path, _program: &str, notes: &str) -> io::Result<()> {
        write_atomically(&self.folder(root), source(notes).as_bytes())
    }

    fn uninstall(&self, root: &Path) -> io::Result<()> {
        fs::remove_file(self.folder(root))?;
        // This fails, as it should, if anything else is there.
        _ = fs::remove_dir(root.join("plugins"));
        Ok(())
    }

    fn is_needed(&self) -> bool {
        true
    }
}
