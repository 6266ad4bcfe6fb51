//! The Codex terminals that run their threads in a daemon, and which shows which thread. No record says.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Process, SessionKey, Time};
use trueidle_system::family::ancestry;
use trueidle_system::{Entry, ProcessTable, working_folder_of};

use super::Codex;
use crate::codex::{commands, layout};
use crate::processes::process_of;

/// A terminal loads its first thread within this of its start.
const STARTING_TAKES: Duration = Duration::from_secs(10);

/// Each with its arguments. A host's helpers and sandboxes bear its name too.
pub(super) fn all(table: &dyn ProcessTable) -> Vec<(Entry, Vec<String>)> {
    let entries = table.list().unwrap_or_default();
    let named: Vec<&Entry> = entries.iter().filter(|entry| commands::is_codex(&entry.name)).collect();
    let as_client = |entry: &&Entry| {
        let above = ancestry(entry.parent, &entries);
        let arguments = table.details(entry.id, &[]).ok()??.arguments;
        (named.iter().all(|other| !above.contains(&other.id.pid)) && commands::is_client(&arguments))
            .then(|| ((*entry).clone(), arguments))
    };
    named.iter().filter_map(as_client).collect()
}

struct Client {
    process: Process,
    started_at: Time,
    folder: Option<PathBuf>,
    arguments: Vec<String>,
}

struct Loaded<'a> {
    id: &'a str,
    at: Time,
    folder: Option<PathBuf>,
}

impl Client {
    fn may_show(&self, thread: &Loaded) -> bool {
        self.arguments.iter().any(|word| word == thread.id)
            || (self.started_at <= thread.at && self.folder.is_some() && self.folder == thread.folder)
    }
}

/// A terminal shows a thread if no other can, and it is no other thread's only one. One that is left over once
/// the others have their threads must also have started with it, since a terminal can go on to a new thread.
fn showing(wanted: &str, mut threads: Vec<Loaded>, mut clients: Vec<Client>) -> Option<Process> {
    let mut is_left_over = false;
    loop {
        let only = |thread: &Loaded| {
            let mut possible = clients.iter().enumerate().filter(|(_, client)| client.may_show(thread));
            let (at, client) = possible.next().filter(|_| possible.next().is_none())?;
            (!is_left_over || thread.at.since(client.started_at) < STARTING_TAKES).then_some(at)
        };
        let choices: Vec<_> = threads.iter().map(only).collect();
        let is_certain = |choice: &Option<usize>| {
            choice.is_some() && choices.iter().filter(|it| *it == choice).count() == 1
        };
        let own = threads.iter().position(|thread| thread.id == wanted)?;
        if is_certain(&choices[own]) {
            return Some(clients[choices[own]?].process);
        }
        let settled = choices.iter().position(is_certain)?;
        clients.remove(choices[settled]?);
        threads.remove(settled);
        is_left_over = true;
    }
}

impl Codex {
    pub(super) fn client_of(&self, key: &SessionKey, table: &dyn ProcessTable) -> Option<Process> {
        let follower = self.followers.get(key)?;
        let has_its_root = |entry: &Entry| {
            let named =
                table.tags(entry.id, &[layout::ROOT_VARIABLE]).ok().flatten().unwrap_or_default().pop();
            named.is_none_or(|(_, root)| {
                Path::new(&root).canonicalize().is_ok_and(|root| root == follower.root)
            })
        };
        let clients =
            all(table).into_iter().filter(|(entry, _)| has_its_root(entry)).map(|(entry, arguments)| {
                Client {
                    process: process_of(entry.id),
                    started_at: entry.started_at.into(),
                    folder: working_folder_of(entry.id.pid),
                    arguments,
                }
            });
        let neighbours = self.followers.values().filter(|it| it.process == follower.process && !it.has_ended);
        let threads = neighbours.map(|it| Loaded {
            id: it.id.as_str(),
            at: it.locks().map(|lock| lock.made_at).min().unwrap_or_default(),
            folder: it.cwd.as_ref().and_then(|cwd| Path::new(cwd).canonicalize().ok()),
        });
        showing(follower.id.as_str(), threads.collect(), clients.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a folder and a second, which is also a client's pid. Returns each thread's client.
    fn pair(threads: &[(&str, u32)], clients: &[(&str, u32)]) -> Vec<Option<u32>> {
        let (ids, at) = (["a", "b"], |second: u32| Time::from_millis(i64::from(second) * 1000));
        let client_of = |wanted: &&str| {
            let threads = threads.iter().zip(ids).map(|((folder, second), id)| Loaded {
                id,
                at: at(*second),
                folder: Some(folder.into()),
            });
            let clients = clients.iter().map(|(folder, pid)| Client {
                process: Process { pid: *pid, start: 0 },
                started_at: at(*pid),
                folder: Some(folder.into()),
                arguments: Vec::new(),
            });
            showing(wanted, threads.collect(), clients.collect()).map(|client| client.pid)
        };
        ids[..threads.len()].iter().map(client_of).collect()
    }

    #[test]
    fn a_terminal_is_named_only_where_no_other_could_be_meant() {
        assert_eq!(pair(&[("shop", 90), ("api", 91)], &[("api", 1), ("shop", 2)]), [Some(2), Some(1)]);
        assert_eq!(pair(&[("shop", 2), ("shop", 51)], &[("shop", 1), ("shop", 50)]), [Some(1), Some(50)]);
        // Either may have gone on to the second thread.
        assert_eq!(pair(&[("shop", 2), ("shop", 99)], &[("shop", 1), ("shop", 50)]), [Some(1), None]);
        // One of the two has lost its terminal.
        assert_eq!(pair(&[("shop", 2), ("shop", 51)], &[("shop", 1)]), [None, None]);
        assert_eq!(pair(&[("shop", 2)], &[("shop", 50)]), [None]);
    }
}
