//! The agent's input, which the host and our own requests share.

use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::lock;

#[derive(Clone)]
pub struct Input {
    state: Arc<Mutex<State>>,
    requests: Arc<AtomicU64>,
}

struct State {
    pipe: Option<ChildStdin>,
    /// The host has begun a line. Ours wait for its end.
    mid_line: bool,
    waiting: Vec<u8>,
}

impl Input {
    pub fn new(pipe: Option<ChildStdin>) -> Self {
        Self {
            state: Arc::new(Mutex::new(State { pipe, mid_line: false, waiting: Vec::new() })),
            requests: Arc::default(),
        }
    }

    /// Passes on the host's bytes, which may stop anywhere in a line.
    pub fn pass(&self, bytes: &[u8]) -> io::Result<()> {
        let State { pipe, mid_line, waiting } = &mut *lock(&self.state);
        let pipe = pipe.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        *mid_line = !bytes.ends_with(b"\n");
        match bytes.iter().position(|byte| *byte == b'\n').filter(|_| !waiting.is_empty()) {
            Some(end) => {
                pipe.write_all(&[&bytes[..=end], &std::mem::take(waiting), &bytes[end + 1..]].concat())
            }
            None => pipe.write_all(bytes),
        }
    }

    /// Sends the request that `line` makes from a fresh number.
    pub fn request(&self, line: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        let line = line(self.requests.fetch_add(1, Ordering::SeqCst));
        match &mut *lock(&self.state) {
            State { pipe: None, .. } => Err(io::ErrorKind::BrokenPipe.into()),
            State { mid_line: true, waiting, .. } => waiting.write_all(&line),
            State { pipe: Some(pipe), .. } => pipe.write_all(&line),
        }
    }

    pub fn requests_made(&self) -> u64 {
        self.requests.load(Ordering::SeqCst)
    }

    pub fn close(&self) {
        lock(&self.state).pipe = None;
    }
}
