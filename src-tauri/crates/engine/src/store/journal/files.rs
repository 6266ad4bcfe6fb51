//! Where the journal's files are, and how each is written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{
    Event, Observation, PersonEvent, Process, SessionEvent, SessionKey, Source, TaskEvent, Time,
};
use trueidle_system::files::{entries, private_folder, put_in_place};
use trueidle_system::{ProcessTable, SystemTable};

use super::record::{self, line_of};
use crate::Places;
use crate::places::{is_own_folder, noted_folder};

/// A new record format gets a new folder, so that releases never misread each other.
const FOLDER: &str = "journal-v1";
const REQUESTS: &str = "jsonl";
const STREAM: &str = "stream";
const LEVELS: &str = "levels";
const HELPER: &str = "helper";
const MARKS: &str = "marks";
const COSTS: &str = "costs";
const SEEN: &str = "seen";
/// In the spare. It names the runtime folder that a wrapper or the plugin last wrote in.
const WRITERS_NOTE: &str = "writers-folder";
pub(super) const LARGEST_FILE: usize = 1 << 20;
/// Another engine may still be reading the files of a session that has just ended.
const OUTLIVES_SESSION: Duration = Duration::from_secs(60);
/// The state folder may be shared with another machine or a container, whose live sessions look
/// dead from here.
const MARKS_OUTLIVE_SESSION: Duration = Duration::from_secs(30 * 86_400);
/// The agent makes its list before it starts the hook, and subagents start and end in the meantime.
const LIST_TRAVELS: Duration = Duration::from_secs(3);
#[derive(Clone, Debug)]
pub(crate) struct Journal {
    /// Where this process writes: the runtime folder's, or the spare if that was refused.
    own: PathBuf,
    spare: Option<PathBuf>,
    /// All that are read. Of one session's requests, the later are in the later folder.
    folders: Vec<PathBuf>,
    /// The running engine would not see what is written in our own.
    is_apart: bool,
    /// Why the runtime folder was refused, if it was.
    pub refusal: Option<String>,
}

fn open_in(parent: &Path) -> io::Result<PathBuf> {
    private_folder(parent)?;
    let folder = parent.canonicalize()?.join(FOLDER);
    private_folder(&folder).map(|()| folder)
}

fn file_of(folder: &Path, key: &SessionKey, kind: &str) -> PathBuf {
    folder.join(format!("{key}.{kind}"))
}

fn helpers_socket(folder: &Path, key: &SessionKey, helper: Process) -> PathBuf {
    file_of(folder, key, &format!("sock{}", helper.pid))
}

fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    if file.metadata()?.len() > LARGEST_FILE as u64 {
        // Windows does not let a handle that appends cut its file.
        File::create(path)?;
    }
    file.write_all(line)
}

pub(super) fn replace(path: &Path, lines: &[u8]) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    new.write_all(lines)?;
    put_in_place(new, path)
}

impl Journal {
    pub fn open(places: &Places) -> io::Result<Self> {
        let spare = places
            .make_state()
            .and_then(|()| open_in(&places.state))
            .ok();
        let (own, refusal) = match open_in(&places.runtime) {
            Ok(own) => (own, None),
            Err(error) => {
                let refusal = error.to_string();
                (spare.clone().ok_or(error)?, Some(refusal))
            }
        };
        let of_the_writers = spare
            .as_ref()
            .and_then(|spare| noted_folder(&spare.join(WRITERS_NOTE)));
        let temporary = places
            .temporary
            .clone()
            .filter(|folder| is_own_folder(folder));
        let others = temporary
            .into_iter()
            .chain(of_the_writers)
            .filter_map(|folder| open_in(&folder).ok());
        let mut folders: Vec<_> = others
            .filter(|other| *other != own)
            .chain([own.clone()])
            .chain(spare.clone())
            .collect();
        folders.dedup();
        Ok(Self {
            own,
            spare,
            folders,
            is_apart: places.engine_reads_another_runtime(),
            refusal,
        })
    }

    /// For a process beside an agent. An engine that came in through ssh may know of no runtime
    /// folder but its own.
    pub fn open_to_write(places: &Places) -> io::Result<Self> {
        let journal = Self::open(places)?;
        if let Some(note) = journal.writers_note().filter(|_| journal.refusal.is_none()) {
            places.note_runtime_in(&note);
        }
        Ok(journal)
    }

    pub fn writers_note(&self) -> Option<PathBuf> {
        Some(self.spare.as_ref()?.join(WRITERS_NOTE))
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// A session's files stay beside its stream, where its wrapper looks for them.
    fn folder_of(&self, key: &SessionKey) -> &Path {
        self.folders
            .iter()
            .find(|folder| file_of(folder, key, STREAM).exists())
            .unwrap_or(&self.own)
    }

    /// The file for a session's requests. Once they have gone to the spare they stay there, to keep
    /// their order.
    pub fn path_of(&self, key: &SessionKey) -> PathBuf {
        let spare = self.spare_of(key).filter(|path| path.exists());
        spare.unwrap_or_else(|| file_of(self.folder_of(key), key, REQUESTS))
    }

    fn spare_of(&self, key: &SessionKey) -> Option<PathBuf> {
        self.spare
            .as_ref()
            .map(|folder| file_of(folder, key, REQUESTS))
    }

    pub fn stream_of(&self, key: &SessionKey) -> PathBuf {
        file_of(self.folder_of(key), key, STREAM)
    }

    pub fn socket_of(&self, key: &SessionKey) -> PathBuf {
        file_of(self.folder_of(key), key, "sock")
    }

    /// All the files that may tell of a session, in the order in which to read them.
    pub fn paths_of(&self, key: &SessionKey) -> impl Iterator<Item = PathBuf> {
        [STREAM, LEVELS, HELPER, COSTS, SEEN, MARKS, REQUESTS]
            .into_iter()
            .flat_map(|kind| self.in_each_folder(key, kind))
    }

    fn in_each_folder(&self, key: &SessionKey, kind: &str) -> impl Iterator<Item = PathBuf> {
        self.folders
            .iter()
            .map(move |folder| file_of(folder, key, kind))
    }

    pub fn key_of(&self, path: &Path) -> Option<SessionKey> {
        let name = self
            .folders
            .iter()
            .find_map(|folder| path.strip_prefix(folder).ok())?;
        name.file_stem()?.to_str().map(SessionKey::from)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.folders
            .iter()
            .flat_map(|folder| entries(folder))
            .filter(|path| !path.ends_with(WRITERS_NOTE))
            .collect()
    }

    /// An engine that missed a request would alert the person to their own action.
    pub fn record(&self, key: &SessionKey, event: Event) -> io::Result<()> {
        self.record_at(key, event, crate::now())
    }

    pub fn record_at(&self, key: &SessionKey, event: Event, at: Time) -> io::Result<()> {
        let is_a_mark = matches!(event, Event::Person(PersonEvent::IgnoreChanged { .. }));
        // The leading break closes any line that a full disk left half written.
        let line = [
            b"\n",
            &line_of(&Observation {
                at,
                source: Source::Observer,
                event,
            })[..],
        ]
        .concat();
        if is_a_mark && let Some(path) = self.spare.as_ref().map(|spare| file_of(spare, key, MARKS))
        {
            let copied = OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)
                .and_then(|mut file| file.write_all(&line));
            copied
                .unwrap_or_else(|error| tracing::warn!("Cannot write {}: {error}", path.display()));
        }
        let usual = file_of(self.folder_of(key), key, REQUESTS);
        let [first, second] = match self.spare_of(key).filter(|spare| *spare != usual) {
            Some(spare) if self.is_apart || spare.exists() => [spare, usual],
            Some(spare) => [usual, spare],
            None => return append(&usual, &line),
        };
        append(&first, &line).or_else(|error| {
            tracing::warn!("Cannot write the journal at {}: {error}", first.display());
            append(&second, &line)
        })
    }

    /// What the person has asked of a session, in the order of reading.
    pub fn requests(&self, key: &SessionKey) -> io::Result<Vec<Observation>> {
        let mut lines = Vec::new();
        for path in self
            .in_each_folder(key, MARKS)
            .chain(self.in_each_folder(key, REQUESTS))
        {
            match fs::read(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                read => lines.extend(read?),
            }
        }
        let observations = lines
            .split(|byte| *byte == b'\n')
            .filter_map(record::decode);
        Ok(observations.collect())
    }

    /// Each level outdates the last, so only one is kept.
    pub fn replace_levels(&self, key: &SessionKey, events: Vec<Event>) -> io::Result<()> {
        let line = |event| {
            let age = if matches!(event, Event::Task(TaskEvent::Listed(_))) {
                LIST_TRAVELS
            } else {
                Duration::ZERO
            };
            line_of(&Observation {
                at: crate::now() - age,
                source: Source::Record,
                event,
            })
        };
        replace(
            &file_of(&self.own, key, LEVELS),
            &events.into_iter().flat_map(line).collect::<Vec<_>>(),
        )
    }

    /// Prices come often, and have a file of their own so that they never crowd a request out.
    pub fn record_costs(&self, key: &SessionKey, events: Vec<Event>) -> io::Result<()> {
        let mut lines = b"\n".to_vec();
        for event in events {
            lines.extend(line_of(&Observation {
                at: crate::now(),
                source: Source::Observer,
                event,
            }));
        }
        let folder = self
            .spare
            .as_ref()
            .filter(|_| self.is_apart)
            .unwrap_or(&self.own);
        append(&file_of(folder, key, COSTS), &lines)
    }

    pub fn note_seen(&self, key: &SessionKey) -> io::Result<()> {
        let folder = self
            .spare
            .as_ref()
            .filter(|_| self.is_apart)
            .unwrap_or(&self.own);
        let seen = Observation {
            at: crate::now(),
            source: Source::Observer,
            event: Event::Person(PersonEvent::Attended),
        };
        replace(&file_of(folder, key, SEEN), &line_of(&seen))
    }

    /// Each helper has a socket of its own, so one that is leaving cannot remove its successor's.
    pub fn socket_for_helper(&self, key: &SessionKey, helper: Process) -> PathBuf {
        helpers_socket(&self.own, key, helper)
    }

    /// Returns the file that says so.
    pub fn announce_helper(&self, key: &SessionKey, helper: Process) -> io::Result<PathBuf> {
        let path = file_of(&self.own, key, HELPER);
        // An earlier helper may have used another folder.
        for stale in self
            .in_each_folder(key, HELPER)
            .filter(|other| *other != path)
        {
            _ = fs::remove_file(stale);
        }
        let event = Event::Session(SessionEvent::HelperStarted(helper));
        replace(
            &path,
            &line_of(&Observation {
                at: crate::now(),
                source: Source::Observer,
                event,
            }),
        )?;
        Ok(path)
    }

    /// Where the helper of that agent listens, if it has announced one.
    pub fn find_helper(&self, key: &SessionKey) -> Option<PathBuf> {
        self.folders.iter().find_map(|folder| {
            let line = fs::read(file_of(folder, key, HELPER)).ok()?;
            let Event::Session(SessionEvent::HelperStarted(helper)) = record::decode(&line)?.event
            else {
                return None;
            };
            Some(helpers_socket(folder, key, helper))
        })
    }

    /// Removes the files of sessions whose process is gone, apart from those that `is_listed`
    /// keeps.
    pub fn sweep(&self, is_listed: impl Fn(&SessionKey) -> bool) {
        let is_alive = |key: &SessionKey| {
            let found = |pid| {
                SystemTable
                    .find(pid)
                    .map(|entry| entry.map(|entry| entry.id))
            };
            key.process()
                .is_some_and(|agent| found(agent.pid).map_or(true, |id| id == Some(agent)))
        };
        for path in self.files() {
            let age = path
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|written| written.elapsed().ok());
            let holds_marks = path.extension().is_some_and(|kind| kind == MARKS);
            let kept_for = if holds_marks {
                MARKS_OUTLIVE_SESSION
            } else {
                OUTLIVES_SESSION
            };
            if age.is_some_and(|age| age > kept_for)
                && !self
                    .key_of(&path)
                    .is_some_and(|key| is_listed(&key) || is_alive(&key))
            {
                // Another engine may have removed it first.
                _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::{Ending, Lifecycle, TaskEvent, TaskFacts, TaskKind};

    use super::*;

    #[test]
    fn a_hooks_list_says_nothing_of_the_moment_before_the_hook_ran() {
        let folder = tempfile::tempdir().unwrap();
        let key = SessionKey::from("1-1");
        let journal = Journal::open(&Places::inside(folder.path())).unwrap();
        let subagent = |id| TaskFacts::new(id, TaskKind::Subagent);
        journal
            .replace_levels(
                &key,
                vec![Event::Task(TaskEvent::Listed(vec![subagent("ended")]))],
            )
            .unwrap();
        let mut lifecycle = Lifecycle::default();
        let at = crate::now() - Duration::from_secs(1);
        let end = Event::Task(TaskEvent::Ended {
            task: "ended".into(),
            how: Ending::Stopped,
        });
        for event in [
            Event::Task(TaskEvent::Started(subagent("ended"))),
            end,
            Event::Task(TaskEvent::Started(subagent("new"))),
        ] {
            lifecycle.apply(
                &key,
                Observation {
                    at,
                    source: Source::Record,
                    event,
                },
                at,
            );
        }
        let level = fs::read(file_of(&journal.own, &key, LEVELS)).unwrap();
        lifecycle.apply(&key, record::decode(&level).unwrap(), at);
        assert_eq!(
            lifecycle
                .session(&key)
                .unwrap()
                .tasks()
                .map(|task| task.name())
                .collect::<Vec<_>>(),
            ["new"]
        );
    }
}
