//! One reading of the process table, and the one search in it for strays: processes that have left
//! their parent's session, which only the tags in their environment tie to an agent's work.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::RangeInclusive;

use trueidle_lifecycle::{
    Event, Leader, Lifecycle, Probe, Process, Session, Task, TaskFacts, TaskKind, Time,
};
use trueidle_system::family::ancestry;
use trueidle_system::{Entry, ProcessId, ProcessTable, System};

pub fn system_id(process: Process) -> ProcessId {
    ProcessId { pid: process.pid, start: process.start }
}

pub fn process_of(id: ProcessId) -> Process {
    Process { pid: id.pid, start: id.start }
}

/// `None` if the table cannot say.
pub fn is_alive(table: &dyn ProcessTable, process: Process) -> Option<bool> {
    Some(table.find(process.pid).ok()?.is_some_and(|entry| entry.id == system_id(process)))
}

/// What a record says of a process. The home folder may be shared with another machine or a container.
pub(crate) struct Recorded<'a> {
    pub pid: u32,
    /// Its start in Linux's own unit. Every record that was written on Linux has it, and no other does.
    pub ticks: Option<u64>,
    pub boot: Option<&'a str>,
    pub namespace: Option<u64>,
    /// Where there are no ticks, it must have started in this span, and have `program` in its command line.
    pub started: RangeInclusive<Time>,
    pub program: Option<&'a str>,
}

impl Recorded<'_> {
    /// The live process that it is proved to mean.
    pub fn find(&self, table: &dyn ProcessTable) -> io::Result<Option<Entry>> {
        let Some(entry) = table.find(self.pid)? else { return Ok(None) };
        let is_it = match (table.system() == System::Linux, self.ticks) {
            (true, Some(ticks)) => entry.id.start == ticks && self.is_of_our_scope(table),
            (false, None) => self.started.contains(&entry.started_at.into()) && self.is_run_by(&entry, table),
            _ => false,
        };
        Ok(is_it.then_some(entry))
    }

    fn is_of_our_scope(&self, table: &dyn ProcessTable) -> bool {
        table.pid_scope().is_none_or(|ours| {
            self.boot.is_none_or(|boot| boot == ours.boot)
                && self.namespace.is_none_or(|namespace| namespace == ours.namespace)
        })
    }

    fn is_run_by(&self, entry: &Entry, table: &dyn ProcessTable) -> bool {
        let Some(program) = self.program else { return true };
        let arguments = table.details(entry.id, &[]).ok().flatten().unwrap_or_default().arguments;
        arguments.iter().any(|word| word.to_lowercase().contains(program))
    }
}

/// What a search for a task's leader comes to. One that fails means unknown, not gone.
pub(crate) fn probe_of(found: &io::Result<Option<Entry>>) -> Probe {
    match found {
        Ok(leader) => leader.as_ref().map_or(Probe::Absent, |leader| Probe::Found(process_of(leader.id))),
        Err(error) => failed_probe(error),
    }
}

pub(crate) fn failed_probe(error: &io::Error) -> Probe {
    Probe::Unclear(format!("The process table cannot be read: {error}."))
}

/// A process's tags. One that hides its environment has handed them on to what it has started in its process
/// session, and is known by those if they agree. `None` if all of them hide theirs too.
pub(crate) fn tags_in_family(
    table: &dyn ProcessTable,
    entry: &Entry,
    entries: &[Entry],
    names: &[&str],
) -> io::Result<Option<Vec<(String, String)>>> {
    if let Some(own) = table.tags(entry.id, names)? {
        return Ok(Some(own));
    }
    let (mut hidden, mut seen, mut shown) = (vec![entry], BTreeSet::from([entry.id]), BTreeSet::new());
    while let Some(parent) = hidden.pop() {
        let is_kin = |it: &&Entry| it.session == entry.session || !table.system().has_process_sessions();
        for child in entries
            .iter()
            .filter(|it| it.parent == parent.id.pid)
            .filter(is_kin)
            .filter(|it| seen.insert(it.id))
        {
            match table.tags(child.id, names) {
                Ok(None) => hidden.push(child),
                Ok(Some(tags)) => _ = shown.insert(BTreeSet::from_iter(tags)),
                Err(_) => {}
            }
        }
    }
    Ok(shown.pop_first().map(|tags| if shown.is_empty() { Vec::from_iter(tags) } else { Vec::new() }))
}

/// For a process that shares a leftover's process session: nothing in its environment says that it is another's.
pub(crate) fn may_carry(
    table: &dyn ProcessTable,
    entry: &Entry,
    name: &str,
    fits: impl Fn(&str) -> bool,
) -> bool {
    let shown = table.tags(entry.id, &[name]);
    shown.is_ok_and(|tags| tags.is_none_or(|tags| tags.iter().any(|(_, value)| fits(value))))
}

/// A file can outlast a restart, after which a pid and its ticks may come again. The clock may have been set
/// forward since it was written.
pub(crate) fn is_of_this_boot(process: &Entry, written_at: Time) -> bool {
    Time::from(process.started_at) <= written_at + std::time::Duration::from_secs(86_400)
}

/// Whether a process is `ancestor` itself, or was started by it at any remove.
pub fn descends_from(table: &dyn ProcessTable, pid: u32, ancestor: u32) -> bool {
    ancestors(table, pid).any(|pid| pid == ancestor)
}

/// Its own pid comes first.
pub fn ancestors(table: &dyn ProcessTable, pid: u32) -> impl Iterator<Item = u32> {
    const DEEPEST: usize = 64;
    let parent = |pid: &u32| table.find(*pid).ok().flatten().map(|entry| entry.parent);
    std::iter::successors(Some(pid), parent).take(DEEPEST)
}

/// The leaders of every session's live tasks.
pub fn all_leaders(lifecycle: &Lifecycle) -> impl Iterator<Item = Process> {
    lifecycle.sessions().flat_map(Session::tasks).filter_map(leader_of)
}

pub fn leader_of(task: &Task) -> Option<Process> {
    match task.leader {
        Leader::Found(leader) => Some(leader),
        _ => None,
    }
}

pub struct Processes<'a> {
    /// For what an entry does not hold.
    pub table: &'a dyn ProcessTable,
    pub entries: &'a [Entry],
    /// The pids of all agents and their servers.
    pub agents: &'a BTreeSet<u32>,
}

#[derive(Clone, Debug)]
pub struct Stray {
    pub entry: Entry,
    pub tags: Vec<(String, String)>,
}

impl Processes<'_> {
    /// Those that carry any of `tags`, oldest first. Reading an environment is slow, so processes that
    /// started before `since` are passed over.
    pub fn strays(&self, tags: &[&str], since: u64) -> Vec<Stray> {
        self.strays_known_by(tags, since, |_| None)
    }

    /// The same, where `other_sign` may supply the tags of one that hides its environment.
    pub(crate) fn strays_known_by(
        &self,
        tags: &[&str],
        since: u64,
        other_sign: impl Fn(&Entry) -> Option<Vec<(String, String)>>,
    ) -> Vec<Stray> {
        let sessions: BTreeMap<_, _> =
            self.entries.iter().map(|entry| (entry.id.pid, entry.session)).collect();
        let around = self.around_agents();
        let is_detached = |entry: &&Entry| {
            entry.id.start >= since
                && sessions.get(&entry.parent) != Some(&entry.session)
                && !self.agents.contains(&entry.parent)
                && !around.contains(&entry.id.pid)
                // Windows starts one for each console, and ends it with the last program that uses that.
                && entry.name != "conhost.exe"
        };
        // Another user's environment is closed to us, and so is that of a process on its way out.
        let tagged = |entry: &Entry| {
            let tags =
                tags_in_family(self.table, entry, self.entries, tags).ok()?.or_else(|| other_sign(entry))?;
            (!tags.is_empty()).then(|| Stray { entry: entry.clone(), tags })
        };
        let mut strays: Vec<_> = self.entries.iter().filter(is_detached).filter_map(tagged).collect();
        strays.sort_by_key(|stray| (stray.entry.id.start, stray.entry.id.pid));
        strays
    }

    /// Agents, TrueIdle and what they run inside, such as a tmux server. None is part of anyone's task.
    pub fn around_agents(&self) -> BTreeSet<u32> {
        let own = std::process::id();
        self.agents.iter().chain([&own]).flat_map(|pid| ancestry(*pid, self.entries)).collect()
    }

    pub fn is_under_an_agent(&self, entry: &Entry) -> bool {
        ancestry(entry.id.pid, self.entries).iter().any(|pid| self.agents.contains(pid))
    }
}

impl Stray {
    pub(crate) fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn as_leftover(&self, command: Option<String>) -> Event {
        let Entry { id, name, started_at, .. } = &self.entry;
        let facts = TaskFacts {
            description: Some(name.clone()),
            command,
            // Whole seconds, so that every engine gives the same time.
            started_at: Some(Time::from_millis(Time::from(*started_at).as_millis() / 1000 * 1000)),
            ..TaskFacts::new(format!("left{:x}-{:x}", id.start, id.pid), TaskKind::Other)
        };
        Event::LeftoverFound { facts, process: process_of(*id) }
    }
}
