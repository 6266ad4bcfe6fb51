use std::collections::{BTreeMap, BTreeSet};

use procfs::net::TcpState;

use super::proc::{Descriptors, Stat};
use crate::{Process, Usage};

fn sockets_of(process: &Process) -> impl Iterator<Item = u64> + use<> {
    let targets = Descriptors::of(process.pid)
        .into_iter()
        .flat_map(|mut descriptors| descriptors.targets());
    targets.filter_map(|(_, target)| {
        target
            .strip_prefix("socket:[")?
            .strip_suffix(']')?
            .parse()
            .ok()
    })
}

/// What these processes use between them. One that cannot be read counts for nothing.
pub fn cpu_and_memory(processes: &[Process]) -> Usage {
    processes
        .iter()
        .filter_map(|process| Stat::of(process.pid).ok())
        .map(|stat| stat.usage())
        .sum()
}

/// Who listens on which TCP port. The system's table is slow to read, so that is done at most once
/// for each look, and only if a socket has been opened since the last.
#[derive(Default)]
pub struct Listeners {
    ports_by_inode: BTreeMap<u64, u16>,
    is_fresh: bool,
    sockets: BTreeSet<u64>,
    earlier_sockets: BTreeSet<u64>,
    /// A socket may have been opened just before the table was read, and begun to listen after it.
    must_read_again: bool,
    has_new_sockets: bool,
}

impl Listeners {
    pub fn begin_a_look(&mut self) {
        self.is_fresh = false;
        self.earlier_sockets = std::mem::take(&mut self.sockets);
        self.must_read_again = std::mem::take(&mut self.has_new_sockets);
    }

    pub fn ports_of(&mut self, processes: &[Process]) -> BTreeSet<u16> {
        let sockets: Vec<_> = processes.iter().flat_map(sockets_of).collect();
        self.has_new_sockets |= sockets
            .iter()
            .any(|inode| !self.earlier_sockets.contains(inode));
        if !self.is_fresh && (self.has_new_sockets || self.must_read_again) {
            self.ports_by_inode = local_ports_of(TcpState::Listen);
            self.is_fresh = true;
        }
        self.sockets.extend(&sockets);
        let ports = sockets
            .iter()
            .filter_map(|inode| self.ports_by_inode.get(inode));
        ports.copied().collect()
    }
}

pub(super) fn has_a_connection(process: Process) -> bool {
    let connected = local_ports_of(TcpState::Established);
    sockets_of(&process)
        .into_iter()
        .any(|inode| connected.contains_key(&inode))
}

/// The port of each TCP socket in that state, by its inode.
fn local_ports_of(state: TcpState) -> BTreeMap<u64, u16> {
    let all = [procfs::net::tcp(), procfs::net::tcp6()]
        .into_iter()
        .flatten()
        .flatten();
    all.filter(|socket| socket.state == state)
        .map(|socket| (socket.inode, socket.local_address.port()))
        .collect()
}
