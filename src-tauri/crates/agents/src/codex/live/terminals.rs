//! Finds the processes of Codex's commands by the tags in their environments.

use trueidle_lifecycle::{SessionId, SessionKey};
use trueidle_system::{Entry, ProcessTable};

use super::Codex;
use crate::adapter::{Adapter, World};
use crate::codex::commands::{TAGS, Tags, command_in};
use crate::codex::{Command, layout};
use crate::processes::{Processes, all_leaders, process_of};
use crate::reader::Problem;

impl Codex {
    pub(super) fn probe(&mut self, world: &mut dyn World) {
        // What was left behind before we started is looked for once.
        let seeks_orphans =
            world.is_starting() && self.roots.iter().any(|root| layout::locks_folder(root).exists());
        let (mut threads, mut seeks_leftovers) = (Vec::new(), seeks_orphans);
        for (key, follower) in self.followers.iter_mut().filter(|(key, _)| !world.reading(key).is_behind) {
            seeks_leftovers |= std::mem::take(&mut follower.may_have_leftovers);
            let due =
                follower.threads.iter().filter(|(_, it)| !follower.has_ended && it.decoder.needs_probe());
            threads.extend(due.map(|(id, _)| (key.clone(), id.clone())));
        }
        if threads.is_empty() && !seeks_leftovers {
            return;
        }
        let entries = world.table().list();
        let problem = |error| Problem::Other(format!("Cannot look for Codex's commands: {error}."));
        self.table_problem = entries.as_ref().err().map(problem);
        // With no table, Codex's own list of terminals still holds the session.
        let entries = entries.unwrap_or_default();
        threads.iter().for_each(|(key, thread)| self.place_terminals(key, thread, &entries, world));
        self.list_leftovers(&entries, seeks_orphans, world);
    }

    /// A command's leader is a child of the agent, and leads a process session of its own.
    fn place_terminals(
        &mut self,
        key: &SessionKey,
        thread: &SessionId,
        entries: &[Entry],
        world: &mut dyn World,
    ) {
        let Some(follower) = self.followers.get_mut(key) else { return };
        let Some(rollout) = follower.threads.get_mut(thread) else { return };
        let leaders =
            entries.iter().filter(|it| it.parent == follower.process.pid && it.session == it.id.pid);
        let command = |leader: &Entry| {
            let (tags, started_at) = (tags_of(world.table(), leader)?, leader.started_at.into());
            let is_new =
                tags.thread == thread.as_str() && rollout.decoder.is_new_terminal(&tags.call, started_at);
            is_new.then(|| Command {
                call: tags.call,
                text: command_of(world.table(), leader, entries),
                started_at,
                process: Some(process_of(leader.id)),
            })
        };
        let commands = leaders.filter_map(command).collect();
        let mut sink = world.sink(key);
        rollout.decoder.place(commands, sink.now).into_iter().for_each(|observation| sink.apply(observation));
    }

    /// Lists, once for each command, the processes that have outlived it or its agent.
    fn list_leftovers(&self, entries: &[Entry], of_ended_threads: bool, world: &mut dyn World) {
        let (table, mut agents) = (world.table(), world.agents());
        agents.extend(self.servers(table));
        let processes = Processes { table, entries, agents: &agents };
        let mut strays = processes.strays(&TAGS, 0);
        strays.retain(|stray| !processes.is_under_an_agent(&stray.entry));
        if strays.is_empty() {
            return;
        }
        let leaders = all_leaders(world.lifecycle())
            .filter_map(|leader| entries.iter().find(|entry| process_of(entry.id) == leader));
        // A command that is still in the foreground has no row yet.
        let commands =
            entries.iter().filter(|entry| agents.contains(&entry.parent) && entry.session == entry.id.pid);
        let mut listed: Vec<_> =
            leaders.chain(commands).filter_map(|leader| tags_of(table, leader)).collect();
        for stray in strays {
            let Some(tags) = Tags::among(&stray.tags).filter(|tags| !listed.contains(tags)) else { continue };
            let id = SessionId::from(tags.session.as_str());
            let known =
                world.lifecycle().sessions().filter(|it| *it.id() == id && it.stream_writer().is_none());
            let known = known.max_by_key(|session| session.identity().started_at).map(|it| it.key().clone());
            if let Some(key) =
                known.or_else(|| of_ended_threads.then(|| self.list_ended_thread(&id, world))?)
            {
                let found = stray.as_leftover(command_of(world.table(), &stray.entry, entries));
                world.sink(&key).observe(found);
                listed.push(tags);
            }
        }
    }
}

pub(super) fn tags_of(table: &dyn ProcessTable, entry: &Entry) -> Option<Tags> {
    Tags::among(&table.tags(entry.id, &TAGS).ok()?)
}

/// Below the leader there may be several stages of a sandbox before the command itself.
fn command_of(table: &dyn ProcessTable, leader: &Entry, entries: &[Entry]) -> Option<String> {
    const DEEPEST: usize = 8;
    let eldest_child = |parent: &&Entry| {
        entries.iter().filter(|entry| entry.parent == parent.id.pid).min_by_key(|entry| entry.id.start)
    };
    let mut chain = std::iter::successors(Some(leader), eldest_child).take(DEEPEST);
    chain.find_map(|entry| command_in(&table.details(entry.id, &[]).ok()??.arguments))
}
