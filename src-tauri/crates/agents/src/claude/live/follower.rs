//! The files of one Claude Code process: a transcript for each conversation that it has held, and
//! those of their subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Activity, Agent, Event, Identity, Process, Reach, SessionId, Time};

use super::abridgement::Abridgement;
use super::absences::{EntryFile, TranscriptFile};
use super::predecessors::predecessors;
use super::sharing::{Writer, departures_since};
use super::subagents::Subagents;
use super::teammates::Team;
use super::transcript::{Filter, Transcript};
use crate::Unknowns;
use crate::claude::authorship::Company;
use crate::claude::layout;
use crate::claude::registry::Entry;
use crate::reader::{Problem, Sink};

/// The last rows of a conversation are dated within this of the start of the next.
const LEAVING_TAKES: Duration = Duration::from_secs(1);

pub(super) struct Follower {
    pub root: PathBuf,
    pub entry_path: PathBuf,
    pub entry: Entry,
    pub entry_file: EntryFile,
    pub transcript_file: TranscriptFile,
    pub reach: Reach,
    /// The pid of the process whose work this one took over.
    pub heir_of: Option<u32>,
    /// The other processes that have its present conversation open.
    pub company: Option<Company>,
    pub outlived_another: bool,
    pub team: Team,
    pub needs_probe: bool,
    pub absence_is_explained: bool,
    /// When to look among its children for work that no record tells of.
    pub seek_unrecorded_at: Option<Time>,
    pub may_have_leftovers: bool,
    /// The process had been killed before we started.
    pub is_dead: bool,
    /// Processes that might lead a task. When one exits, the doubt may clear.
    pub suspects: BTreeSet<Process>,
    pub folders: BTreeSet<PathBuf>,
    pub folders_changed: bool,
    /// The entry's title and status wait until the rows written before them have been read.
    status_is_due: bool,
    conversations: Vec<Conversation>,
    pub transcripts: BTreeMap<PathBuf, Transcript>,
    pub abridgement: Option<Abridgement>,
    pub subagents: Subagents,
    /// The folders and small files that could not be read the last time.
    pub failures: Vec<Problem>,
}

struct Conversation {
    id: SessionId,
    file_name: String,
    path: Option<PathBuf>,
    /// Older rows were written by another process, or copied from another transcript.
    since: Time,
    /// When the process moved on to another, or a time by which it had.
    left_at: Option<Time>,
    /// It was over before we looked, so only the work that it left running matters.
    is_earlier: bool,
    /// It is an earlier one, which another process has left too.
    had_company: bool,
}

impl Follower {
    pub fn new(root: &Path, entry_path: &Path, entry: Entry, reach: Reach) -> Self {
        Self {
            root: root.to_owned(),
            entry_path: entry_path.to_owned(),
            entry,
            entry_file: EntryFile::Present,
            transcript_file: TranscriptFile::NotMissed,
            reach,
            heir_of: None,
            company: None,
            outlived_another: false,
            team: Team::default(),
            needs_probe: true,
            absence_is_explained: false,
            seek_unrecorded_at: None,
            may_have_leftovers: true,
            is_dead: false,
            suspects: BTreeSet::new(),
            folders: BTreeSet::new(),
            folders_changed: false,
            status_is_due: false,
            conversations: Vec::new(),
            transcripts: BTreeMap::new(),
            abridgement: None,
            subagents: Subagents::default(),
            failures: Vec::new(),
        }
    }

    pub fn conversation_ids(&self) -> impl Iterator<Item = &SessionId> {
        self.conversations.iter().map(|conversation| &conversation.id)
    }

    pub fn has_transcript_of(&self, id: &str) -> bool {
        self.conversations
            .iter()
            .any(|conversation| conversation.id.as_str() == id && conversation.path.is_some())
    }

    pub fn has_any_transcript(&self) -> bool {
        !self.transcripts.is_empty()
    }

    pub fn identify(&self, sink: &mut Sink) {
        let entry = &self.entry;
        let identity = Identity {
            agent: Agent::ClaudeCode,
            pid: Some(entry.pid).filter(|pid| *pid != 0),
            started_at: entry.started_at,
            reach: self.reach,
            headless: entry.headless,
            hidden: entry.spare || entry.parked_job.is_some(),
            ..Identity::default()
        };
        sink.record(Event::Identified(identity), entry.started_at);
        let named = Event::ConversationNamed { id: entry.session.clone(), cwd: Some(entry.cwd.clone()) };
        sink.record(named, entry.started_at);
        if self.entry_file == EntryFile::Lost || !layout::is_registry_entry(&self.entry_path) {
            sink.record(Event::ActivityLost, entry.started_at);
        }
    }

    pub fn entry_changed(&mut self, entry: Entry, sink: &mut Sink) {
        (self.entry, self.entry_file) = (entry, EntryFile::Present);
        self.identify(sink);
        self.add_conversation(self.entry.session.clone(), self.entry.session_since, false);
        for conversation in &mut self.conversations {
            if conversation.id != self.entry.session {
                conversation.left_at.get_or_insert(self.entry.session_since.max(sink.now - LEAVING_TAKES));
            } else if conversation.left_at.take().is_some() {
                conversation.since = conversation.since.max(self.entry.session_since);
            }
        }
        let is_first_look = self.folders.is_empty();
        if self.conversations.iter().any(|conversation| conversation.path.is_none()) {
            self.read_everything(sink);
        }
        if is_first_look && self.entry.session_since > self.entry.started_at {
            self.read_predecessors(sink);
        }
        self.status_is_due = true;
        if !sink.is_behind() {
            self.tell_status(sink);
        }
    }

    fn read_predecessors(&mut self, sink: &mut Sink) {
        let folder = layout::projects_folder(&self.root).join(layout::project_slug(&self.entry.cwd));
        let named = self.conversations.iter().find(|it| it.is_earlier).map(|it| &it.id);
        if predecessors(&self.entry, &folder, named)
            .into_iter()
            .filter(|id| self.add_earlier_conversation(id.clone()))
            .count()
            > 0
        {
            self.read_everything(sink);
        }
    }

    pub fn read_on(&mut self, sink: &mut Sink) {
        self.read_everything(sink);
        if !sink.is_behind() {
            self.tell_status(sink);
        }
    }

    /// Its last writes may not have been reported to us yet.
    pub fn read_last(&mut self, sink: &mut Sink) {
        sink.lift_budget();
        self.read_everything(sink);
        self.tell_status(sink);
        self.may_have_leftovers = true;
        if !self.entry_path.exists() && self.entry_file != EntryFile::Lost {
            sink.observe(Event::ExitBegan);
        }
    }

    fn tell_status(&mut self, sink: &mut Sink) {
        if !std::mem::take(&mut self.status_is_due) {
            return;
        }
        if let Some(title) = &self.entry.title {
            sink.record(Event::Titled(title.clone()), self.entry.started_at);
        }
        self.tell_activity(sink);
    }

    pub fn tell_activity(&mut self, sink: &mut Sink) {
        let Some((activity, since)) = self.entry.activity else { return };
        let is_masked = activity == Activity::Busy && self.team.masks_status();
        sink.record(Event::ActivityChanged(if is_masked { Activity::Masked } else { activity }), since);
        self.status_changed(activity, since);
    }

    pub fn inherit_from(&mut self, giver: &Entry) {
        self.heir_of = Some(giver.pid);
        // A spare worker is older than the rows that it copies.
        let parked_at = giver.activity.map_or(giver.started_at, |(_, at)| at);
        for conversation in self.conversations.iter_mut().filter(|conversation| conversation.path.is_none()) {
            conversation.since = conversation.since.max(parked_at);
        }
    }

    /// Takes in a conversation from before a `/clear`. Returns whether it is new to us.
    pub fn add_earlier_conversation(&mut self, id: SessionId) -> bool {
        self.add_conversation(id, self.entry.started_at, true)
    }

    fn add_conversation(&mut self, id: SessionId, since: Time, is_earlier: bool) -> bool {
        if let Some(known) = self.conversations.iter_mut().find(|known| known.id == id) {
            known.is_earlier &= is_earlier;
            return false;
        }
        let Some(file_name) = layout::transcript_name(&id) else { return false };
        // One that ended before its first prompt will never get a file.
        let last = self.conversations.len().saturating_sub(1);
        if !is_earlier && self.transcripts.values().all(|transcript| transcript.conversation != Some(last)) {
            self.conversations.pop();
        }
        // Old versions do not date a `/clear`.
        let left_at = Some(self.entry.session_since).filter(|at| is_earlier && *at > self.entry.started_at);
        self.conversations.push(Conversation {
            id,
            file_name,
            path: None,
            since,
            left_at,
            is_earlier,
            had_company: false,
        });
        true
    }

    pub fn is_concerned_by(&self, path: &Path) -> bool {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
        self.transcripts.contains_key(path)
            || self.conversations.iter().any(|conversation| match &conversation.path {
                Some(transcript) => {
                    let (path, transcript) =
                        (path.as_os_str().as_encoded_bytes(), transcript.as_os_str().as_encoded_bytes());
                    transcript.starts_with(path)
                        || path.starts_with(&transcript[..transcript.len() - ".jsonl".len()])
                }
                None => {
                    name == conversation.file_name
                        || path.iter().any(|part| part == conversation.id.as_str())
                        || path == layout::projects_folder(&self.root)
                        || layout::is_project_folder(name, &layout::project_slug(&self.entry.cwd))
                }
            })
    }

    pub fn path_changed(&mut self, path: &Path, sink: &mut Sink) {
        if self.transcripts.contains_key(path) && self.is_located(path) {
            self.read_transcript(path, sink);
            self.claim_subagents(sink);
        } else if !self.subagent_file_changed(path, sink) {
            self.read_everything(sink);
        }
    }

    /// A file that has gone, or come back, changes which folders must be watched.
    fn is_located(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str());
        path.exists()
            && self.conversations.iter().all(|known| known.path.is_some() || name != Some(&known.file_name))
    }

    /// Finds new files, and reads what is new in all of them.
    pub fn read_everything(&mut self, sink: &mut Sink) {
        let mut folders = BTreeSet::new();
        let mut index = 0;
        self.failures.clear();
        // Reading one conversation can name an earlier one.
        while index < self.conversations.len() {
            let located = self.locate(index, &mut folders);
            if let Some(path) = &located {
                self.transcripts.entry(path.clone()).or_insert_with(|| Transcript::of_conversation(index));
                self.read_transcript(path, sink);
                let earlier = self.transcripts[path].decoder.earlier_conversation(self.entry.started_at);
                if let Some(id) = earlier.cloned() {
                    self.add_earlier_conversation(id);
                }
            }
            // A job runs the subagents that were handed to it before its own transcript appears.
            if let Some(path) = located.or_else(|| self.entry.job.as_ref().map(|_| self.usual_path(index))) {
                folders.extend([path.with_extension("")].into_iter().filter(|folder| folder.is_dir()));
                self.read_subagents(&layout::subagents_folder(&path), index, &mut folders, sink);
            }
            index += 1;
        }
        for path in self.team.transcripts_in_panes() {
            folders.extend(path.parent().map(Path::to_owned));
            self.read_transcript(&path, sink);
        }
        self.claim_subagents(sink);
        self.folders_changed |= folders != self.folders;
        self.folders = folders;
    }

    fn usual_path(&self, index: usize) -> PathBuf {
        let project = layout::projects_folder(&self.root).join(layout::project_slug(&self.entry.cwd));
        project.join(&self.conversations[index].file_name)
    }

    /// A transcript is made at the first prompt, usually in the folder named after the working directory.
    fn locate(&mut self, index: usize, folders: &mut BTreeSet<PathBuf>) -> Option<PathBuf> {
        let usual = self.usual_path(index);
        let conversation = &mut self.conversations[index];
        let projects = layout::projects_folder(&self.root);
        let slug = layout::project_slug(&self.entry.cwd);
        // Where we may not look, the read that follows says so.
        let may_exist = |path: &PathBuf| path.try_exists().unwrap_or(true);
        let usual = || Some(usual).filter(may_exist);
        conversation.path = conversation.path.take().filter(may_exist).or_else(usual);
        if conversation.path.is_none() && projects.is_dir() {
            let listing = unless_failed(&projects, fs::read_dir(&projects), &mut self.failures);
            let all: Vec<_> = listing.into_iter().flatten().flatten().collect();
            let mut candidates = all.iter().map(|folder| folder.path().join(&conversation.file_name));
            conversation.path = candidates.find(|path| path.exists());
            let likely = all
                .iter()
                .filter(|folder| layout::is_project_folder(&folder.file_name().to_string_lossy(), &slug));
            folders.extend(likely.map(|folder| folder.path()).chain([projects]));
        }
        folders.extend(conversation.path.as_deref().and_then(Path::parent).map(Path::to_owned));
        conversation.path.clone()
    }

    pub fn read_transcript(&mut self, path: &Path, sink: &mut Sink) {
        let Some(transcript) = self.transcripts.get_mut(path) else { return };
        let mut filter = Filter {
            writer: Writer {
                entry: &self.entry,
                since: self.entry.started_at.min(sink.now),
                is_heir: self.heir_of.is_some(),
                outlived_another: self.outlived_another,
            },
            until: None,
            is_earlier: false,
            had_company: false,
            can_probe: matches!(self.reach, Reach::Local(_)),
            is_dead: self.is_dead,
        };
        if let Some(conversation) = transcript.conversation.map(|index| &mut self.conversations[index]) {
            // What a rewritten file repeats has been acted on already.
            if transcript.reader.tail.must_start_over(path) {
                let after_last_row = transcript.decoder.last_time() + Duration::from_millis(1);
                conversation.since = conversation.since.max(after_last_row).min(sink.now);
            }
            // If the clock has been set back to before the process began, new rows would pass for old ones.
            if sink.now < conversation.since {
                conversation.since = Time::default();
            }
            if conversation.is_earlier && transcript.reader.tail.is_unread() {
                conversation.had_company = departures_since(path, conversation.since) > 1;
            }
            (filter.writer.since, filter.is_earlier) = (conversation.since, conversation.is_earlier);
            filter.had_company = conversation.had_company;
            filter.until = conversation.left_at.map(|at| at + LEAVING_TAKES);
            transcript.sharing.set_company(self.company.filter(|_| conversation.left_at.is_none()), sink.now);
        }
        transcript.read(path, self.abridgement.take_if(|it| it.path == path), filter, sink);
    }

    /// Whether another process may have been at work in this conversation at that time.
    pub fn is_shared_at(&self, conversation: usize, at: Time) -> bool {
        let Conversation { path, left_at, .. } = &self.conversations[conversation];
        let transcript = path.as_ref().and_then(|path| self.transcripts.get(path));
        left_at.is_some_and(|left| left + LEAVING_TAKES < at)
            || transcript.is_some_and(|it| it.sharing.is_shared_at(at))
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &Unknowns> {
        self.transcripts
            .values()
            .map(|transcript| transcript.decoder.unknowns())
            .chain([&self.entry.unknowns])
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let in_transcripts = self.transcripts.iter().filter_map(|(path, it)| it.reader.problem(path));
        self.failures.iter().cloned().chain(in_transcripts).chain(self.absence())
    }
}

/// That something is not there, or not yet, is no failure.
pub(super) fn unless_failed<T>(path: &Path, read: io::Result<T>, failures: &mut Vec<Problem>) -> Option<T> {
    let error = read.as_ref().err().filter(|error| error.kind() != ErrorKind::NotFound);
    failures.extend(error.map(|error| Problem::unreadable(path, error)));
    read.ok()
}
