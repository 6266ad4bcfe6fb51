//! The optional Claude Code plugin: installing it, and answering its hooks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use trueidle_agents::claude::hooks::{self, HookCall, plugin_files, plugin_folder};
use trueidle_agents::claude::leaders::AGENT_PID_TAG;
use trueidle_lifecycle::{Event, SessionKey};
use trueidle_system::files::{is_executable, program_name, write_atomically};
use trueidle_system::{ProcessTable, SystemTable};

use crate::journal::Journal;
use crate::{Places, SettingsFile, process_of};

/// Left in the plugin's folder when we had to make the folder above it too.
const MADE_PARENT: &str = ".made-parent";

fn is_ours(folder: &Path) -> bool {
    let [(manifest, _), _] = plugin_files("");
    fs::read_to_string(folder.join(manifest)).is_ok_and(|manifest| manifest.contains("with TrueIdle"))
}

/// The plugin's folder in each config folder, and whether it is installed there.
pub fn status(places: &Places) -> Vec<(PathBuf, bool)> {
    let places = Places { extra_roots: SettingsFile::of(places).load().0.root_folders(), ..places.clone() };
    let mut roots: Vec<_> = places.roots().into_iter().collect();
    if roots.is_empty() {
        roots.extend(places.wanted_claude_roots().into_iter().next());
    }
    roots.iter().map(|root| plugin_folder(root)).map(|folder| (folder.clone(), is_ours(&folder))).collect()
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
    let program = shlex::try_quote(program.to_str().context("the path of `trueidle` is not UTF-8")?)?;
    for (folder, is_installed) in status(places) {
        if !is_installed && folder.exists() {
            bail!("{} is someone else's; move it away first", folder.display());
        }
        let mark =
            folder.parent().is_some_and(|parent| !parent.exists()).then(|| (MADE_PARENT, String::new()));
        for (name, content) in plugin_files(&program).into_iter().chain(mark) {
            write_atomically(&folder.join(name), content.as_bytes())
                .with_context(|| format!("cannot write in {}", folder.display()))?;
        }
    }
    Ok(())
}

pub fn uninstall(places: &Places) -> anyhow::Result<()> {
    for (folder, _) in status(places).into_iter().filter(|(_, is_installed)| *is_installed) {
        let made_parent = folder.join(MADE_PARENT).exists();
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        // These fail, as they should, if anything else has been put there.
        _ = folder.parent().filter(|_| made_parent).map(fs::remove_dir);
        _ = folder.ancestors().nth(2).map(|root| fs::remove_dir(hooks::data_folder(root)));
    }
    Ok(())
}

/// Returns what the hook should print.
pub fn answer_hook(places: &Places, input: &[u8]) -> anyhow::Result<Option<String>> {
    let call = hooks::decode(input)?;
    if call == HookCall::Other || call == HookCall::Wake(Vec::new()) {
        return Ok(None);
    }
    let agent = SystemTable.find(std::env::var(AGENT_PID_TAG)?.parse()?)?.context("the agent has gone")?;
    let (key, journal) = (SessionKey::from(process_of(agent.id)), Journal::open(places)?);
    match call {
        HookCall::Levels(events) => journal.replace_levels(&key, events)?,
        HookCall::Wake(mut tasks) => {
            let requests = journal.requests(&key);
            tasks.retain(|task| requests.contains(&Event::StopRequested(Some(task.clone()))));
            return Ok((!tasks.is_empty()).then(|| hooks::explain_stop(&tasks)));
        }
        HookCall::Other => {}
    }
    Ok(None)
}
