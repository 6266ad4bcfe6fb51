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

/// Who listens on which TCP port. The system is asked at most once.
#[derive(Default)]
pub struct Listeners {
    ports_by_inode: Option<BTreeMap<u64, u16>>,
}

impl Listeners {
    pub fn ports_of(&mut self, processes: &[Process]) -> BTreeSet<u16> {
        let sockets = processes.iter().flat_map(sockets_of);
        sockets
            .filter_map(|inode| {
                self.ports_by_inode
                    .get_or_insert_with(|| local_ports_of(TcpState::Listen))
                    .get(&inode)
                    .copied()
            })
            .collect()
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
