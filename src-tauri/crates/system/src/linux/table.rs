use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use procfs::ProcError;
use procfs::process::{FDPermissions, FDTarget, Process, Stat};
use rustix::time::{ClockId, clock_gettime};

use crate::{Details, Entry, ProcessId, ProcessTable};

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

impl ProcessTable for SystemTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        let boot = boot_time();
        let mut entries = Vec::new();
        for process in procfs::process::all_processes().map_err(io::Error::other)? {
            match process.and_then(|process| process.stat()) {
                // With `hidepid`, other users' processes are listed but closed to us.
                Err(ProcError::PermissionDenied(_)) => {}
                stat => entries.extend(unless_gone(stat)?.and_then(|stat| entry(stat, boot))),
            }
        }
        Ok(entries)
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        let Ok(pid) = i32::try_from(pid) else { return Ok(None) };
        let stat = unless_gone(Process::new(pid).and_then(|process| process.stat()))?;
        Ok(stat.and_then(|stat| entry(stat, boot_time())))
    }

    fn details(&self, id: ProcessId, tags: &[&str]) -> io::Result<Option<Details>> {
        let details = read_details(id, tags);
        // A process on its way out refuses reads in several ways, so look again before believing any of them.
        match self.find(id.pid)? {
            Some(entry) if entry.id == id => unless_gone(details),
            _ => Ok(None),
        }
    }

    fn tags(&self, id: ProcessId, names: &[&str]) -> io::Result<Vec<(String, String)>> {
        Ok(pick_tags(&fs::read(format!("/proc/{}/environ", id.pid))?, names))
    }

    /// Matched by inode alone, since btrfs and overlayfs give a file two device numbers.
    fn lock_holders(&self, files: &[PathBuf]) -> io::Result<Vec<Entry>> {
        let inodes: Vec<_> = files.iter().filter_map(|file| Some(file.metadata().ok()?.ino())).collect();
        let locks = procfs::locks().map_err(io::Error::other)?;
        let pids: BTreeSet<_> =
            locks.iter().filter(|lock| inodes.contains(&lock.inode)).filter_map(|lock| lock.pid).collect();
        pids.into_iter().filter_map(|pid| self.find(pid.cast_unsigned()).transpose()).collect()
    }

    fn has_locked_all(&self, process: ProcessId, files: &[PathBuf]) -> bool {
        let mut locks = procfs::locks().unwrap_or_default();
        locks.retain(|lock| lock.pid == Some(process.pid.cast_signed()));
        files
            .iter()
            .all(|file| file.metadata().is_ok_and(|file| locks.iter().any(|it| it.inode == file.ino())))
    }

    fn domain(&self) -> Option<String> {
        let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Some(format!("linux:{}:{}", machine.trim(), namespace.display()))
    }
}

/// Whether its process group is the one that reads its terminal.
pub fn is_in_the_foreground(id: ProcessId) -> bool {
    let stat = Process::new(id.pid.cast_signed()).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.starttime == id.start && stat.tpgid == stat.pgrp)
}

fn read_details(id: ProcessId, tags: &[&str]) -> Result<Details, ProcError> {
    let process = Process::new(id.pid.cast_signed())?;
    let read = |name: &str| -> Result<Vec<u8>, ProcError> {
        let mut bytes = Vec::new();
        process.open_relative(name)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let arguments =
        String::from_utf8_lossy(&read("cmdline")?).split_terminator('\0').map(str::to_owned).collect();
    let mut details = Details { arguments, ..Details::default() };
    // A descriptor may close while we look.
    for descriptor in process.fd()?.flatten() {
        let FDTarget::Path(path) = &descriptor.target else { continue };
        details.reads_nothing |= descriptor.fd == 0 && path.as_os_str() == "/dev/null";
        if descriptor.mode().contains(FDPermissions::WRITE) {
            details.writes.push(path.to_string_lossy().into_owned());
        }
    }
    if !tags.is_empty() {
        details.tags = pick_tags(&read("environ")?, tags);
    }
    Ok(details)
}

fn pick_tags(environment: &[u8], names: &[&str]) -> Vec<(String, String)> {
    crate::table::pick_tags(String::from_utf8_lossy(environment).split('\0'), names)
}

fn unless_gone<T>(result: Result<T, ProcError>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(ProcError::NotFound(_) | ProcError::Incomplete(_)) => Ok(None),
        Err(ProcError::Io(error, _))
            if error.raw_os_error() == Some(rustix::io::Errno::SRCH.raw_os_error()) =>
        {
            Ok(None)
        }
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Computed afresh, since it moves whenever the clock is set.
fn boot_time() -> SystemTime {
    SystemTime::now() - Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}

fn entry(stat: Stat, boot: SystemTime) -> Option<Entry> {
    // A process whose first thread has ended reads as a zombie while the others run on.
    let has_exited = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
    (!has_exited).then(|| Entry {
        id: ProcessId { pid: stat.pid.cast_unsigned(), start: stat.starttime },
        parent: stat.ppid.cast_unsigned(),
        session: stat.session.cast_unsigned(),
        started_at: boot + Duration::from_millis(stat.starttime * 1000 / procfs::ticks_per_second()),
        name: stat.comm,
    })
}
