//! Decodes a live stream, keeps its state, and journals its lifecycle facts. Nothing here can fail
//! or hold up the stream: if the journal is lost, observers fall back on the agent's transcript.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use trueidle_agents::formats::{Stream, StreamSource};
use trueidle_agents::{AnyStream, BadLine};
use trueidle_lifecycle::{
    CallEvent, Event, Identity, Lifecycle, Observation, PersonEvent, Process, Reach, Session,
    SessionEvent, SessionId, SessionKey, Source, TaskId, Time, TurnEvent, UsageEvent, restate,
};
use trueidle_system::lines::{Frames, Line};
use trueidle_system::{ProcessTable, SystemTable, Tail};
use trueidle_view::{Alert, News};

use super::Input;
use super::control::{self, WrapperRequest};
use crate::places::every_agent;
use crate::store::journal::{Journal, StreamWriter, record};
use crate::threads::lock;
use crate::{Places, SettingsFile};

/// How much of a stream is read at once.
pub(super) const CHUNK: usize = 64 << 10;

/// Whose stream it is.
pub enum Subject {
    /// A child of ours, with its input if we hold that.
    Child { pid: u32, input: Option<Input> },
    /// Anyone's. It counts as local only if a live agent here holds its session id.
    Unknown,
}

/// What a recorder knows of the machine. A recording stands in for it in tests.
pub struct Surroundings {
    pub table: Box<dyn ProcessTable + Send>,
    pub clock: Box<dyn Fn() -> Time + Send>,
    pub own_pid: u32,
}

#[derive(Clone)]
pub struct Recorder(Arc<Mutex<State>>);

struct State {
    around: Surroundings,
    places: Option<Places>,
    subject: Subject,
    decoder: AnyStream,
    lifecycle: Lifecycle,
    agent: Option<Process>,
    /// Where it is journaled, once we know whose stream it is.
    published: Option<Published>,
    is_bound: bool,
    was_intervened_in: bool,
    has_passed_its_budget: bool,
    /// Logged at the end, since a write could hold up the stream.
    skipped_frames: u64,
}

struct Published {
    key: SessionKey,
    journal: Journal,
    writer: StreamWriter,
    /// What has been asked of this session through TrueIdle.
    requests: Tail,
}

fn own_key() -> SessionKey {
    "stream".into()
}

impl Surroundings {
    pub fn real() -> Self {
        Self {
            table: Box::new(SystemTable),
            clock: Box::new(crate::now),
            own_pid: std::process::id(),
        }
    }
}

impl Recorder {
    pub fn new(around: Surroundings, places: Option<Places>, subject: Subject) -> Self {
        Self(Arc::new(Mutex::new(State {
            around,
            places,
            subject,
            decoder: AnyStream::default(),
            lifecycle: Lifecycle::default(),
            agent: None,
            published: None,
            is_bound: false,
            was_intervened_in: false,
            has_passed_its_budget: false,
            skipped_frames: 0,
        })))
    }

    /// Returns a function that takes the agent's output, or the host's input, in pieces of any
    /// size.
    pub fn tap(&self, hear: fn(&Self, &[u8])) -> impl FnMut(&[u8]) + use<> {
        let recorder = self.clone();
        let mut frames = Frames::default();
        move |bytes| {
            frames.push(bytes, |frame| {
                let heard = AssertUnwindSafe(|| hear(&recorder, frame.json()));
                if !frame.json().is_empty() && catch_unwind(heard).is_err() {
                    recorder.skip_frame();
                }
            })
        }
    }

    pub(super) fn skip_frame(&self) {
        lock(&self.0).skipped_frames += 1;
    }

    pub fn hear_agent(&self, line: &[u8]) {
        let mut state = lock(&self.0);
        let now = state.now();
        let observations = state.decode(|decoder| decoder.decode(line, Some(now)));
        state.record(observations);
        state.publish(self);
    }

    pub fn hear_host(&self, line: &[u8]) {
        let mut state = lock(&self.0);
        let now = state.now();
        let observations = state.decode(|decoder| decoder.decode_input(line, now));
        state.record(observations);
    }

    /// A line that was written before we looked keeps its own time, and is not published by itself.
    pub(super) fn hear_past(&self, line: &[u8]) {
        let mut state = lock(&self.0);
        let now = state.now();
        for mut observation in state.decode(|decoder| decoder.decode(line, None)) {
            observation.at = if observation.at == Time::default() {
                now
            } else {
                observation.at.min(now)
            };
            state.record(vec![observation]);
        }
    }

    pub(super) fn caught_up(&self) {
        self.record(Event::Session(SessionEvent::CaughtUp));
        lock(&self.0).publish(self);
    }

    pub fn record(&self, event: Event) {
        let mut state = lock(&self.0);
        let at = state.now();
        state.record(vec![Observation {
            at,
            source: Source::Stream,
            event,
        }]);
    }

    fn obey_requests_at(&self, socket: &Path, input: Input) -> io::Result<()> {
        let noting = self.clone();
        let looking = self.clone();
        control::serve(
            socket,
            input,
            move |request| noting.note_request(request),
            move |task| looking.is_running(task),
        )
    }

    fn is_running(&self, task: &TaskId) -> bool {
        let is_running = |session: &Session| {
            session
                .tasks()
                .any(|live| live.facts.id == *task && !live.has_end_notice())
        };
        self.inspect(is_running) == Some(true)
    }

    fn note_request(&self, request: &WrapperRequest) {
        lock(&self.0).was_intervened_in = true;
        self.record(match request {
            WrapperRequest::Stop(task) => Event::Person(PersonEvent::StopRequested(task.clone())),
            WrapperRequest::Reset => Event::Person(PersonEvent::ResetRequested),
        });
    }

    /// The person has used Stop or Reset on this session.
    pub fn was_intervened_in(&self) -> bool {
        lock(&self.0).was_intervened_in
    }

    pub fn has_passed_its_budget(&self) -> bool {
        lock(&self.0).has_passed_its_budget
    }

    /// Takes in what the person has asked for through the journal, and runs the timers.
    pub fn advance(&self) -> Vec<Alert> {
        let State {
            around,
            published,
            lifecycle,
            was_intervened_in,
            has_passed_its_budget,
            ..
        } = &mut *lock(&self.0);
        let now = (around.clock)();
        if let Some(Published {
            key,
            journal,
            requests,
            ..
        }) = published
        {
            // The file appears with the first request. Every engine reports what is wrong with it.
            _ = requests.read(&journal.path_of(key), u64::MAX, |line| {
                let Line::Whole(line) = line else { return };
                let Some(observation) = record::decode(line) else {
                    return;
                };
                match observation.event {
                    Event::Person(
                        PersonEvent::StopRequested(_)
                        | PersonEvent::InterruptRequested
                        | PersonEvent::ResetRequested,
                    ) => *was_intervened_in = true,
                    Event::Person(PersonEvent::BudgetPassed { .. }) => {
                        *has_passed_its_budget = true
                    }
                    Event::Person(PersonEvent::StopFinished { error: Some(_), .. })
                    | Event::Person(PersonEvent::InterruptFailed)
                    | Event::Person(PersonEvent::ResetFailed) => {
                        *was_intervened_in = false;
                    }
                    _ => {}
                }
                lifecycle.apply(&own_key(), observation, now);
            });
        }
        News::of(lifecycle.advance(now), lifecycle).alerts
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Session) -> T) -> Option<T> {
        lock(&self.0).lifecycle.session(&own_key()).map(look)
    }

    /// The agent's process, if it is proved to be one of this machine's.
    pub fn agent(&self) -> Option<Process> {
        lock(&self.0).agent
    }

    /// Waits until all that was heard is in the journal, and returns the file that holds it.
    pub fn flush(&self) -> Option<std::path::PathBuf> {
        let mut state = lock(&self.0);
        let Published {
            key,
            journal,
            writer,
            ..
        } = state.published.as_mut()?;
        writer.flush();
        Some(journal.stream_of(key))
    }

    /// Waits briefly for the journal to be written, and removes the control socket.
    pub fn finish(&self) {
        let (published, skipped) = {
            let mut state = lock(&self.0);
            (
                state.published.take(),
                std::mem::take(&mut state.skipped_frames),
            )
        };
        if skipped > 0 {
            tracing::warn!("Skipped {skipped} of a stream's frames, as malformed or over-long");
        }
        if let Some(Published {
            key,
            journal,
            writer,
            ..
        }) = published
        {
            // Only a stream whose input we hold has one.
            _ = std::fs::remove_file(journal.socket_of(&key));
            writer.finish();
        }
    }
}

impl State {
    fn now(&self) -> Time {
        (self.around.clock)()
    }

    fn decode(
        &mut self,
        frame: impl FnOnce(&mut AnyStream) -> Result<Vec<Observation>, BadLine>,
    ) -> Vec<Observation> {
        frame(&mut self.decoder)
            .inspect_err(|_| self.skipped_frames += 1)
            .unwrap_or_default()
    }

    fn record(&mut self, observations: Vec<Observation>) {
        let now = self.now();
        // A transcript holds the words of a local agent. For any other, the journal is the only way
        // to a reply.
        let keeps_replies = self.agent.is_none();
        for observation in observations {
            let begins_turn = matches!(observation.event, Event::Turn(TurnEvent::Started(_)));
            self.lifecycle.apply(&own_key(), observation.clone(), now);
            let Some(Published { writer, .. }) = &mut self.published else {
                continue;
            };
            writer.append(without_conversation(observation, keeps_replies));
            if let Some(session) = self
                .lifecycle
                .session(&own_key())
                .filter(|_| writer.is_due_to_restart(begins_turn))
            {
                writer.restart(restate(session, now));
            }
        }
    }

    fn source_of(&self, stream: Stream, places: &Places) -> Option<StreamSource> {
        let spec = trueidle_agents::spec_of(self.decoder.agent())?;
        let find_source = spec.formats.as_ref()?.stream_source?;
        let mut places = places.clone();
        places
            .extra_roots
            .extend(SettingsFile::of(&places).load().0.root_folders());
        let roots = places.roots_of(spec, &every_agent());
        find_source(stream, &roots, &*self.around.table)
    }

    /// Begins to journal the stream, once it is known whose it is.
    fn publish(&mut self, recorder: &Recorder) {
        if self.is_bound {
            return;
        }
        let session = self
            .lifecycle
            .session(&own_key())
            .map(|session| session.id().clone())
            .unwrap_or_default();
        if matches!(self.subject, Subject::Unknown) && session == SessionId::default() {
            return;
        }
        self.is_bound = true;
        let table = &*self.around.table;
        let now = self.now();
        let process = |pid| table.find(pid).ok().flatten().map(|entry| entry.id);
        let (Some(places), Some(own)) = (self.places.clone(), process(self.around.own_pid)) else {
            return;
        };
        let (stream, child, input) = match &self.subject {
            Subject::Child { pid, input } => (Stream::OfChild(*pid), process(*pid), input.clone()),
            Subject::Unknown => (Stream::OfSession(&session), None, None),
        };
        let source = self.source_of(stream, &places);
        self.agent = source.map(|source| source.process).or(child);
        if source.is_some_and(|source| source.files_say_more) {
            return;
        }
        let key = SessionKey::from(self.agent.unwrap_or(own));
        let journal = Journal::open_to_write(&places)
            .inspect_err(|error| tracing::warn!("Cannot journal a stream: {error}"))
            .ok();
        let socket = journal.as_ref().map(|journal| journal.socket_of(&key));
        let controllable = input.zip(socket).is_some_and(|(input, path)| {
            let served = recorder.obey_requests_at(&path, input);
            served
                .inspect_err(|error| tracing::warn!("Cannot listen at {}: {error}", path.display()))
                .is_ok()
        });
        let identity = Identity {
            agent: self.decoder.agent(),
            pid: self.agent.map(|agent| agent.pid),
            started_at: now,
            reach: self.agent.map_or(Reach::Detached, Reach::Local),
            headless: true,
            ..Identity::default()
        };
        let opening = [
            Event::Session(SessionEvent::Identified(identity)),
            Event::Session(SessionEvent::StreamOpened {
                writer: own,
                controllable,
            }),
        ];
        self.record(
            opening
                .map(|event| Observation {
                    at: now,
                    source: Source::Stream,
                    event,
                })
                .into(),
        );
        let (Some(journal), Some(session)) = (journal, self.lifecycle.session(&own_key())) else {
            return;
        };
        let writer = StreamWriter::open(&journal, &key, restate(session, now));
        self.published = Some(Published {
            key,
            journal,
            writer,
            requests: Tail::default(),
        });
    }
}

fn without_conversation(mut observation: Observation, keeps_replies: bool) -> Option<Observation> {
    match &mut observation.event {
        Event::Call(CallEvent::Opened { asks: false, .. }) => return None,
        Event::Call(CallEvent::Opened { summary, .. }) => summary.clear(),
        Event::Turn(TurnEvent::ModelSpoke { text, .. }) if !keeps_replies => *text = None,
        // The transcript tells of each call, and of who pays for it.
        Event::Usage(UsageEvent::Spent(_)) if !keeps_replies => return None,
        _ => {}
    }
    Some(observation)
}
