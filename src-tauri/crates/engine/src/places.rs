//! The folders that TrueIdle reads and writes.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use trueidle_agents::claude::layout;
use trueidle_agents::codex;

#[derive(Clone, Debug)]
pub struct Places {
    /// The folder in which `.claude`, `.claude-*` and `.codex` are looked for.
    pub home: Option<PathBuf>,
    /// Claude Code's config folders that were named outright. They need not exist yet.
    pub named_roots: Vec<PathBuf>,
    /// Codex's, likewise.
    pub named_codex_roots: Vec<PathBuf>,
    /// More of either, from the settings.
    pub extra_roots: Vec<PathBuf>,
    /// Ours, for what need not outlive a login: the journal, and claims on notifications.
    pub runtime: PathBuf,
    /// Ours, for what the person has chosen.
    pub config: PathBuf,
    /// Ours, for the log.
    pub state: PathBuf,
}

impl Places {
    pub fn from_environment() -> anyhow::Result<Self> {
        let base = etcetera::choose_base_strategy().context("cannot find your home folder; set HOME")?;
        let named_by =
            |variable| Vec::from_iter(env::var_os(variable).and_then(|root| std::path::absolute(root).ok()));
        let runtime = match base.runtime_dir().filter(|folder| folder.is_dir()) {
            Some(folder) => folder.join("trueidle"),
            None => env::temp_dir().join(format!("trueidle-{}", trueidle_system::files::user_id())),
        };
        Ok(Self {
            home: Some(base.home_dir().to_owned()),
            named_roots: named_by(layout::ROOT_VARIABLE),
            named_codex_roots: named_by(codex::layout::ROOT_VARIABLE),
            extra_roots: Vec::new(),
            runtime,
            config: base.config_dir().join("trueidle"),
            state: base.state_dir().unwrap_or_else(|| base.cache_dir()).join("trueidle"),
        })
    }

    /// Everything inside one folder, with `.claude` and `.codex` in it as the only roots.
    pub fn inside(folder: &Path) -> Self {
        Self {
            home: None,
            named_roots: vec![folder.join(".claude")],
            named_codex_roots: vec![folder.join(codex::layout::ROOT_NAME)],
            extra_roots: Vec::new(),
            runtime: folder.join("run"),
            config: folder.join("config"),
            state: folder.join("state"),
        }
    }

    /// The roots as the person would name them, whether or not they exist.
    pub fn wanted_roots(&self) -> Vec<PathBuf> {
        [self.wanted_claude_roots(), self.wanted_codex_roots(), self.extra_roots.clone()].concat()
    }

    fn wanted_codex_roots(&self) -> Vec<PathBuf> {
        let usual = self.home.iter().map(|home| home.join(codex::layout::ROOT_NAME));
        self.named_codex_roots
            .iter()
            .cloned()
            .chain(usual.filter(|root| !self.named_codex_roots.contains(root)))
            .collect()
    }

    pub(crate) fn wanted_claude_roots(&self) -> Vec<PathBuf> {
        let mut roots = self.named_roots.clone();
        if let Some(home) = &self.home {
            let entries = fs::read_dir(home).into_iter().flatten().flatten();
            let found = entries.filter(|entry| entry.file_name().to_str().is_some_and(layout::is_root_name));
            let found: BTreeSet<_> = found.map(|entry| entry.path()).chain([home.join(".claude")]).collect();
            roots.extend(found.into_iter().filter(|root| !self.named_roots.contains(root)));
        }
        roots
    }

    /// Claude Code's roots that exist, each once, with links resolved.
    pub(crate) fn roots(&self) -> BTreeSet<PathBuf> {
        let extra = self.extra_roots.iter().filter(|root| !codex::layout::locks_folder(root).exists());
        existing(self.wanted_claude_roots().iter().chain(extra))
    }

    pub(crate) fn codex_roots(&self) -> BTreeSet<PathBuf> {
        existing(self.wanted_codex_roots().iter().chain(&self.extra_roots))
    }

    fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.named_roots.iter().chain(&self.named_codex_roots).chain(&self.extra_roots)
    }

    /// The folders in which a root could appear.
    pub(crate) fn root_parents(&self) -> BTreeSet<PathBuf> {
        let parents = self.named().filter_map(|root| root.ancestors().skip(1).find(|folder| folder.is_dir()));
        parents.chain(self.home.as_deref()).filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// Whether a change to this entry of one of [`Self::root_parents`] could make or remove a root.
    pub(crate) fn may_lead_to_a_root(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| {
            name.to_str().is_some_and(layout::is_root_name)
                || name == codex::layout::ROOT_NAME
                || self.named().any(|root| root.iter().any(|part| part == name))
        })
    }
}

fn existing<'a>(roots: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    roots.filter_map(|root| root.canonicalize().ok()).filter(|root| root.is_dir()).collect()
}
