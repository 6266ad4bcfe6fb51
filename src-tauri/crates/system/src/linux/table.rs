use std::collections::BTreeSet;
use std::fs;
use std::io::{self};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use super::proc::{Descriptors, Stat, read_list};
use crate::{Details, Entry, PidScope, Process, ProcessTable};

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

impl ProcessTable for SystemTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        let boot = boot_time();
        let mut entries = Vec::new();
        for name in fs::read_dir("/proc")? {
            let Some(pid) = name?
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
            else {
                continue;
            };
            match Stat::of(pid) {
                // With `hidepid`, other users' processes are listed but closed to us.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                stat => entries.extend(unless_gone(stat)?.and_then(|stat| entry(pid, stat, boot))),
            }
        }
        Ok(entries)
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(unless_gone(Stat::of(pid))?.and_then(|stat| entry(pid, stat, boot_time())))
    }

    fn details(&self, id: Process, tags: &[&str]) -> io::Result<Option<Details>> {
        let details = read_details(id, tags);
        // A process on its way out refuses reads in several ways, so look again before believing
        // any of them.
        match self.find(id.pid)? {
            Some(entry) if entry.id == id => unless_gone(details),
            _ => Ok(None),
        }
    }

    fn tags(&self, id: Process, names: &[&str]) -> io::Result<Option<Vec<(String, String)>>> {
        Ok(with_environment(Details::default(), id, names)?.shown_tags())
    }

    /// Matched by inode alone, since btrfs and overlayfs give a file two device numbers.
    fn lock_holders(&self, files: &[PathBuf]) -> io::Result<Vec<Entry>> {
        let inodes: Vec<_> = files
            .iter()
            .filter_map(|file| Some(file.metadata().ok()?.ino()))
            .collect();
        let locks = procfs::locks().map_err(io::Error::other)?;
        let pids: BTreeSet<_> = locks
            .iter()
            .filter(|lock| inodes.contains(&lock.inode))
            .filter_map(|lock| lock.pid)
            .collect();
        pids.into_iter()
            .filter_map(|pid| self.find(pid.cast_unsigned()).transpose())
            .collect()
    }

    fn has_locked_all(&self, process: Process, files: &[PathBuf]) -> bool {
        let mut locks = procfs::locks().unwrap_or_default();
        locks.retain(|lock| lock.pid == Some(process.pid.cast_signed()));
        files.iter().all(|file| {
            file.metadata()
                .is_ok_and(|file| locks.iter().any(|lock| lock.inode == file.ino()))
        })
    }

    fn is_suspended(&self, process: Process) -> bool {
        Stat::of(process.pid)
            .is_ok_and(|stat| stat.start_ticks == process.start && stat.is_suspended)
    }

    fn has_a_connection(&self, process: Process) -> Option<bool> {
        Some(super::usage::has_a_connection(process))
    }

    fn last_input(&self, process: Process) -> Option<SystemTime> {
        let input = fs::read_link(format!("/proc/{}/fd/0", process.pid)).ok()?;
        let is_a_terminal = input.starts_with("/dev/pts");
        input
            .metadata()
            .ok()
            .filter(|_| is_a_terminal)?
            .accessed()
            .ok()
    }

    fn domain(&self) -> Option<String> {
        let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Some(format!("linux:{}:{}", machine.trim(), namespace.display()))
    }

    fn pid_scope(&self) -> Option<PidScope> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(PidScope {
            boot: boot.trim().to_owned(),
            namespace: fs::metadata("/proc/self/ns/pid").ok()?.ino(),
        })
    }
}

/// What a sandbox changes about a process: its namespaces, its privileges and its security label.
pub fn confinement_of(pid: u32) -> Vec<String> {
    let read = |name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let status = read("status");
    let is_a_limit = |line: &&str| {
        ["Uid:", "Gid:", "CapBnd:", "NoNewPrivs:", "Seccomp:"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    let mut facts: Vec<_> = status
        .lines()
        .filter(is_a_limit)
        .map(str::to_owned)
        .collect();
    for kind in ["mnt", "net", "pid", "user"] {
        facts.push(
            fs::read_link(format!("/proc/{pid}/ns/{kind}"))
                .unwrap_or_default()
                .display()
                .to_string(),
        );
    }
    facts.push(read("attr/current"));
    facts
}

/// Whether its process group is the one that reads its terminal.
pub fn is_in_the_foreground(id: Process) -> bool {
    Stat::of(id.pid).is_ok_and(|stat| stat.start_ticks == id.start && stat.is_in_the_foreground)
}

/// `None` too if the file has been replaced since.
pub fn program_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe"))
        .ok()
        .filter(|program| program.exists())
}

pub fn working_folder_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

fn read_details(id: Process, tags: &[&str]) -> io::Result<Details> {
    let mut details = Details::of_command_line(&read_list(id.pid, "cmdline")?);
    let mut descriptors = Descriptors::of(id.pid)?;
    for (number, target) in descriptors.targets() {
        details.reads_nothing |= number == 0 && target == "/dev/null";
        details.reads_a_file |=
            number == 0 && target.starts_with('/') && !target.starts_with("/dev/");
        if target.starts_with('/') && descriptors.is_writable(number) {
            details.writes.push(target);
        }
    }
    if tags.is_empty() {
        Ok(details)
    } else {
        with_environment(details, id, tags)
    }
}

fn with_environment(details: Details, id: Process, tags: &[&str]) -> io::Result<Details> {
    let environment = read_list(id.pid, "environ")?;
    Ok(details.with_environment(String::from_utf8_lossy(&environment).split('\0'), tags))
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                || Errno::from_io_error(&error) == Some(Errno::SRCH) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Computed afresh, since it moves whenever the clock is set.
fn boot_time() -> SystemTime {
    SystemTime::now() - Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}

fn entry(pid: u32, stat: Stat, boot: SystemTime) -> Option<Entry> {
    (!stat.has_exited).then(|| Entry {
        id: Process {
            pid,
            start: stat.start_ticks,
        },
        parent: stat.parent,
        session: stat.session,
        started_at: boot
            + Duration::from_millis(stat.start_ticks * 1000 / procfs::ticks_per_second()),
        usage: Some(stat.usage()),
        name: stat.name,
    })
}
