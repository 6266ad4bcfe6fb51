//! Where Qwen Code keeps things.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use trueidle_lifecycle::SessionId;

pub const REGISTRY: &str = "sessions";
pub const RUNTIME_VARIABLE: &str = "QWEN_RUNTIME_DIR";
pub const PROJECTS: &str = "projects";

/// The files of the sessions that run in one working folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    /// The root, unless the person has moved these files elsewhere.
    pub base: PathBuf,
    history: PathBuf,
    pub scratch: PathBuf,
}

impl Project {
    pub fn of(base: &Path, cwd: &str) -> Self {
        let cwd = if cfg!(windows) {
            cwd.to_lowercase()
        } else {
            cwd.to_owned()
        };
        let as_letter = |unit: u16| {
            char::from_u32(unit.into())
                .filter(char::is_ascii_alphanumeric)
                .unwrap_or('-')
        };
        let name: String = cwd.encode_utf16().map(as_letter).collect();
        let hash: String = Sha256::digest(&cwd)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Self {
            base: base.to_owned(),
            history: base.join(PROJECTS).join(name),
            scratch: base.join("tmp").join(hash),
        }
    }

    pub fn chats(&self) -> PathBuf {
        self.history.join("chats")
    }

    pub fn transcript(&self, id: &SessionId) -> PathBuf {
        self.chats().join(format!("{id}.jsonl"))
    }

    /// A terminal session makes it before it registers, and removes it only for a `/clear`.
    pub fn marker(&self, id: &SessionId) -> PathBuf {
        self.chats().join(format!("{id}.runtime.json"))
    }

    pub fn subagents(&self, id: &SessionId) -> PathBuf {
        self.history.join("subagents").join(id.as_str())
    }

    pub fn shells(&self, id: &SessionId) -> PathBuf {
        self.scratch.join("background-shells").join(id.as_str())
    }

    pub fn crons(&self) -> PathBuf {
        self.scratch.join("scheduled_tasks.json")
    }

    /// This file names the process that runs the project's durable crons.
    pub fn crons_lock(&self) -> PathBuf {
        self.scratch.join("scheduled_tasks.lock")
    }
}

pub fn between<'a>(prefix: &str, path: &'a Path, suffix: &str) -> Option<&'a str> {
    path.file_name()?
        .to_str()?
        .strip_prefix(prefix)?
        .strip_suffix(suffix)
}

pub fn task_of_output(path: &str) -> Option<&str> {
    between("shell-", path.as_ref(), ".output")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_named_as_javascript_would_name_it() {
        let project = Project::of("/q".as_ref(), "/srv/caf\u{e9} \u{1f600}.x");
        assert_eq!(
            project.chats(),
            Path::new("/q/projects/-srv-caf-----x/chats")
        );
    }
}
