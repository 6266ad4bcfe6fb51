//! The optional plugins: installing them, and answering their hooks.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use trueidle_agents::adapter::{About, Plugin};
use trueidle_agents::claude::hooks::{self, HookCall};
use trueidle_agents::claude::leaders::AGENT_PID_TAG;
use trueidle_lifecycle::{Event, SessionKey, TaskId};
use trueidle_system::files::{is_executable, program_name};
use trueidle_system::{ProcessTable, SystemTable};

use crate::journal::Journal;
use crate::places::every_agent;
use crate::{Places, SettingsFile, process_of};

/// Visits each root of each agent that has a plugin.
fn in_each_root<T>(places: &Places, visit: impl FnMut(&dyn Plugin, &Path, &About) -> T) -> Vec<T> {
    in_roots_of(|_| true, places, visit)
}

fn in_roots_of<T>(
    is_wanted: fn(&dyn Plugin) -> bool,
    places: &Places,
    mut visit: impl FnMut(&dyn Plugin, &Path, &About) -> T,
) -> Vec<T> {
    let extra_roots = SettingsFile::of(places).load().0.root_folders();
    let mut results = Vec::new();
    for adapter in trueidle_agents::all() {
        let (Some(plugin), about) = (adapter.plugin().filter(|it| is_wanted(*it)), adapter.about()) else {
            continue;
        };
        let own = extra_roots.iter().filter(|root| plugin.is_the_default() || (about.owns_root)(root));
        let places = Places { extra_roots: own.cloned().collect(), ..places.clone() };
        let mut roots = places.roots_of(&about, &every_agent());
        if roots.is_empty() && plugin.is_the_default() {
            roots.extend(places.wanted_roots_of(&about).into_iter().next());
        }
        results.extend(roots.iter().map(|root| visit(plugin, root, &about)));
    }
    results
}

/// The plugin's folder in each config folder, and whether it is installed there.
pub fn status(places: &Places) -> Vec<(PathBuf, bool)> {
    in_each_root(places, |plugin, root, _| (plugin.folder(root), plugin.is_installed(root)))
}

/// The folders in which it is installed, but is older than this TrueIdle or names one that has gone.
pub fn outdated(places: &Places) -> Vec<PathBuf> {
    let outdated = |plugin: &dyn Plugin, root: &Path, _: &About| {
        (plugin.is_installed(root) && !plugin.is_current(root)).then(|| plugin.folder(root))
    };
    in_each_root(places, outdated).into_iter().flatten().collect()
}

/// A sentence on an agent that is here, and whose sessions cannot be listed for lack of its plugin.
#[doc(hidden)]
pub fn why_needed(places: &Places) -> Option<String> {
    let lacking = |plugin: &dyn Plugin, root: &Path, about: &About| {
        (!plugin.is_installed(root)).then_some(about.agent.name())
    };
    let agent = in_roots_of(|it| it.is_needed(), places, lacking).into_iter().flatten().next()?;
    Some(format!("{agent}'s sessions are listed only with the plugin."))
}

/// For each agent that has it, a sentence on how an open session loads it.
#[doc(hidden)]
pub fn ways_to_load(places: &Places) -> Vec<&'static str> {
    let mut ways: Vec<_> =
        in_each_root(places, |_, _, about| about.profile.loading_the_plugin).into_iter().flatten().collect();
    ways.dedup();
    ways
}

pub fn install(places: &Places) -> anyhow::Result<()> {
    install_those(|_| true, places)
}

/// Only for the agents that [`why_needed`] could name.
#[doc(hidden)]
pub fn install_needed(places: &Places) -> anyhow::Result<()> {
    install_those(|it| it.is_needed(), places)
}

fn install_those(is_wanted: fn(&dyn Plugin) -> bool, places: &Places) -> anyhow::Result<()> {
    let beside_us = std::env::current_exe()?.with_file_name(program_name("trueidle"));
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = [beside_us]
        .into_iter()
        .chain(std::env::split_paths(&on_path).map(|folder| folder.join(program_name("trueidle"))));
    let program = candidates
        .find(|path| path.is_absolute() && is_executable(path))
        .context("the `trueidle` command is not installed")?;
    let program = program.to_str().context("the path of `trueidle` is not UTF-8")?;
    let install = |plugin: &dyn Plugin, root: &Path, about: &About| {
        let (folder, notes) = (plugin.folder(root), places.notes_of(about));
        if !plugin.is_installed(root) && folder.exists() {
            bail!("{} is someone else's; move it away first", folder.display());
        }
        if !plugin.is_the_default() {
            let made = places.make_state().and_then(|()| std::fs::create_dir_all(&notes));
            made.with_context(|| format!("cannot make {}", notes.display()))?;
        }
        let notes = notes.to_str().context("the path of TrueIdle's state folder is not UTF-8")?;
        plugin.install(root, program, notes).with_context(|| format!("cannot write in {}", folder.display()))
    };
    in_roots_of(is_wanted, places, install).into_iter().collect()
}

pub fn uninstall(places: &Places) -> anyhow::Result<()> {
    let uninstall = |plugin: &dyn Plugin, root: &Path, about: &About| {
        let removed = if plugin.is_installed(root) { plugin.uninstall(root) } else { Ok(()) };
        // It is not there for an agent whose plugin takes no notes.
        _ = std::fs::remove_dir_all(places.notes_of(about));
        removed.with_context(|| format!("cannot remove {}", plugin.folder(root).display()))
    };
    in_each_root(places, uninstall).into_iter().collect()
}

/// `notes` is named after the agent whose hook gave the input.
#[doc(hidden)]
pub fn take_note(notes: &Path, input: &[u8]) -> anyhow::Result<()> {
    let adapters = trueidle_agents::all();
    let plugin = adapters.iter().find(|it| notes.ends_with(it.about().id())).and_then(|it| it.plugin());
    Ok(plugin.context("that is no agent's folder")?.take_note(input, notes, &SystemTable)?)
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
            tasks.retain(|task| was_stopped(task, &requests));
            return Ok((!tasks.is_empty()).then(|| hooks::explain_stop(&tasks)));
        }
        HookCall::Other => {}
    }
    Ok(None)
}

/// The model is not told of a Stop that failed.
fn was_stopped(task: &TaskId, requests: &[Event]) -> bool {
    let latest = requests.iter().rev().find_map(|event| match event {
        Event::StopRequested(Some(asked)) if asked == task => Some(true),
        Event::StopFinished { task: asked, error, .. } if asked == task => Some(error.is_none()),
        _ => None,
    });
    latest == Some(true)
}
