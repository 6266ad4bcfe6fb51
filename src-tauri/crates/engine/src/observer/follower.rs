//! The files of one Claude Code process: a transcript for each conversation that it has held, and
//! those of their subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_agents::Unknowns;
use trueidle_agents::claude::layout::{self, SubagentFile};
use trueidle_agents::claude::registry::Entry;
use trueidle_agents::claude::{TranscriptDecoder, subagent};
use trueidle_lifecycle::{
    Agent, Ending, Event, Identity, Observation, Process, Reach, SessionId, TaskId, TaskKind, Time,
};
use trueidle_system::files::read_small;

use super::reader::{Reader, Sink};

/// `subagents/workflows/<run>` is the deepest folder that holds transcripts.
const SUBAGENT_FOLDER_DEPTH: usize = 3;

/// Only the end of a transcript's past bears on the turn that is running now.
const READ_IN_FULL: u64 = 32 << 10;

pub(super) struct Follower {
    pub root: PathBuf,
    pub entry_path: PathBuf,
    pub entry: Entry,
    pub reach: Reach,
    /// The pid of the process whose work this one took over.
    pub heir_of: Option<u32>,
    pub needs_probe: bool,
    pub may_have_leftovers: bool,
    /// The process had been killed before we started.
    pub is_dead: bool,
    /// Processes that might lead a task. When one exits, the doubt may clear.
    pub suspects: BTreeSet<Process>,
    pub folders: BTreeSet<PathBuf>,
    pub folders_changed: bool,
    conversations: Vec<Conversation>,
    transcripts: BTreeMap<PathBuf, Transcript>,
    metas: BTreeMap<PathBuf, Vec<u8>>,
}

struct Conversation {
    id: SessionId,
    file_name: String,
    path: Option<PathBuf>,
    /// Older rows were written by another process, or copied from another transcript.
    since: Time,
    /// It was over before we looked, so only the work that it left running matters.
    is_earlier: bool,
}

struct Transcript {
    reader: Reader,
    decoder: TranscriptDecoder,
    /// Which conversation it is the main transcript of.
    conversation: Option<usize>,
}

impl Follower {
    pub fn new(root: &Path, entry_path: &Path, entry: Entry, reach: Reach) -> Self {
        Self {
            root: root.to_owned(),
            entry_path: entry_path.to_owned(),
            entry,
            reach,
            heir_of: None,
            needs_probe: true,
            may_have_leftovers: true,
            is_dead: false,
            suspects: BTreeSet::new(),
            folders: BTreeSet::new(),
            folders_changed: false,
            conversations: Vec::new(),
            transcripts: BTreeMap::new(),
            metas: BTreeMap::new(),
        }
    }

    pub fn of_the_dead(self) -> Self {
        Self { is_dead: true, ..self }
    }

    pub fn conversation_ids(&self) -> impl Iterator<Item = &SessionId> {
        self.conversations.iter().map(|conversation| &conversation.id)
    }

    pub fn has_transcript_of(&self, id: &str) -> bool {
        self.conversations
            .iter()
            .any(|conversation| conversation.id.as_str() == id && conversation.path.is_some())
    }

    pub fn entry_changed(&mut self, entry: Entry, sink: &mut Sink) {
        let identity = Identity {
            agent: Agent::ClaudeCode,
            pid: Some(entry.pid).filter(|pid| *pid != 0),
            started_at: entry.started_at,
            reach: self.reach,
            headless: entry.headless,
            hidden: entry.spare || entry.parked_job.is_some(),
            shared: false,
        };
        sink.record(Event::Identified(identity), entry.started_at);
        let named = Event::ConversationNamed { id: entry.session.clone(), cwd: Some(entry.cwd.clone()) };
        sink.record(named, entry.started_at);
        self.entry = entry;
        self.add_conversation(self.entry.session.clone(), self.entry.session_since, false);
        if self.conversations.iter().any(|conversation| conversation.path.is_none()) {
            self.read_everything(sink);
        }
        if let Some(title) = &self.entry.title {
            sink.record(Event::Titled(title.clone()), self.entry.started_at);
        }
        if let Some((activity, since)) = self.entry.activity {
            sink.record(Event::ActivityChanged(activity), since);
        }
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
        self.conversations.push(Conversation { id, file_name, path: None, since, is_earlier });
        true
    }

    pub fn is_concerned_by(&self, path: &Path) -> bool {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
        self.conversations.iter().any(|conversation| match &conversation.path {
            Some(transcript) => {
                let (path, transcript) =
                    (path.as_os_str().as_encoded_bytes(), transcript.as_os_str().as_encoded_bytes());
                transcript.starts_with(path)
                    || path.starts_with(&transcript[..transcript.len() - ".jsonl".len()])
            }
            None => {
                name == conversation.file_name
                    || path == layout::projects_folder(&self.root)
                    || layout::is_project_folder(name, &layout::project_slug(&self.entry.cwd))
            }
        })
    }

    pub fn path_changed(&mut self, path: &Path, sink: &mut Sink) {
        if self.transcripts.contains_key(path) && self.is_located(path) {
            self.read_transcript(path, sink);
        } else {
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
        // Reading one conversation can name an earlier one.
        while index < self.conversations.len() {
            if let Some(path) = self.locate(index, &mut folders) {
                self.transcripts.entry(path.clone()).or_insert_with(|| Transcript {
                    reader: Reader::default(),
                    decoder: TranscriptDecoder::default(),
                    conversation: Some(index),
                });
                self.read_transcript(&path, sink);
                let earlier = self.transcripts[&path].decoder.earlier_conversation(self.entry.started_at);
                if let Some(id) = earlier.cloned() {
                    self.add_earlier_conversation(id);
                }
                folders.extend([path.with_extension("")].into_iter().filter(|folder| folder.is_dir()));
                self.read_subagents(
                    &layout::subagents_folder(&path),
                    SUBAGENT_FOLDER_DEPTH,
                    &mut folders,
                    sink,
                );
            }
            index += 1;
        }
        self.folders_changed |= folders != self.folders;
        self.folders = folders;
    }

    /// A transcript is made at the first prompt, usually in the folder named after the working directory.
    fn locate(&mut self, index: usize, folders: &mut BTreeSet<PathBuf>) -> Option<PathBuf> {
        let conversation = &mut self.conversations[index];
        let projects = layout::projects_folder(&self.root);
        let slug = layout::project_slug(&self.entry.cwd);
        // Where we may not look, the read that follows says so.
        let may_exist = |path: &PathBuf| path.try_exists().unwrap_or(true);
        let usual = || Some(projects.join(&slug).join(&conversation.file_name)).filter(may_exist);
        conversation.path = conversation.path.take().filter(may_exist).or_else(usual);
        if conversation.path.is_none() && projects.is_dir() {
            let all: Vec<_> = fs::read_dir(&projects).into_iter().flatten().flatten().collect();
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

    fn read_subagents(
        &mut self,
        folder: &Path,
        depth: usize,
        folders: &mut BTreeSet<PathBuf>,
        sink: &mut Sink,
    ) {
        let Ok(files) = fs::read_dir(folder) else { return };
        folders.insert(folder.to_owned());
        for file in files.flatten() {
            let (path, Ok(metadata)) = (file.path(), file.metadata()) else { continue };
            let written = metadata.modified().map_or(sink.now, Time::from);
            match layout::subagent_file(&path) {
                None if metadata.is_dir() && depth > 1 => {
                    self.read_subagents(&path, depth - 1, folders, sink)
                }
                _ if written < self.entry.started_at => {}
                Some(SubagentFile::Meta(task)) => self.read_meta(path, task, written, sink),
                Some(SubagentFile::Transcript(task)) => {
                    self.transcripts.entry(path.clone()).or_insert_with(|| Transcript {
                        reader: Reader::default(),
                        decoder: TranscriptDecoder::for_subagent(task),
                        conversation: None,
                    });
                    self.read_transcript(&path, sink);
                }
                None => {}
            }
        }
    }

    /// A read that catches the file half written is followed by another when the write ends.
    fn read_meta(&mut self, path: PathBuf, task: TaskId, written: Time, sink: &mut Sink) {
        let Ok((bytes, _)) = read_small(&path) else { return };
        if self.metas.get(&path) != Some(&bytes) {
            if let Ok(Some(event)) = subagent::decode_meta(task, &bytes) {
                sink.record(event, written);
            }
            self.metas.insert(path, bytes);
        }
    }

    fn read_transcript(&mut self, path: &Path, sink: &mut Sink) {
        let Some(Transcript { reader, decoder, conversation }) = self.transcripts.get_mut(path) else {
            return;
        };
        let mut conversation = conversation.map(|index| &mut self.conversations[index]);
        // What a rewritten file repeats has been acted on already.
        if let Some(conversation) = conversation.as_mut().filter(|_| reader.tail.must_start_over(path)) {
            conversation.since =
                conversation.since.max(decoder.last_time() + Duration::from_millis(1)).min(sink.now);
        }
        // If the clock has been set back to before the process began, new rows would pass for old ones.
        if let Some(conversation) = conversation.as_mut().filter(|conversation| sink.now < conversation.since)
        {
            conversation.since = Time::default();
        }
        let since = conversation
            .as_ref()
            .map_or(self.entry.started_at.min(sink.now), |conversation| conversation.since);
        let is_earlier = conversation.as_ref().is_some_and(|conversation| conversation.is_earlier);
        let (can_probe, is_dead) = (matches!(self.reach, Reach::Local(_)), self.is_dead);
        let mut pass_on = |Observation { at, event, .. }| {
            let event = match event {
                // A resumed process reports an orphan as stopped, whether or not it still runs.
                Event::TaskEnded { how: Ending::Stopped, .. } if is_dead => None,
                event if at < since => outlives_its_process(event, since, can_probe),
                event if is_earlier => outlives_its_conversation(event, sink.now),
                event => Some(event),
            };
            event.into_iter().for_each(|event| sink.record(event, at));
        };
        let size = || path.metadata().map_or(0, |file| file.len());
        let mut to_skim = if conversation.is_some() && reader.tail.is_unread() {
            size().saturating_sub(READ_IN_FULL)
        } else {
            0
        };
        reader.read(path, |line| {
            let was_skimming = to_skim > 0;
            to_skim = to_skim.saturating_sub(line.len() as u64 + 1);
            if was_skimming && to_skim == 0 {
                decoder.finish_skimming().into_iter().for_each(&mut pass_on);
            }
            let decoded = if to_skim > 0 { decoder.skim(line) } else { decoder.decode(line) };
            decoded.map(|observations| observations.into_iter().for_each(&mut pass_on)).is_ok()
        });
        decoder.finish_skimming().into_iter().for_each(pass_on);
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &Unknowns> {
        self.transcripts
            .values()
            .map(|transcript| transcript.decoder.unknowns())
            .chain([&self.entry.unknowns])
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.transcripts.iter().filter_map(|(path, transcript)| transcript.reader.problem(path))
    }
}

/// Only crons come back in a new process. A shell is let through for the process table to judge.
fn outlives_its_process(mut event: Event, since: Time, can_probe: bool) -> Option<Event> {
    let stays = match &mut event {
        Event::TaskStarted(facts) => match &mut facts.schedule {
            Some(schedule) => {
                schedule.next_at.take_if(|due| *due <= since);
                !schedule.wakeup && (schedule.recurring || schedule.next_at.is_some())
            }
            None => facts.kind == TaskKind::Shell && can_probe,
        },
        Event::TaskEnded { .. } | Event::ScheduleFired { .. } | Event::Titled(_) => true,
        _ => false,
    };
    stays.then_some(event)
}

/// A schedule may have ended in a conversation that we cannot find, so only those that the next
/// conversation says it carried are believed, and a wake-up that is not yet due.
fn outlives_its_conversation(event: Event, now: Time) -> Option<Event> {
    match event {
        Event::TaskStarted(facts) => match &facts.schedule {
            Some(schedule) if !schedule.wakeup || schedule.next_at < Some(now) => {
                Some(Event::TaskDescribed(facts))
            }
            _ => Some(Event::TaskStarted(facts)),
        },
        Event::TaskEnded { .. } | Event::ScheduleFired { .. } | Event::WakeupsCancelled => Some(event),
        _ => None,
    }
}
