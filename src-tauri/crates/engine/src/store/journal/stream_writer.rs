//! Writes a stream's journal on a thread of its own, so that a slow disk never holds up the stream.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use trueidle_lifecycle::{Observation, SessionKey};

use super::files::{Journal, LARGEST_FILE, replace};
use super::record::line_of;

const MOST_UNWRITTEN_LINES: usize = 4096;

enum WriteOrder {
    Append(Vec<u8>),
    Replace(Vec<u8>),
    /// The sender is dropped once all earlier orders have been carried out.
    Flush(mpsc::Sender<()>),
    Finish,
}

fn write_stream(path: &Path, orders: &Receiver<WriteOrder>, journal: &Journal) -> io::Result<()> {
    let mut has_begun = false;
    loop {
        match (
            orders
                .recv()
                .map_err(|_| io::Error::other("it fell behind the stream"))?,
            has_begun,
        ) {
            // macOS reports a write only when its file is closed.
            (WriteOrder::Append(line), true) => OpenOptions::new()
                .append(true)
                .open(path)?
                .write_all(&line)?,
            (WriteOrder::Append(lines) | WriteOrder::Replace(lines), _) => {
                replace(path, &lines)?;
                has_begun = true;
                // Only ended sessions' streams go. What was asked of their orphans is for an engine
                // to judge.
                journal.sweep(|key| !journal.stream_of(key).exists());
            }
            (WriteOrder::Flush(waiter), _) => drop(waiter),
            (WriteOrder::Finish, _) => return Ok(()),
        }
    }
}

pub(crate) struct StreamWriter {
    /// Dropped if the thread falls behind, which makes it give up.
    orders: Option<SyncSender<WriteOrder>>,
    finished: Receiver<()>,
    /// What has been appended since the file was last begun.
    size: usize,
}

impl StreamWriter {
    pub fn open(journal: &Journal, key: &SessionKey, opening: Vec<Observation>) -> Self {
        let (orders, inbox) = mpsc::sync_channel(MOST_UNWRITTEN_LINES);
        let (still_writing, finished) = mpsc::channel();
        let path = journal.stream_of(key);
        let journal = journal.clone();
        std::thread::spawn(move || {
            // A file with a gap in it would mislead. Without one, observers go by the transcript.
            if let Err(error) = write_stream(&path, &inbox, &journal) {
                tracing::warn!("Gave up writing {}: {error}", path.display());
                _ = fs::remove_file(&path);
            }
            drop(still_writing);
        });
        let mut writer = Self {
            orders: Some(orders),
            finished,
            size: 0,
        };
        writer.restart(opening);
        writer
    }

    fn send(&mut self, order: WriteOrder) {
        self.orders
            .take_if(|orders| orders.try_send(order).is_err());
    }

    pub fn append(&mut self, observation: Option<Observation>) {
        if let Some(line) = observation.as_ref().map(line_of) {
            self.size += line.len();
            self.send(WriteOrder::Append(line));
        }
    }

    /// The start of a turn is the best moment: a reader that misses the old file's end loses least
    /// there.
    pub fn is_due_to_restart(&self, turn_begins: bool) -> bool {
        self.size
            > if turn_begins {
                LARGEST_FILE / 2
            } else {
                LARGEST_FILE
            }
    }

    /// Begins the file anew with observations that restate the session.
    pub fn restart(&mut self, state: Vec<Observation>) {
        self.size = 0;
        self.send(WriteOrder::Replace(
            state.iter().flat_map(line_of).collect(),
        ));
    }

    pub fn flush(&mut self) {
        let (waiter, written) = mpsc::channel();
        self.send(WriteOrder::Flush(waiter));
        _ = written.recv();
    }

    pub fn finish(mut self) {
        self.send(WriteOrder::Finish);
        _ = self.finished.recv_timeout(Duration::from_secs(1));
    }
}
