//! At the start, long transcripts are skimmed on several threads. Each comes back as the few rows that skimming
//! cannot pass over, and those are then read in turn like any others.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use trueidle_system::Tail;
use trueidle_system::lines::Line;

use super::sharing::DEPARTURE;
use super::transcript::READ_IN_FULL;
use crate::claude::skim::{Skimmer, is_plainly_irrelevant};

/// A shorter one is read sooner than a thread is started.
const SHORTEST: u64 = 256 << 10;
const MOST_THREADS: usize = 4;
/// With the next, it bounds the memory. The rest of a transcript that keeps more is read in turn.
const MOST_KEPT: usize = 2 << 20;
const MOST_WAITING: usize = 3;
const STEP: u64 = 2 << 20;

/// The start of a transcript, without what is ordinary in it.
pub(super) struct Abridgement {
    pub path: PathBuf,
    /// It goes on where this ends.
    pub tail: Tail,
    /// How many bytes of whole lines this stands for.
    pub length: u64,
    pub skipped_lines: u64,
    kept: Vec<u8>,
}

impl Abridgement {
    fn of(path: PathBuf, mut to_read: u64) -> Option<Self> {
        let (mut tail, mut skimmer, mut kept) = (Tail::default(), Skimmer::default(), Vec::new());
        let (mut length, mut skipped_lines) = (0, 0);
        while to_read > 0 && kept.len() < MOST_KEPT {
            if tail.must_start_over(&path) {
                return None;
            }
            let read = tail.read_some(&path, to_read.min(STEP), |line| {
                let Line::Whole(line) = line else { return skipped_lines += 1 };
                length += line.len() as u64 + 1;
                let is_wanted = line.starts_with(DEPARTURE) || !is_plainly_irrelevant(line);
                if let Some(set_aside) = is_wanted.then(|| skimmer.look_at(line)).flatten() {
                    [&set_aside, &b"\n"[..], line, b"\n"]
                        .into_iter()
                        .for_each(|it| kept.extend_from_slice(it));
                }
            });
            // The read that takes its place reports the failure.
            read.ok()?;
            to_read = to_read.saturating_sub(STEP);
        }
        kept.extend(skimmer.finish());
        Some(Self { path, tail, length, skipped_lines, kept })
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.kept).chain([self.kept.len()]);
        ends.map(move |end| &self.kept[std::mem::replace(&mut start, end + 1)..end])
            .filter(|it| !it.is_empty())
    }
}

/// One for each path, in their order. It is `None` where the transcript is best read as it is.
pub(super) fn of_all(paths: Vec<Option<PathBuf>>) -> impl Iterator<Item = Option<Abridgement>> {
    let with_length = |path: PathBuf| {
        let length = path.metadata().ok()?.len();
        (length >= SHORTEST).then(|| (path, length - READ_IN_FULL))
    };
    let jobs: Vec<_> = paths.into_iter().map(|path| path.and_then(with_length)).collect();
    let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let count = jobs.iter().flatten().count();
    let threads = if count > 1 { count.min(cores()) } else { count };
    let start = |first| start(jobs.iter().flatten().skip(first).step_by(threads).cloned().collect());
    let (results, mut taken): (Vec<_>, _) = ((0..threads).map(start).collect(), 0..);
    jobs.into_iter().map(move |job| results[job.and_then(|_| taken.next())? % threads].recv().ok()?)
}

/// If the thread cannot start, its results are simply missing.
fn start(jobs: Vec<(PathBuf, u64)>) -> Receiver<Option<Abridgement>> {
    let (sender, results) = mpsc::sync_channel(MOST_WAITING);
    let work = move || {
        jobs.into_iter().try_for_each(|(path, length)| sender.send(Abridgement::of(path, length)).ok())
    };
    _ = std::thread::Builder::new().spawn(work);
    results
}
