//! At the start, long transcripts are skimmed and decoded on several threads, all but their ends.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use trueidle_lifecycle::{ModelCall, Observation};
use trueidle_system::Tail;
use trueidle_system::lines::Line;

use crate::claude::records::model_calls::Tally;
use crate::claude::records::skim::{SetAside, SkimResult, Skimmer, is_plainly_irrelevant, rows};
use crate::claude::records::transcript::TranscriptDecoder;
use crate::claude::sessions::other_writers::hints::OtherWriterHints;
use crate::claude::sessions::other_writers::traces::DEPARTURE;

/// Only the end of a transcript's past bears on the turn that is running now.
pub const READ_IN_FULL: u64 = 32 << 10;
/// A shorter transcript is read sooner than a thread is started.
const SHORTEST: u64 = 256 << 10;
const MOST_THREADS: usize = 4;
/// With the next, it bounds the memory. The rest of a transcript with more to decode is read in
/// turn.
const MOST_KEPT: usize = 4 << 20;
const MOST_WAITING: usize = 12;
const STEP: u64 = 8 << 20;

/// What the start of a transcript says, if it has had one writer.
#[derive(Default)]
pub struct Prescan {
    pub path: PathBuf,
    pub observations: Vec<Observation>,
    pub hints: OtherWriterHints,
    /// The tail and the decoder go on where the prescan ends.
    pub tail: Tail,
    pub decoder: TranscriptDecoder,
    /// How many bytes of whole lines it stands for.
    pub length: u64,
    pub skipped_lines: u64,
}

/// The rows that skimming has not passed over. They are decoded only at the end, when it is known
/// how much of their talk a later turn has outdated.
#[derive(Default)]
struct Kept {
    skimmer: Skimmer,
    bytes: Vec<u8>,
    /// Where each piece ends, and what it is.
    pieces: Vec<(usize, Piece)>,
    /// Each with the number of pieces that come before it.
    tallies: VecDeque<(usize, Tally)>,
    tallied_calls: usize,
    /// The talk among this many pieces is outdated.
    outdated: usize,
    length: u64,
    skipped_lines: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Talk,
    Call,
    Row,
}

impl Kept {
    fn take_in(&mut self, line: Line) {
        let Line::Whole(line) = line else {
            return self.skipped_lines += 1;
        };
        self.length += line.len() as u64 + 1;
        if is_plainly_irrelevant(line) && !line.starts_with(DEPARTURE) {
            return;
        }
        match self.skimmer.look_at(line) {
            SkimResult::Passed => {}
            SkimResult::Outdates => self.outdated = self.pieces.len(),
            SkimResult::Needed(SetAside {
                tallies,
                talk,
                call,
            }) => {
                for tally in tallies {
                    self.tallied_calls += tally.calls.len();
                    self.tallies.push_back((self.pieces.len(), tally));
                }
                for (bytes, piece) in [
                    (&talk[..], Piece::Talk),
                    (&call, Piece::Call),
                    (line, Piece::Row),
                ] {
                    self.bytes.extend_from_slice(bytes);
                    self.pieces.push((self.bytes.len(), piece));
                }
            }
        }
    }

    fn size(&self) -> usize {
        self.bytes.len() + self.tallied_calls * size_of::<ModelCall>()
    }

    fn decode(mut self, path: PathBuf, tail: Tail) -> Prescan {
        let Self {
            length,
            skipped_lines,
            ..
        } = self;
        let mut start = Prescan {
            path,
            tail,
            length,
            skipped_lines,
            ..Prescan::default()
        };
        let mut from = 0;
        for (place, (end, piece)) in self.pieces.into_iter().enumerate() {
            while let Some((_, tally)) = self.tallies.pop_front_if(|(before, _)| *before <= place) {
                start.observations.extend(start.decoder.take_tally(tally));
            }
            let bytes = &self.bytes[std::mem::replace(&mut from, end)..end];
            if piece == Piece::Talk && place < self.outdated {
                start.hints.follows_a_departure &= bytes.is_empty();
                continue;
            }
            for row in rows(bytes) {
                start.hints.take_in(row);
                match start.decoder.decode(row) {
                    Ok(observations) => start.observations.extend(observations),
                    Err(_) => start.skipped_lines += u64::from(piece == Piece::Row),
                }
            }
        }
        let SetAside {
            tallies,
            talk,
            call,
        } = self.skimmer.finish();
        for tally in tallies {
            start.observations.extend(start.decoder.take_tally(tally));
        }
        for row in rows(&talk).chain(rows(&call)) {
            start.hints.take_in(row);
            start
                .observations
                .extend(start.decoder.skim(row).unwrap_or_default());
        }
        start
    }
}

fn prescan(path: PathBuf, mut to_read: u64) -> Option<Prescan> {
    let mut tail = Tail::default();
    let mut kept = Kept::default();
    while to_read > 0 && kept.size() < MOST_KEPT {
        if tail.must_start_over(&path) {
            return None;
        }
        // The read that takes its place reports a failure.
        tail.read(&path, to_read.min(STEP), |line| kept.take_in(line))
            .ok()?;
        to_read = to_read.saturating_sub(STEP);
    }
    Some(kept.decode(path, tail))
}

/// Gives one prescan for each path, in their order, or `None` where the transcript is best read as
/// it is.
pub fn of_all(paths: Vec<Option<PathBuf>>) -> impl Iterator<Item = Option<Prescan>> {
    let with_length = |path: PathBuf| {
        let length = path.metadata().ok()?.len();
        (length >= SHORTEST).then(|| (path, length - READ_IN_FULL))
    };
    let jobs: Vec<_> = paths
        .into_iter()
        .map(|path| path.and_then(with_length))
        .collect();
    let cores = || {
        std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_THREADS)
    };
    let count = jobs.iter().flatten().count();
    let (orders, queue) = mpsc::channel();
    let queue = Arc::new(Mutex::new(queue));
    let workers = if count > 1 { count.min(cores()) } else { count };
    for _ in 0..workers {
        work_on(queue.clone());
    }
    let mut ordered = jobs.into_iter().map(move |job| {
        let (path, length) = job?;
        let (reply, result) = mpsc::channel();
        orders.send((path, length, reply)).ok().map(|()| result)
    });
    let mut waiting: VecDeque<_> = ordered.by_ref().take(MOST_WAITING).collect();
    std::iter::from_fn(move || {
        waiting.extend(ordered.next());
        Some(waiting.pop_front()?.and_then(|result| result.recv().ok()?))
    })
}

type PrescanJob = (PathBuf, u64, Sender<Option<Prescan>>);

/// If no thread can start, the queue goes, and the results are simply missing.
fn work_on(queue: Arc<Mutex<Receiver<PrescanJob>>>) {
    let next = move || queue.lock().ok()?.recv().ok();
    let work = move || {
        for (path, length, reply) in std::iter::from_fn(next) {
            _ = reply.send(prescan(path, length));
        }
    };
    _ = std::thread::Builder::new().spawn(work);
}
