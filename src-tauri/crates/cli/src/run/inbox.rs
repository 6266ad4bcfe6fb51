//! All that a run waits for arrives here, so that no wait can outlast a signal or the timeout.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use trueidle_system::child;
use trueidle_system::lines::Frame;

pub const TICK: Duration = Duration::from_millis(100);

pub enum Incoming {
    /// What standard input held.
    Piped(io::Result<Vec<u8>>),
    Frame(Frame),
    OutputEnded,
    Signal(i32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interruption {
    Timeout,
    Signal(i32),
}

pub struct Inbox {
    sender: SyncSender<Incoming>,
    news: Receiver<Incoming>,
    deadline: Option<Instant>,
    /// The last signal, and when the first came.
    signal: Option<(i32, Instant)>,
}

impl Inbox {
    pub fn open(timeout: Option<Duration>) -> io::Result<Self> {
        // A frame may take some megabytes, so few are let wait.
        let (sender, news) = mpsc::sync_channel(2);
        let signals = sender.clone();
        child::on_request_to_end(move |signal| _ = signals.send(Incoming::Signal(signal)))?;
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Self {
            sender,
            news,
            deadline,
            signal: None,
        })
    }

    pub fn sender(&self) -> SyncSender<Incoming> {
        self.sender.clone()
    }

    pub fn next(&mut self, wait: Duration) -> Option<Incoming> {
        let news = self.news.recv_timeout(wait).ok()?;
        if let Incoming::Signal(signal) = news {
            self.signal = Some((
                signal,
                self.signal.map_or_else(Instant::now, |(_, first)| first),
            ));
        }
        Some(news)
    }

    /// Why the run must end, and since when.
    pub fn interruption(&self) -> Option<(Interruption, Instant)> {
        let timed_out = self.deadline.filter(|deadline| *deadline <= Instant::now());
        match self.signal {
            Some((signal, at)) => Some((
                Interruption::Signal(signal),
                timed_out.map_or(at, |deadline| deadline.min(at)),
            )),
            None => timed_out.map(|at| (Interruption::Timeout, at)),
        }
    }
}

impl Interruption {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Timeout => crate::exit::TIMED_OUT,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }
}
