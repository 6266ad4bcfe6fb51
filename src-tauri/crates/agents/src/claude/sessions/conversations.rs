//! The conversations that one process has held, and the transcripts that are read for it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use trueidle_lifecycle::{SessionId, Time};

use crate::claude::layout;
use crate::claude::records::registry::Registration;
use crate::claude::sessions::agent_process::AgentProcess;
use crate::claude::sessions::other_writers::authorship::OtherWriters;
use crate::claude::sessions::other_writers::past::Stay;
use crate::claude::sessions::other_writers::sharing::joined;
use crate::claude::sessions::other_writers::traces::{Neighbour, Writer, another_has_left};
use crate::claude::sessions::prescan::Prescan;
use crate::claude::sessions::transcript::{Filter, Transcript};
use crate::problem::Problem;
use crate::sink::Sink;

/// The last rows of a conversation are dated within this of the start of the next.
const LEAVING_TAKES: Duration = Duration::from_secs(1);
/// A round reads the clock once, so a process that starts during it seems to start in the future.
const LONGEST_ROUND: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Conversations {
    all: Vec<Conversation>,
    /// The transcripts of the conversations, and of their subagents and teammates.
    pub transcripts: BTreeMap<PathBuf, Transcript>,
    /// The start of the present conversation's transcript, for the first read.
    pub prescan: Option<Prescan>,
    /// The folders and small files that could not be read the last time.
    pub failures: Vec<Problem>,
}

struct Conversation {
    id: SessionId,
    file_name: String,
    path: Option<PathBuf>,
    /// Older rows were written by another process, or copied from another transcript.
    since: Time,
    /// When the process moved on to another conversation, or a time by which it had.
    left_at: Option<Time>,
    /// The conversation was over before we looked, so only the work that it left running matters.
    is_earlier: bool,
    /// The conversation is an earlier one, which another process has left too.
    had_another_writer: bool,
    /// Those of the process's neighbours that were in this conversation.
    neighbours: Vec<Neighbour>,
    /// See [`Writer::others_busy_since`].
    others_busy_since: Vec<Time>,
}

impl Conversation {
    fn find_other_writers(&mut self, transcript: &Path, writer: Writer, all: &[Neighbour]) {
        let was_here = |neighbour: &&Neighbour| neighbour.conversation == self.id;
        self.neighbours = all.iter().filter(was_here).cloned().collect();
        self.had_another_writer = self.is_earlier && another_has_left(transcript, writer);
        if self.had_another_writer {
            let before_it_moved_on =
                |neighbour: &Neighbour| neighbour.busy_since.filter(|at| *at < neighbour.since);
            self.others_busy_since = all.iter().filter_map(before_it_moved_on).collect();
        }
    }

    /// For a conversation that ours has left: the processes, live or killed, whose entries name it.
    fn neighbours_as_writers(&self) -> Option<OtherWriters> {
        let holders = self.neighbours.iter().map(|neighbour| OtherWriters {
            first_came: neighbour.since,
            last_came: neighbour.since,
            may_be_headless: false,
        });
        holders.reduce(joined)
    }
}

impl Conversations {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = &SessionId> {
        self.all.iter().map(|conversation| &conversation.id)
    }

    pub fn has_transcript_of(&self, id: &str) -> bool {
        self.all
            .iter()
            .any(|conversation| conversation.id.as_str() == id && conversation.path.is_some())
    }

    pub fn lacks_a_transcript(&self) -> bool {
        self.all
            .iter()
            .any(|conversation| conversation.path.is_none())
    }

    pub fn first_earlier(&self) -> Option<&SessionId> {
        self.all
            .iter()
            .find(|conversation| conversation.is_earlier)
            .map(|conversation| &conversation.id)
    }

    /// Notes which conversation the process holds now, and that it has left the others.
    pub fn take_up(&mut self, entry: &Registration, now: Time) {
        self.add(entry.session.clone(), entry, false);
        for conversation in &mut self.all {
            if conversation.id != entry.session {
                conversation
                    .left_at
                    .get_or_insert(entry.session_since.max(now - LEAVING_TAKES));
            } else if conversation.left_at.take().is_some() {
                conversation.since = conversation.since.max(entry.session_since);
            }
        }
    }

    /// Takes in a conversation from before a `/clear`. Returns whether it is new to us.
    pub fn add_earlier(&mut self, id: SessionId, entry: &Registration) -> bool {
        self.add(id, entry, true)
    }

    fn add(&mut self, id: SessionId, entry: &Registration, is_earlier: bool) -> bool {
        if let Some(known) = self.all.iter_mut().find(|known| known.id == id) {
            known.is_earlier &= is_earlier;
            return false;
        }
        let Some(file_name) = layout::transcript_name(&id) else {
            return false;
        };
        // A conversation that ended before its first prompt will never get a file.
        let last = self.all.len().saturating_sub(1);
        if !is_earlier
            && self
                .transcripts
                .values()
                .all(|transcript| transcript.conversation != Some(last))
        {
            self.all.pop();
        }
        // Claude Code 2.1.252 does not date a `/clear`.
        let left_at = Some(entry.session_since).filter(|at| is_earlier && *at > entry.started_at);
        let since = if is_earlier {
            entry.started_at
        } else {
            entry.session_since
        };
        self.all.push(Conversation {
            id,
            file_name,
            path: None,
            since,
            left_at,
            is_earlier,
            had_another_writer: false,
            neighbours: Vec::new(),
            others_busy_since: Vec::new(),
        });
        true
    }

    /// A spare worker is older than the rows that it copies when it takes work over.
    pub fn skip_copies_before(&mut self, handed_over_at: Time) {
        for conversation in self
            .all
            .iter_mut()
            .filter(|conversation| conversation.path.is_none())
        {
            conversation.since = conversation.since.max(handed_over_at);
        }
    }

    pub fn is_concerned_by(&self, path: &Path, agent: &AgentProcess) -> bool {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
            return false;
        };
        let concerns = |conversation: &Conversation| match &conversation.path {
            Some(transcript) => {
                // Comparing bytes is much quicker than comparing paths, and every session is asked
                // of every change.
                let path = path.as_os_str().as_encoded_bytes();
                let transcript = transcript.as_os_str().as_encoded_bytes();
                transcript.starts_with(path)
                    || path.starts_with(&transcript[..transcript.len() - ".jsonl".len()])
            }
            None => {
                name == conversation.file_name
                    || path.iter().any(|part| part == conversation.id.as_str())
                    || path == layout::projects_folder(&agent.root)
                    || layout::is_project_folder(name, &layout::project_slug(&agent.entry.cwd))
            }
        };
        self.transcripts.contains_key(path) || self.all.iter().any(concerns)
    }

    /// Whether this is a known transcript that is where it was. One that has gone, or come back,
    /// changes which folders must be watched.
    pub fn is_located(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str());
        self.transcripts.contains_key(path)
            && path.exists()
            && self
                .all
                .iter()
                .all(|known| known.path.is_some() || name != Some(&known.file_name))
    }

    pub fn usual_path(&self, index: usize, agent: &AgentProcess) -> PathBuf {
        agent.project_folder().join(&self.all[index].file_name)
    }

    /// Finds and reads one conversation's transcript, and returns its path. Adds the folders to
    /// watch to `folders`.
    pub fn read(
        &mut self,
        index: usize,
        agent: &AgentProcess,
        folders: &mut BTreeSet<PathBuf>,
        sink: &mut Sink,
    ) -> Option<PathBuf> {
        let path = self.locate(index, agent, folders)?;
        self.transcripts
            .entry(path.clone())
            .or_insert_with(|| Transcript::of_conversation(index));
        self.read_transcript(&path, agent, sink);
        if let Some(id) = self.transcripts[&path]
            .decoder
            .earlier_conversation(agent.entry.started_at)
            .cloned()
        {
            self.add_earlier(id, &agent.entry);
        }
        Some(path)
    }

    /// A transcript is made at the first prompt, usually in the folder named after the working
    /// directory.
    fn locate(
        &mut self,
        index: usize,
        agent: &AgentProcess,
        folders: &mut BTreeSet<PathBuf>,
    ) -> Option<PathBuf> {
        let usual = self.usual_path(index, agent);
        let conversation = &mut self.all[index];
        let projects = layout::projects_folder(&agent.root);
        // Where we may not look, the read that follows says so.
        let may_exist = |path: &PathBuf| path.try_exists().unwrap_or(true);
        conversation.path = conversation
            .path
            .take()
            .into_iter()
            .chain([usual])
            .find(may_exist);
        if conversation.path.is_none() && projects.is_dir() {
            let listing = unless_failed(&projects, fs::read_dir(&projects), &mut self.failures);
            let all: Vec<_> = listing.into_iter().flatten().flatten().collect();
            conversation.path = all
                .iter()
                .map(|folder| folder.path().join(&conversation.file_name))
                .find(|path| path.exists());
            let slug = layout::project_slug(&agent.entry.cwd);
            let likely = all.iter().filter(|folder| {
                layout::is_project_folder(&folder.file_name().to_string_lossy(), &slug)
            });
            folders.extend(likely.map(|folder| folder.path()).chain([projects]));
        }
        folders.extend(
            conversation
                .path
                .as_deref()
                .and_then(Path::parent)
                .map(Path::to_owned),
        );
        conversation.path.clone()
    }

    pub fn read_transcript(&mut self, path: &Path, agent: &AgentProcess, sink: &mut Sink) {
        let Some(transcript) = self.transcripts.get_mut(path) else {
            return;
        };
        let mut filter = Filter {
            writer: Writer {
                entry: &agent.entry,
                since: agent.entry.started_at.min(sink.now),
                is_heir: agent.heir_of.is_some(),
                has_left: false,
                neighbours: &[],
                others_busy_since: &[],
            },
            conversation: None,
            before_a_step_back: None,
            until: None,
            is_earlier: false,
            had_another_writer: false,
            may_have_been_left: false,
            can_probe: agent.local().is_some(),
            is_dead: agent.was_killed(),
        };
        if let Some(conversation) = transcript.conversation.map(|index| &mut self.all[index]) {
            // What a rewritten file repeats has been acted on already.
            if transcript.reader.tail.must_start_over(path) {
                let after_last_row = transcript.decoder.last_time() + Duration::from_millis(1);
                conversation.since = conversation.since.max(after_last_row).min(sink.now);
            }
            // If the clock has been set back to before the process began, new rows would pass for
            // old ones.
            let present = sink.now + LONGEST_ROUND;
            let may_have_new_rows =
                !transcript.reader.tail.is_unread() || agent.entry.was_written_before(present);
            if present < conversation.since && may_have_new_rows {
                filter.before_a_step_back = Some((present, conversation.since));
                conversation.since = Time::default();
            }
            filter.writer.since = conversation.since;
            filter.writer.has_left = conversation.is_earlier;
            if transcript.reader.tail.is_unread() {
                conversation.find_other_writers(path, filter.writer, &agent.neighbours);
            }
            filter.writer.neighbours = &conversation.neighbours;
            filter.writer.others_busy_since = &conversation.others_busy_since;
            filter.conversation = Some(&conversation.id);
            filter.is_earlier = conversation.is_earlier;
            filter.had_another_writer = conversation.had_another_writer;
            filter.until = conversation.left_at.map(|at| at + LEAVING_TAKES);
            filter.may_have_been_left = agent
                .neighbours
                .iter()
                .any(|neighbour| neighbour.has_moved_on && neighbour.since > conversation.since);
            let others = if conversation.is_earlier {
                conversation.neighbours_as_writers()
            } else {
                agent.others.filter(|_| conversation.left_at.is_none())
            };
            transcript.sharing.set_others(others, path, sink.now);
        }
        transcript.read(
            path,
            self.prescan.take_if(|prescan| prescan.path == path),
            filter,
            sink,
        );
    }

    /// The process's stay in the conversation that has this transcript.
    pub fn stay_in(&self, transcript: &Path, agent: &AgentProcess) -> Option<Stay> {
        let conversation = &self.all[self.transcripts.get(transcript)?.conversation?];
        let has_left = conversation.id != agent.entry.session;
        let others = if has_left {
            conversation.neighbours_as_writers()
        } else {
            agent.others
        };
        Some(Stay {
            entry: agent.entry.clone(),
            since: conversation.since,
            has_left,
            neighbours: conversation.neighbours.clone(),
            others_busy_since: conversation.others_busy_since.clone(),
            others,
        })
    }

    pub fn any_is_in_doubt(&self) -> bool {
        self.transcripts
            .values()
            .any(|transcript| transcript.sharing.is_in_doubt())
    }

    pub fn any_was_shared(&self) -> bool {
        self.transcripts
            .values()
            .any(|transcript| transcript.sharing.was_shared())
    }

    /// Whether another process may have been at work in this conversation at that time.
    pub fn is_shared_at(&self, index: usize, at: Time) -> bool {
        let Conversation { path, left_at, .. } = &self.all[index];
        let transcript = path.as_ref().and_then(|path| self.transcripts.get(path));
        left_at.is_some_and(|left| left + LEAVING_TAKES < at)
            || transcript.is_some_and(|transcript| transcript.sharing.is_shared_at(at))
    }
}

/// A file that is missing, or not there yet, is no failure.
pub fn unless_failed<T>(
    path: &Path,
    read: io::Result<T>,
    failures: &mut Vec<Problem>,
) -> Option<T> {
    if let Err(error) = &read
        && error.kind() != ErrorKind::NotFound
    {
        failures.push(Problem::unreadable(path, error));
    }
    read.ok()
}
