//! Folds a saved transcript, rollout or stream on its own clock. It never notifies or signals.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use trueidle_agents::claude::TranscriptDecoder;
use trueidle_agents::claude::layout::{self, SubagentFile};
use trueidle_agents::codex::{self, History};
use trueidle_agents::{AnyStream, Clues, Format};
use trueidle_lifecycle::{Event, Identity, Lifecycle, Observation, SessionKey, Snapshot, Source, Time};
use trueidle_system::files::{entries, open_regular};
use trueidle_system::lines::{Line, Splitter};

use crate::Update;

/// A file that has shown no record of an agent's after this much is refused.
const RECOGNISED_WITHIN: u64 = 32 << 20;
/// Long enough for every timer that leads to an alert, and too short for a cron to expire.
const RUN_OUT: Duration = Duration::from_secs(120);

/// Returns the problems met on the way, as sentences.
pub fn replay(path: &Path, on_update: impl FnMut(Update)) -> anyhow::Result<Vec<String>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = File::open(path).with_context(cannot_read)?;
    // Kept in memory because the file may be a pipe.
    let mut head = Vec::new();
    (&mut file).take(RECOGNISED_WITHIN).read_to_end(&mut head).with_context(cannot_read)?;
    let clues = gather_clues(&head)?;
    let Some(format) = clues.format else {
        let cause = if head.trim_ascii().is_empty() {
            "it is empty"
        } else {
            "none of its lines is a record that TrueIdle knows"
        };
        bail!("{} is not a transcript, rollout or stream: {cause}", path.display());
    };
    let start = clues
        .time
        .unwrap_or_else(|| file.metadata().and_then(|file| file.modified()).map_or(crate::now(), Time::from));
    let id = clues
        .session
        .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().as_ref().into());
    let mut player = Player {
        lifecycle: Lifecycle::with_profiles(trueidle_agents::profiles()),
        key: "replay".into(),
        now: start,
        published: None,
        on_update,
    };
    let identity = Identity { agent: format.agent(), ..Identity::default() };
    let opening = [Event::Identified(identity), Event::ConversationNamed { id, cwd: clues.cwd }];
    player.play(opening.map(|event| Observation { at: start, source: Source::Record, event }).into());
    let skipped = match format {
        Format::Rollout => play_rollout(head.chain(file), path, &mut player),
        _ => play_lines(head.chain(file), path, format, &mut player),
    };
    let skipped = skipped.with_context(cannot_read)?;
    player.run_timers_until(player.now + RUN_OUT);
    Ok((skipped > 0).then(|| skipped_lines(skipped, path)).into_iter().collect())
}

/// Plays a rollout with those of its subagents that lie beside it. Returns how many lines were skipped.
fn play_rollout(
    input: impl Read,
    path: &Path,
    player: &mut Player<impl FnMut(Update)>,
) -> std::io::Result<u64> {
    let mut skipped = 0;
    let mut read = |input: &mut dyn Read| {
        let mut history = History::default();
        let read = each_line(input, |line| {
            skipped += u64::from(!matches!(line, Line::Whole(line) if history.push(line).is_ok()));
            ControlFlow::Continue(())
        });
        read.map(|()| history)
    };
    let (mut histories, mut lines) = (vec![read(&mut { input })?], Vec::new());
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut beside: Vec<_> = entries(&folder).collect();
    while let Some(history) = histories.pop() {
        for thread in history.subagents() {
            for path in
                beside.extract_if(.., |path| codex::layout::thread_of_rollout(path).as_ref() == Some(&thread))
            {
                histories.extend(open_regular(&path).and_then(|(mut file, _)| read(&mut file)));
            }
        }
        lines.extend(history.tell());
    }
    lines.sort_by_key(|line| line.iter().map(|observation| observation.at).max());
    lines.into_iter().for_each(|line| player.play(line));
    Ok(skipped)
}

/// Returns how many lines were skipped.
fn play_lines(
    input: impl Read,
    path: &Path,
    format: Format,
    player: &mut Player<impl FnMut(Update)>,
) -> std::io::Result<u64> {
    let mut subagents =
        if format == Format::Transcript { subagent_observations(path) } else { VecDeque::new() };
    let (mut stream, mut transcript) = (AnyStream::starting_at(player.now), TranscriptDecoder::default());
    let (mut skipped, mut hindsight) = (0, Hindsight::default());
    let mut play_line = |observations: Vec<Observation>| {
        while let Some(earlier) =
            subagents.pop_front_if(|row| observations.iter().any(|next| row.at < next.at))
        {
            player.play(vec![earlier]);
        }
        player.play(observations);
    };
    each_line(input, |line| {
        let decoded = match (line, format) {
            (Line::Whole(line), Format::Transcript) => transcript.decode(line).ok(),
            (Line::Whole(line), _) => stream.decode(line, None).ok(),
            (Line::TooLong, _) => None,
        };
        skipped += u64::from(decoded.is_none());
        let observations = decoded.unwrap_or_default();
        hindsight.pass(observations).into_iter().for_each(&mut play_line);
        ControlFlow::Continue(())
    })?;
    hindsight.held.into_iter().for_each(play_line);
    subagents.into_iter().for_each(|observation| player.play(vec![observation]));
    Ok(skipped)
}

pub(crate) fn skipped_lines(count: u64, path: &Path) -> String {
    let lines = if count == 1 { "line" } else { "lines" };
    format!("Skipped {count} malformed or over-long {lines} in {}.", path.display())
}

fn each_line(input: impl Read, mut on_line: impl FnMut(Line) -> ControlFlow<()>) -> std::io::Result<()> {
    let (mut input, mut splitter) = (BufReader::with_capacity(64 << 10, input), Splitter::default());
    let mut flow = ControlFlow::Continue(());
    while flow.is_continue() {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            splitter.finish(|line| _ = on_line(line));
            break;
        }
        splitter.push(bytes, |line| flow = on_line(line));
        let count = bytes.len();
        input.consume(count);
    }
    Ok(())
}

fn gather_clues(head: &[u8]) -> std::io::Result<Clues> {
    let mut all = Clues::default();
    each_line(head, |line| {
        let Line::Whole(line) = line else { return ControlFlow::Continue(()) };
        let new = trueidle_agents::clues(line);
        all.format = all.format.or(new.format);
        all.session = all.session.take().or(new.session);
        all.cwd = all.cwd.take().or(new.cwd);
        all.time = all.time.or(new.time);
        let is_complete = all.format.is_some() && all.cwd.is_some() && all.time.is_some();
        if is_complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(all)
}

/// A subagent's shells and restarts are recorded only in its own transcript.
fn subagent_observations(transcript: &Path) -> VecDeque<Observation> {
    let mut observations = Vec::new();
    for path in entries(&layout::subagents_folder(transcript)) {
        let Some(SubagentFile::Transcript(task)) = layout::subagent_file(&path) else { continue };
        let mut decoder = TranscriptDecoder::for_subagent(task);
        _ = trueidle_system::Tail::default().read(&path, |line| {
            if let Line::Whole(line) = line {
                observations.extend(decoder.decode(line).unwrap_or_default());
            }
        });
    }
    observations.sort_by_key(|observation| observation.at);
    observations.into()
}

/// A saved transcript has no registry to say that a turn goes on after a closing reply, as it does
/// under a slow Stop hook. The lines that follow say so instead.
#[derive(Default)]
struct Hindsight {
    /// The line with a closing reply, and those after it.
    held: Vec<Vec<Observation>>,
}

impl Hindsight {
    /// Returns the lines that can be played now.
    fn pass(&mut self, line: Vec<Observation>) -> Vec<Vec<Observation>> {
        let has = |pick: fn(&Event) -> bool| line.iter().any(|observation| pick(&observation.event));
        let turn_was_over = has(|event| matches!(event, Event::TurnStarted(_) | Event::WakeTaken));
        let turn_went_on =
            !turn_was_over && has(|event| matches!(event, Event::ModelSpoke { .. } | Event::TurnEnded(_)));
        let closes = has(|event| matches!(event, Event::ModelSpoke { closing: true, .. }));
        let mut ready =
            if turn_was_over || turn_went_on { std::mem::take(&mut self.held) } else { Vec::new() };
        if let Some(Event::ModelSpoke { closing, .. }) =
            ready.iter_mut().flatten().map(|first| &mut first.event).next()
        {
            *closing = turn_was_over;
        }
        if !line.is_empty() {
            if closes || !self.held.is_empty() { &mut self.held } else { &mut ready }.push(line);
        }
        ready
    }
}

struct Player<OnUpdate> {
    lifecycle: Lifecycle,
    key: SessionKey,
    now: Time,
    published: Option<Snapshot>,
    on_update: OnUpdate,
}

impl<OnUpdate: FnMut(Update)> Player<OnUpdate> {
    /// Applies one line's observations together.
    fn play(&mut self, observations: Vec<Observation>) {
        let Some(at) = observations.iter().map(|observation| observation.at).max() else { return };
        self.run_timers_until(at);
        self.now = self.now.max(at);
        for observation in observations {
            self.lifecycle.apply(&self.key, observation, self.now);
        }
        self.publish();
    }

    fn run_timers_until(&mut self, limit: Time) {
        while let Some(deadline) = self.lifecycle.next_deadline().filter(|deadline| *deadline <= limit) {
            self.now = self.now.max(deadline);
            self.publish();
        }
    }

    fn publish(&mut self) {
        let alerts = self.lifecycle.advance(self.now);
        let snapshot = self.lifecycle.snapshot(self.now, Vec::new());
        if self.published.as_ref().is_none_or(|published| published.differs_from(&snapshot)) {
            self.published = Some(snapshot.clone());
            (self.on_update)(Update::Snapshot(snapshot));
        }
        alerts.into_iter().map(Update::Alert).for_each(&mut self.on_update);
    }
}
