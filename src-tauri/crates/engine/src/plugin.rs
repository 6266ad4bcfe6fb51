//! The optional plugins: installing them, and answering Claude Code's hooks.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use trueidle_agents::adapter::Plugin;
use trueidle_agents::claude::hooks::{self, HookCall};
use trueidle_agents::claude::leaders::AGENT_PID_TAG;
use trueidle_lifecycle::{Event, SessionKey};
use trueidle_system::files::{is_executable, program_name};
use trueidle_system::{ProcessTable, SystemTable};

use crate::journal::Journal;
use crate::places::every_agent;
use crate::{Places, SettingsFile, process_of};

/// Visits each root of each agent that has a plugin, or the root that the agent would make first.
fn in_each_root<T>(places: &Places, mut visit: impl FnMut(&dyn Plugin, &Path) -> T) -> Vec<T> {
    let places = Places { extra_roots: SettingsFile::of(places).load().0.root_folders(), ..places.clone() };
    let mut results = Vec::new();
    for adapter in trueidle_agents::all() {
        let Some(plugin) = adapter.plugin() else { continue };
        let mut roots = places.roots_of(&adapter.about(), &every_agent());
        if roots.is_empty() {
            roots.extend(places.wanted_roots_of(&adapter.about()).into_iter().next());
        }
        results.extend(roots.iter().map(|root| visit(plugin, root)));
    }
    results
}

/// The plugin's folder in each config folder, and whether it is installed there.
pub fn status(places: &Places) -> Vec<(PathBuf, bool)> {
    in_each_root(places, |plugin, root| (plugin.folder(root), plugin.is_installed(root)))
}

/// The folders in which it is installed, but is older than this TrueIdle or names one that has gone.
pub fn outdated(places: &Places) -> Vec<PathBuf> {
    let outdated = |plugin: &dyn Plugin, root: &Path| {
        (plugin.is_installed(root) && !plugin.is_current(root)).then(|| plugin.folder(root))
    };
    in_each_root(places, outdated).into_iter().flatten().collect()
}

pub fn install(places: &Places) -> anyhow::Result<()> {
    let beside_us = std::env::current_exe()?.with_file_name(program_name("trueidle"));
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = [beside_us]
        .into_iter()
        .chain(std::env::split_paths(&on_path).map(|folder| folder.join(program_name("trueidle"))));
    let program = candidates
        .find(|path| path.is_absolute() && is_executable(path))
        .context("the `trueidle` command is not installed")?;
    let program = program.to_str().context("the path of `trueidle` is not UTF-8")?;
    let install = |plugin: &dyn Plugin, root: &Path| {
        let folder = plugin.folder(root);
        if !plugin.is_installed(root) && folder.exists() {
            bail!("{} is someone else's; move it away first", folder.display());
        }
        plugin.install(root, program).with_context(|| format!("cannot write in {}", folder.display()))
    };
    in_each_root(places, install).into_iter().collect()
}

pub fn uninstall(places: &Places) -> anyhow::Result<()> {
    let uninstall = |plugin: &dyn Plugin, root: &Path| {
        let removed = if plugin.is_installed(root) { plugin.uninstall(root) } else { Ok(()) };
        removed.with_context(|| format!("cannot remove {}", plugin.folder(root).display()))
    };
    in_each_root(places, uninstall).into_iter().collect()
}

/// Returns what the hook should print.
pub fn answer_hook(places: &Places, input: &[u8]) -> anyhow::Result<Option<String>> {
    let call = hooks::decode(input)?;
    if call == HookCall::Other || call == HookCall::Wake(Vec::new()) {
        return Ok(None);
    }
    let agent = SystemTable.find(std::env::var(AGENT_PID_TAG)?.parse()?)?.context("the agent has gone")?;
    let (key, journal) = (SessionKey::from(process_of(agent.id)), Journal::open_to_write(places)?);
    match call {
        HookCall::Levels(events) => journal.replace_levels(&key, events)?,
        HookCall::Wake(mut tasks) => {
            let requests = journal.requests(&key)?;
            tasks.retain(|task| requests.contains(&Event::StopRequested(Some(task.clone()))));
            return Ok((!tasks.is_empty()).then(|| hooks::explain_stop(&tasks)));
        }
        HookCall::Other => {}
    }
    Ok(None)
}
