//! Finds the processes of Codex's commands by the tags in their environments.

use std::collections::{BTreeMap, BTreeSet};

use trueidle_agents::codex::Command;
use trueidle_agents::codex::commands::{TAGS, Tags, command_in};
use trueidle_agents::codex::layout;
use trueidle_lifecycle::{Event, Leader, Session, SessionId, SessionKey, Time};
use trueidle_system::family::ancestry;
use trueidle_system::{Entry, ProcessTable};

use crate::observer::reader::Sink;
use crate::observer::strays::leftover;
use crate::observer::{Observer, observed};
use crate::process_of;

impl<Table: ProcessTable> Observer<Table> {
    pub(crate) fn codex_tags(&self, entry: &Entry) -> Option<Tags> {
        Tags::among(&self.table.tags(entry.id, &TAGS).ok()?)
    }

    pub(super) fn look_at_codex_processes(&mut self, now: Time) {
        let seeks_orphans = !std::mem::replace(&mut self.codex.has_sought_orphans, true)
            && self.codex.roots.iter().any(|root| layout::locks_folder(root).exists());
        let (mut threads, mut seeks_leftovers) = (Vec::new(), seeks_orphans);
        for (key, hosted) in &mut self.codex.sessions {
            seeks_leftovers |= std::mem::take(&mut hosted.may_have_leftovers);
            let due = hosted
                .threads
                .iter()
                .filter(|(_, rollout)| !hosted.has_ended && rollout.decoder.wants_a_look());
            threads.extend(due.map(|(id, _)| (key.clone(), id.clone())));
        }
        if threads.is_empty() && !seeks_leftovers {
            return;
        }
        // With no table, Codex's own list of terminals still holds the session.
        let table = self.table.list().unwrap_or_default();
        threads.iter().for_each(|(key, thread)| self.place_terminals(key, thread, &table, now));
        self.list_codex_leftovers(&table, seeks_orphans, now);
    }

    /// A command's root is a child of the host, and leads a session of its own.
    fn place_terminals(&mut self, key: &SessionKey, thread: &SessionId, table: &[Entry], now: Time) {
        let hosted = &self.codex.sessions[key];
        let roots =
            table.iter().filter(|entry| entry.parent == hosted.host.pid && entry.session == entry.id.pid);
        let command = |root: &Entry| {
            let (tags, started_at) = (self.codex_tags(root)?, root.started_at.into());
            let is_new = tags.thread == thread.as_str()
                && hosted.threads[thread].decoder.is_new_terminal(&tags.call, started_at);
            is_new.then(|| Command {
                call: tags.call,
                text: self.command_of(root, table),
                started_at,
                process: Some(process_of(root.id)),
            })
        };
        let commands = roots.filter_map(command).collect();
        let mut sink = Sink::new(&mut self.lifecycle, key, now, self.catching_up.contains(key));
        if let Some(rollout) =
            self.codex.sessions.get_mut(key).and_then(|hosted| hosted.threads.get_mut(thread))
        {
            rollout.decoder.place(commands, now).into_iter().for_each(|observation| sink.apply(observation));
        }
    }

    /// Below the root there may be several stages of a sandbox before the command itself.
    fn command_of(&self, root: &Entry, table: &[Entry]) -> Option<String> {
        const DEEPEST: usize = 8;
        let eldest_child = |parent: &&Entry| {
            table.iter().filter(|entry| entry.parent == parent.id.pid).min_by_key(|entry| entry.id.start)
        };
        let mut chain = std::iter::successors(Some(root), eldest_child).take(DEEPEST);
        chain.find_map(|entry| command_in(&self.table.details(entry.id, &[]).ok()??.arguments))
    }

    /// Lists, once for each command, the processes that have outlived it or its host.
    fn list_codex_leftovers(&mut self, table: &[Entry], of_ended_threads: bool, now: Time) {
        let agents = self.agent_pids();
        // What an agent or TrueIdle runs inside, such as a tmux server, is nobody's leftover.
        let hosts: BTreeSet<_> =
            agents.iter().copied().chain([std::process::id()]).flat_map(|pid| ancestry(pid, table)).collect();
        let sessions: BTreeMap<_, _> = table.iter().map(|entry| (entry.id.pid, entry.session)).collect();
        let is_detached = |entry: &&Entry| {
            sessions.get(&entry.parent) != Some(&entry.session) && !hosts.contains(&entry.id.pid)
        };
        let mut strays: Vec<_> = table
            .iter()
            .filter(is_detached)
            .filter_map(|entry| Some((entry, self.codex_tags(entry)?)))
            .collect();
        strays.retain(|(entry, _)| ancestry(entry.id.pid, table).iter().all(|pid| !agents.contains(pid)));
        strays.sort_by_key(|(entry, _)| (entry.id.start, entry.id.pid));
        let leaders =
            self.lifecycle.sessions().flat_map(Session::tasks).filter_map(|task| match task.leader {
                Leader::Found(leader) => table.iter().find(|entry| process_of(entry.id) == leader),
                _ => None,
            });
        let mut listed: Vec<_> =
            leaders.filter(|_| !strays.is_empty()).filter_map(|leader| self.codex_tags(leader)).collect();
        for (stray, tags) in strays {
            if listed.contains(&tags) {
                continue;
            }
            let id = SessionId::from(tags.session.as_str());
            let known = self
                .lifecycle
                .sessions()
                .filter(|session| *session.id() == id && session.stream_writer().is_none());
            let known = known
                .max_by_key(|session| session.identity().started_at)
                .map(|session| session.key().clone());
            if let Some(key) =
                known.or_else(|| of_ended_threads.then(|| self.follow_ended_thread(&id, now))?)
            {
                let found = Event::LeftoverFound {
                    facts: leftover(stray, self.command_of(stray, table)),
                    process: process_of(stray.id),
                };
                self.lifecycle.apply(&key, observed(found, now), now);
                listed.push(tags);
            }
        }
    }
}
