//! One OpenCode session in one process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Agent, Event, Identity, Process, Reach, SessionKey, Time};
use trueidle_system::ProcessTable;

use crate::files::first_line;
use crate::notes;
use crate::opencode::notes::{Decoder, Mode, Opening};
use crate::processes::{Recorded, is_of_this_boot, process_of};
use crate::reader::{Problem, Reader, Sink};
use crate::tagged::is_an_id;

/// The ending of the empty file that the plugin puts beside notes which it cannot write.
pub(super) const BEHIND: &str = "behind";
const LONGEST_OPENING: usize = 16 << 10;
/// The two clocks that date a process's start do not quite agree.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(super) struct Follower {
    pub path: PathBuf,
    pub process: Process,
    pub opening: Opening,
    pub decoder: Decoder,
    pub has_ended: bool,
    /// The plugin has notes that it could not write yet.
    is_behind: bool,
    reader: Reader,
}

pub(super) fn opening_of(path: &Path) -> Option<Opening> {
    path.extension().filter(|it| *it == "jsonl")?;
    let line = first_line(path, LONGEST_OPENING)?;
    Opening::of(&line).filter(|opening| is_an_id(opening.session.as_str()))
}

impl Follower {
    /// `None` unless the process that writes the file is proved to be running.
    pub fn of(path: &Path, table: &dyn ProcessTable) -> Option<(SessionKey, Self)> {
        table.find(notes::pid_of(path)?).ok()??;
        let opening = opening_of(path)?;
        let writer = Recorded {
            pid: opening.pid,
            ticks: opening.ticks,
            boot: opening.boot.as_deref(),
            namespace: opening.namespace,
            started: Time::default()..=opening.born + CLOCK_SLACK,
            program: Some("opencode"),
        };
        let agent = writer.find(table).ok()??;
        let process = is_of_this_boot(&agent, opening.since).then(|| process_of(agent.id))?;
        // The person may leave a session and come back to it.
        let key =
            format!("{}-{}-{:x}", SessionKey::from(process), opening.session, opening.since.as_millis());
        let (decoder, reader) = Default::default();
        Some((
            key.into(),
            Self { path: path.into(), process, opening, decoder, has_ended: false, is_behind: false, reader },
        ))
    }

    pub fn identify(&self, sink: &mut Sink) {
        let Opening { since, mode, session, cwd, socket, .. } = self.opening.clone();
        let identity = Identity {
            agent: Agent::OpenCode,
            pid: Some(self.process.pid),
            started_at: since,
            reach: Reach::Local(self.process),
            headless: mode == Mode::Headless,
            shared: mode == Mode::Server,
            cannot_be_asked: mode == Mode::Server && socket.is_none(),
            takes_requests: socket.is_some(),
            ..Identity::default()
        };
        sink.record(Event::Identified(identity), since);
        sink.record(Event::ConversationNamed { id: session, cwd }, since);
    }

    /// Returns whether a command may have left something behind.
    pub fn read(&mut self, sink: &mut Sink) -> bool {
        if self.has_ended {
            return false;
        }
        self.is_behind = self.path.with_added_extension(BEHIND).exists();
        let mut work_ended = false;
        self.reader.read(&self.path, sink, |line, sink| {
            let Ok(observations) = self.decoder.decode(line) else { return false };
            for observation in observations {
                work_ended |= matches!(observation.event, Event::TurnEnded(_) | Event::TaskEnded { .. });
                sink.apply(observation);
            }
            true
        });
        // With the plugin uninstalled, nothing more will be heard of it.
        self.decoder.was_left |= matches!(self.path.try_exists(), Ok(false));
        if self.decoder.was_left {
            self.end(sink);
            sink.observe(Event::Exited);
        }
        work_ended
    }

    pub fn end(&mut self, sink: &mut Sink) {
        if !std::mem::replace(&mut self.has_ended, true)
            && (self.decoder.is_disposed || self.decoder.was_left)
        {
            sink.observe(Event::ExitBegan);
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        let behind = self.is_behind.then(|| Problem::WithRemedy {
            found: format!(
                "OpenCode's plugin cannot write {}, so that session is out of date. It keeps trying.",
                self.path.display()
            ),
            remedy: "Make room there.",
        });
        behind.or_else(|| self.reader.problem(&self.path))
    }
}
