use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};

use crate::{ProcessId, Usage};

fn open(processes: impl IntoIterator<Item = ProcessId>) -> impl Iterator<Item = Process> {
    processes.into_iter().filter_map(|id| Process::new(id.pid.cast_signed()).ok())
}

fn sockets_of(process: &Process) -> impl Iterator<Item = u64> + use<> {
    process.fd().into_iter().flatten().flatten().filter_map(|descriptor| match descriptor.target {
        FDTarget::Socket(inode) => Some(inode),
        _ => None,
    })
}

/// What these processes use between them. One that cannot be read counts for nothing.
pub fn usage(processes: impl IntoIterator<Item = ProcessId>) -> Usage {
    let processes: Vec<_> = processes.into_iter().collect();
    let mut usage = Usage { ports: Listeners::default().ports_of(&processes), ..Usage::default() };
    for stat in open(processes).filter_map(|process| process.stat().ok()) {
        let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
        usage.cpu += Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
        usage.memory_bytes += stat.rss * procfs::page_size();
    }
    usage
}

/// Who listens on which TCP port. The system is asked at most once.
#[derive(Default)]
pub struct Listeners {
    ports_by_inode: Option<BTreeMap<u64, u16>>,
}

impl Listeners {
    pub fn ports_of(&mut self, processes: &[ProcessId]) -> BTreeSet<u16> {
        let sockets = open(processes.iter().copied()).flat_map(|process| sockets_of(&process));
        sockets
            .filter_map(|inode| self.ports_by_inode.get_or_insert_with(listening).get(&inode).copied())
            .collect()
    }
}

fn listening() -> BTreeMap<u64, u16> {
    let all = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    all.filter(|it| it.state == TcpState::Listen).map(|it| (it.inode, it.local_address.port())).collect()
}
