//! A rollout or a stream that we are handed.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Observation, Time};
use trueidle_system::files::{entries, open_regular};
use trueidle_system::{Entry, ProcessTable};

use crate::BadLine;
use crate::codex::records::history::History;
use crate::codex::records::stream::ExecDecoder;
use crate::codex::records::{rows, stream};
use crate::codex::sessions::discovery::read_meta;
use crate::codex::sessions::locks::threads_held_by;
use crate::codex::{AGENT, layout};
use crate::files::modified;
use crate::formats::{Clues, Decoder, Format, Formats, Saved, Stream, StreamSource, decode_all};
use crate::problem::Problem;

pub const FORMATS: Formats = Formats {
    clues,
    replay,
    headless_runs: Some(headless_runs),
    stream_decoder: Some(|start| {
        Box::new(Dated {
            decoder: ExecDecoder::default(),
            start,
        })
    }),
    stream_source: Some(stream_source),
    outlives_its_process: None,
};

fn clues(line: &[u8]) -> Clues {
    if let Some(meta) = rows::meta(line) {
        return Clues {
            format: Some(Format::RecordOf(AGENT)),
            session: Some(meta.id),
            cwd: meta.cwd,
            time: Some(meta.at),
        };
    }
    match stream::opening(line) {
        Some(id) => Clues {
            format: Some(Format::StreamOf(AGENT)),
            session: Some(id),
            ..Clues::default()
        },
        None => Clues::default(),
    }
}

fn replay(file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
    if !file.format.is_stream() {
        return replay_rollouts(file, play);
    }
    let mut decoder = Dated {
        decoder: ExecDecoder::default(),
        start: file.start,
    };
    file.play_lines(|line| decoder.output(line, None), play)
}

fn headless_runs(root: &Path, since: Time) -> Vec<PathBuf> {
    let is_recent = |path: &PathBuf| modified(path).is_some_and(|at| at > since);
    let is_a_run =
        |path: &PathBuf| read_meta(path).is_some_and(|meta| meta.headless && !meta.is_subagent);
    layout::all_rollouts(root)
        .filter(is_recent)
        .filter(is_a_run)
        .collect()
}

fn stream_source(
    stream: Stream,
    roots: &BTreeSet<PathBuf>,
    table: &dyn ProcessTable,
) -> Option<StreamSource> {
    let Stream::OfSession(thread) = stream else {
        return None;
    };
    let locks: Vec<_> = roots
        .iter()
        .map(|root| layout::lock_of(root, thread))
        .collect();
    let holds_one = |holder: &Entry| {
        let open = table
            .details(holder.id, &[])
            .ok()
            .flatten()
            .unwrap_or_default()
            .writes;
        threads_held_by(table, holder.id, &open, &locks).is_ok_and(|held| held.contains(thread))
    };
    let holder = table
        .lock_holders(&locks)
        .ok()?
        .into_iter()
        .find(holds_one)?;
    Some(StreamSource {
        process: holder.id,
        files_say_more: true,
    })
}

/// The stream has no times of its own.
#[derive(Debug)]
struct Dated {
    decoder: ExecDecoder,
    start: Time,
}

impl Decoder for Dated {
    fn output(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine> {
        self.decoder.decode(line, now.unwrap_or(self.start))
    }
}

/// Plays a rollout with those of its subagents that lie beside it.
fn replay_rollouts(
    file: Saved,
    play: &mut dyn FnMut(Vec<Observation>),
) -> io::Result<Vec<Problem>> {
    let mut histories = Vec::new();
    let read = |input: &mut dyn Read, histories: &mut Vec<History>| {
        let mut history = History::default();
        decode_all(input, |line| history.push(line).is_ok()).inspect(|_| histories.push(history))
    };
    let mut problems = Vec::from_iter(Problem::skipped_lines(
        file.path,
        read(file.input, &mut histories)?,
    ));
    let mut beside: Vec<_> = entries(&std::path::absolute(file.path)?.with_file_name("")).collect();
    let mut lines = Vec::new();
    while let Some(history) = histories.pop() {
        for thread in history.subagents() {
            for path in beside.extract_if(.., |rollout| {
                layout::thread_of_rollout(rollout).as_ref() == Some(&thread)
            }) {
                let skipped =
                    open_regular(&path).and_then(|(mut file, _)| read(&mut file, &mut histories));
                problems.extend(Problem::after(&path, skipped));
            }
        }
        lines.extend(history.tell());
    }
    lines.sort_by_key(|line| line.iter().map(|observation| observation.at).max());
    for line in lines {
        play(line);
    }
    Ok(problems)
}
