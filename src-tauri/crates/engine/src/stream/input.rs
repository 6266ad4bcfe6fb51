//! The agent's input, which the host and our own requests share. Only the host ever waits for the
//! pipe.

use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use trueidle_agents::spec::ControlProtocol;

use crate::threads::lock;

/// With this much of ours unread, the agent is taken not to be reading.
const MOST_QUEUED_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Input(Arc<Shared>);

struct Shared {
    protocol: &'static ControlProtocol,
    /// Held for as long as a write takes, which may be for ever.
    pipe: Mutex<Pipe>,
    queue: Mutex<Queue>,
    requests: AtomicU64,
}

struct Pipe {
    agent: Option<ChildStdin>,
    /// The host has begun a line. Ours wait for its end.
    mid_line: bool,
}

struct Queue {
    lines: Vec<u8>,
    is_closed: bool,
}

impl Input {
    pub fn new(protocol: &'static ControlProtocol, pipe: Option<ChildStdin>) -> Self {
        Self(Arc::new(Shared {
            protocol,
            queue: Mutex::new(Queue {
                lines: Vec::new(),
                is_closed: pipe.is_none(),
            }),
            pipe: Mutex::new(Pipe {
                agent: pipe,
                mid_line: false,
            }),
            requests: AtomicU64::default(),
        }))
    }

    pub fn protocol(&self) -> &'static ControlProtocol {
        self.0.protocol
    }

    /// Passes on the host's bytes, which may stop anywhere in a line. It waits for the agent to
    /// read them.
    pub fn pass(&self, bytes: &[u8]) -> io::Result<()> {
        let mut pipe = lock(&self.0.pipe);
        if lock(&self.0.queue).is_closed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let (first_line, rest) = bytes.split_at(
            bytes
                .iter()
                .position(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1),
        );
        pipe.write(first_line)?;
        self.write_queued(&mut pipe)?;
        pipe.write(rest)?;
        self.write_queued(&mut pipe)
    }

    /// Sends the request that `line` makes from a fresh number.
    pub fn request(&self, line: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        self.send(&line(self.0.requests.fetch_add(1, Ordering::SeqCst)))
    }

    /// Queues a whole line of ours, and returns at once.
    pub fn send(&self, line: &[u8]) -> io::Result<()> {
        let mut queue = lock(&self.0.queue);
        if queue.is_closed || queue.lines.len() > MOST_QUEUED_BYTES {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if queue.lines.is_empty() {
            self.once_the_pipe_is_free(|_| {});
        }
        queue.lines.write_all(line)
    }

    pub fn requests_made(&self) -> u64 {
        self.0.requests.load(Ordering::SeqCst)
    }

    /// The agent sees the end after all that was sent before.
    pub fn close(&self) {
        if !std::mem::replace(&mut lock(&self.0.queue).is_closed, true) {
            self.once_the_pipe_is_free(|pipe| pipe.agent = None);
        }
    }

    /// Writes what is queued, and then calls `then`.
    fn once_the_pipe_is_free(&self, then: fn(&mut Pipe)) {
        let input = self.clone();
        std::thread::spawn(move || {
            let mut pipe = lock(&input.0.pipe);
            if input.write_queued(&mut pipe).is_err() {
                input.close();
            }
            then(&mut pipe);
        });
    }

    fn write_queued(&self, pipe: &mut Pipe) -> io::Result<()> {
        if pipe.mid_line {
            return Ok(());
        }
        let lines = std::mem::take(&mut lock(&self.0.queue).lines);
        pipe.write(&lines)
    }
}

impl Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
        self.agent
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(bytes)
    }
}
