use std::collections::BTreeSet;
use std::time::Duration;

use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};

use crate::{ProcessId, Usage};

/// What these processes use between them. One that cannot be read counts for nothing.
pub fn usage(processes: impl IntoIterator<Item = ProcessId>) -> Usage {
    let (mut usage, mut sockets) = (Usage::default(), BTreeSet::new());
    for process in processes.into_iter().filter_map(|id| Process::new(id.pid.cast_signed()).ok()) {
        let Ok(stat) = process.stat() else { continue };
        let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
        usage.cpu += Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
        usage.memory_bytes += stat.rss * procfs::page_size();
        for descriptor in process.fd().into_iter().flatten().flatten() {
            if let FDTarget::Socket(inode) = descriptor.target {
                sockets.insert(inode);
            }
        }
    }
    if !sockets.is_empty() {
        let all = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
        let listening =
            all.filter(|socket| socket.state == TcpState::Listen && sockets.contains(&socket.inode));
        usage.ports = listening.map(|socket| socket.local_address.port()).collect();
    }
    usage
}
