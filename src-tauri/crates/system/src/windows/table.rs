use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::handle::Handle;
use super::snapshot::{self, Listed};
use super::{holders, parameters};
use crate::system::time_of_windows_ticks;
use crate::{Details, Entry, Process, ProcessTable};

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

/// Windows has no sessions of processes, so each counts as the leader of its own.
fn entry(Listed { id, creator, name }: Listed, creators_start: Option<u64>) -> Entry {
    // A process goes on naming its creator's pid after another has taken it.
    let parent = if creators_start.is_some_and(|start| start <= id.start) {
        creator
    } else {
        0
    };
    Entry {
        id,
        parent,
        session: id.pid,
        name,
        started_at: time_of_windows_ticks(id.start),
        usage: None,
    }
}

/// This fails if the process or its creator is closed to us.
fn find_by_opening(pid: u32) -> io::Result<Option<Entry>> {
    let Some((handle, id)) = Handle::of(pid)? else {
        return Ok(None);
    };
    let creator = parameters::basics(&handle)?.InheritedFromUniqueProcessId as u32;
    let name = handle
        .program()?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Some(entry(
        Listed { id, creator, name },
        Handle::of(creator)?.map(|(_, creator)| creator.start),
    )))
}

impl ProcessTable for SystemTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        let all = snapshot::take()?;
        let starts: BTreeMap<_, _> = all
            .iter()
            .map(|entry| (entry.id.pid, entry.id.start))
            .collect();
        let with_parent = |process: Listed| {
            let creators_start = starts.get(&process.creator).copied();
            entry(process, creators_start)
        };
        Ok(all.into_iter().map(with_parent).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        find_by_opening(pid)
            .or_else(|_| Ok(self.list()?.into_iter().find(|entry| entry.id.pid == pid)))
    }

    fn details(&self, id: Process, tags: &[&str]) -> io::Result<Option<Details>> {
        let Some(pinned) = Handle::pin(id)? else {
            return Ok(None);
        };
        let details = parameters::read(id.pid, tags);
        if pinned.has_exited() {
            Ok(None)
        } else {
            details.map(Some)
        }
    }

    fn holders(&self, file: &Path) -> io::Result<Vec<Process>> {
        holders::of(file)
    }

    fn lock_holders(&self, files: &[PathBuf]) -> io::Result<Vec<Entry>> {
        let holders = files
            .iter()
            .map(|file| holders::of(file))
            .collect::<io::Result<Vec<_>>>()?;
        let pids: BTreeSet<_> = holders
            .into_iter()
            .flatten()
            .map(|holder| holder.pid)
            .collect();
        pids.into_iter()
            .filter_map(|pid| self.find(pid).transpose())
            .collect()
    }

    fn domain(&self) -> Option<String> {
        let host = winapi_util::sysinfo::get_computer_name(
            winapi_util::sysinfo::ComputerNameKind::DnsHostname,
        );
        Some(format!(
            "win32:{}",
            host.unwrap_or_default().to_string_lossy()
        ))
    }
}
