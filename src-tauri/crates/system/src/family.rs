//! Which processes belong to a task: its leader's session, its output file's writers, and their
//! descendants.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use crate::{Entry, Process, ProcessTable};

#[derive(Clone, Debug, Default)]
pub struct Family {
    /// Known members, dead ones included: a dead leader's session lives on.
    members: BTreeSet<Process>,
    outputs: BTreeSet<String>,
    /// A writer without these variables is a bystander, such as someone's `tee -a`.
    tags: Vec<(String, String)>,
    /// Agents and other tasks. They and what they start join only as a member's descendants.
    outsiders: BTreeSet<Process>,
    /// Never a member, whatever it shares with one.
    protected: BTreeSet<u32>,
    writers: Writers,
    /// Why the last gathering may have missed some.
    doubt: Option<String>,
}

/// Which of those that write an output join, although they are no relatives.
#[derive(Clone, Copy, Debug, Default)]
enum Writers {
    #[default]
    All,
    /// None of the present writers: each has left the family, and so is a daemon. The first
    /// gathering turns this into `StartedSince`.
    NoneYet,
    /// A writer that starts while the family is being ended has only just lost its parent.
    StartedSince(u64),
}

impl Family {
    pub fn of(leaders: impl IntoIterator<Item = Process>) -> Self {
        Self {
            members: leaders.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn writing(mut self, outputs: impl IntoIterator<Item = String>) -> Self {
        self.outputs.extend(outputs);
        self
    }

    pub fn tagged(mut self, tags: Vec<(String, String)>) -> Self {
        self.tags = tags;
        self
    }

    pub fn apart_from(mut self, outsiders: impl IntoIterator<Item = Process>) -> Self {
        self.outsiders.extend(outsiders);
        self
    }

    pub fn protecting(mut self, pids: impl IntoIterator<Item = u32>) -> Self {
        self.protected.extend(pids);
        self
    }

    /// Keeps only the members that `is_proved` chooses. Whatever has left their process sessions
    /// and no longer descends from them is a daemon, and stays out.
    pub fn sparing_daemons(mut self, is_proved: impl Fn(Process) -> bool) -> Self {
        self.members.retain(|member| is_proved(*member));
        Self {
            writers: Writers::NoneYet,
            ..self
        }
    }

    /// Adds the members that this listing shows, and returns those that are alive, oldest first.
    pub fn gather(&mut self, table: &[Entry], processes: &dyn ProcessTable) -> Vec<Entry> {
        let by_pid: BTreeMap<_, _> = table.iter().map(|entry| (entry.id.pid, entry)).collect();
        self.members
            .retain(|member| !self.protected.contains(&member.pid));
        self.add_relatives(table, &by_pid);
        if let Some(eldest) = self
            .members
            .iter()
            .map(|member| member.start)
            .min()
            .filter(|_| !self.outputs.is_empty())
        {
            let eldest = if let Writers::StartedSince(start) = self.writers {
                start
            } else {
                eldest
            };
            let answers: Vec<_> = self
                .outputs
                .iter()
                .map(|output| processes.holders(output.as_ref()))
                .collect();
            self.doubt = answers
                .iter()
                .find_map(|answer| answer.as_ref().err())
                .map(ToString::to_string);
            let holders: Vec<_> = answers.into_iter().flatten().flatten().collect();
            let is_writer = |entry: &&Entry| {
                entry.id.start >= eldest
                    && !self.members.contains(&entry.id)
                    && !self.protected.contains(&entry.id.pid)
                    && !self.belongs_to_an_outsider(entry, &by_pid)
                    && self.writes_an_output(entry.id, &holders, processes)
            };
            let writers: Vec<_> = table
                .iter()
                .filter(is_writer)
                .map(|entry| entry.id)
                .collect();
            if let Writers::NoneYet = self.writers {
                self.outsiders.extend(writers);
                self.writers = Writers::StartedSince(
                    table
                        .iter()
                        .map(|entry| entry.id.start)
                        .fold(eldest, u64::max),
                );
            } else {
                self.members.extend(writers);
                self.add_relatives(table, &by_pid);
            }
        }
        let mut alive: Vec<_> = table
            .iter()
            .filter(|entry| self.members.contains(&entry.id))
            .cloned()
            .collect();
        alive.sort_by_key(|entry| (entry.id.start, entry.id.pid));
        alive
    }

    /// Fails if the last gathering could not learn who holds an output file.
    pub fn require_whole(&self) -> io::Result<()> {
        let failure = |cause| {
            format!(
                "some of its processes may be left, since the system did not say who has its output open: {cause}"
            )
        };
        self.doubt
            .as_ref()
            .map_or(Ok(()), |cause| Err(io::Error::other(failure(cause))))
    }

    /// The members found so far, some of which may have exited.
    pub fn members(&self) -> impl Iterator<Item = Process> {
        self.members.iter().copied()
    }

    fn writes_an_output(
        &self,
        process: Process,
        holders: &[Process],
        processes: &dyn ProcessTable,
    ) -> bool {
        let names: Vec<_> = self.tags.iter().map(|(name, _)| name.as_str()).collect();
        processes
            .details(process, &names)
            .ok()
            .flatten()
            .is_some_and(|details| {
                // A holder may be only reading, so it counts only if tags can tie it to the task.
                let may_write = holders.contains(&process) && !self.tags.is_empty();
                (may_write
                    || details
                        .writes
                        .iter()
                        .any(|path| self.outputs.contains(path.as_str())))
                    && self.tags.iter().all(|tag| details.tags.contains(tag))
            })
    }

    fn add_relatives(&mut self, table: &[Entry], by_pid: &BTreeMap<u32, &Entry>) {
        loop {
            let is_relative = |entry: &&Entry| {
                let is_child = by_pid.get(&entry.parent).is_some_and(|parent| {
                    self.members.contains(&parent.id) && parent.id.start <= entry.id.start
                });
                !self.members.contains(&entry.id)
                    && !self.protected.contains(&entry.id.pid)
                    && (is_child || in_session_of(&self.members, entry, by_pid))
            };
            let relatives: Vec<_> = table
                .iter()
                .filter(is_relative)
                .map(|entry| entry.id)
                .collect();
            if relatives.is_empty() {
                return;
            }
            self.members.extend(relatives);
        }
    }

    fn belongs_to_an_outsider(&self, entry: &Entry, by_pid: &BTreeMap<u32, &Entry>) -> bool {
        lineage(entry, by_pid).any(|entry| {
            self.outsiders.contains(&entry.id) || in_session_of(&self.outsiders, entry, by_pid)
        })
    }
}

/// A session's id is its leader's pid. If another process holds that pid now, the session is that
/// one's.
fn in_session_of(
    leaders: &BTreeSet<Process>,
    entry: &Entry,
    by_pid: &BTreeMap<u32, &Entry>,
) -> bool {
    let with_that_pid = Process {
        pid: entry.session,
        start: 0,
    }..=Process {
        pid: entry.session,
        start: entry.id.start,
    };
    leaders.range(with_that_pid).any(|leader| {
        by_pid
            .get(&leader.pid)
            .is_none_or(|holder| holder.id == *leader)
    })
}

fn lineage<'a>(
    entry: &'a Entry,
    by_pid: &'a BTreeMap<u32, &Entry>,
) -> impl Iterator<Item = &'a Entry> {
    // The table is not read in one instant, so a reused pid could make a loop.
    std::iter::successors(Some(entry), |entry| by_pid.get(&entry.parent).copied())
        .take(by_pid.len())
}

/// A process's own pid and those of its ancestors.
pub fn ancestry(pid: u32, table: &[Entry]) -> Vec<u32> {
    let parent = |pid: &u32| {
        table
            .iter()
            .find(|entry| entry.id.pid == *pid)
            .map(|entry| entry.parent)
    };
    std::iter::successors(Some(pid), parent)
        .take(table.len() + 1)
        .collect()
}
