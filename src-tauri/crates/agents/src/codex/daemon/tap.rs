//! The output of one terminal of a daemon's thread, for as long as someone looks at it.
//!
//! Only a subscriber hears it, and the daemon keeps a thread loaded while it has one. Nothing says
//! whether we are the last, so whenever the person may have left the thread, we stay away until it
//! could have closed.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use trueidle_lifecycle::{SessionId, TaskId, Time};
use trueidle_system::{Process, SystemTable};

use super::frames::Frames;
use crate::codex::commands;
use crate::codex::daemon::control::{Client, Link, unsubscribe};
use crate::output::LiveOutput;
use crate::processes::is_alive;

/// Whoever looks asks again each second.
const LEASE: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// The daemon unloads a thread a minute after its last subscriber has gone.
const ABSENCE: Duration = Duration::from_secs(70);
/// For the ways of leaving a thread that no process shows.
const LONGEST_STAY: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 1 << 20;

const LISTENING: &str = "Codex offers only what is printed while you look.";
const AWAY: &str =
    "Not listening for a minute, so that Codex can close the thread if you have left it.";

#[derive(Default)]
pub struct Tap(Arc<Mutex<TappedOutput>>);

pub struct Terminal {
    pub socket: PathBuf,
    pub thread: SessionId,
    pub call: TaskId,
}

#[derive(Default)]
struct TappedOutput {
    bytes: VecDeque<u8>,
    size: u64,
    printed_at: Option<Time>,
    note: String,
    /// `None` while no thread listens.
    asked_at: Option<Instant>,
    /// How many sessions the daemon has.
    sessions: usize,
    /// The pause outlasts the listening, or closing and opening a row would cut it short.
    away_until: Option<Instant>,
    /// The clients that there were when we last came back.
    clients: Vec<Process>,
}

impl Tap {
    pub fn read(&self, terminal: Terminal, sessions: usize, offset: u64) -> LiveOutput {
        let mut heard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        heard.sessions = sessions;
        if heard.asked_at.replace(Instant::now()).is_none() {
            heard.note = LISTENING.into();
            let lease = TapHandle(Arc::downgrade(&self.0));
            std::thread::spawn(move || lease.serve(&terminal));
        }
        let known = heard
            .bytes
            .len()
            .saturating_sub(heard.size.saturating_sub(offset) as usize);
        let bytes = heard.bytes.range(known..).copied().collect();
        LiveOutput {
            bytes,
            size: heard.size,
            printed_at: heard.printed_at,
            note: heard.note.clone(),
        }
    }
}

impl TappedOutput {
    fn take(&mut self, text: &str) {
        self.bytes.extend(text.as_bytes());
        self.bytes
            .drain(..self.bytes.len().saturating_sub(MOST_BYTES));
        self.size += text.len() as u64;
        self.printed_at = Some(SystemTime::now().into());
    }
}

struct TapHandle(Weak<Mutex<TappedOutput>>);

impl TapHandle {
    /// `None` once nobody looks, after which the thread must end.
    fn with<T>(&self, action: impl FnOnce(&mut TappedOutput) -> T) -> Option<T> {
        let heard = self.0.upgrade()?;
        let mut heard = heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.asked_at = heard.asked_at.filter(|at| at.elapsed() < LEASE);
        heard.asked_at.map(|_| action(&mut heard))
    }

    fn serve(&self, terminal: &Terminal) -> Option<()> {
        let clients = clients();
        self.with(|heard| {
            let is_tried = |until: Instant| {
                until > Instant::now()
                    || (heard.clients == clients && until.elapsed() < LONGEST_STAY)
            };
            if heard.sessions > clients.len() && !heard.away_until.is_some_and(is_tried) {
                heard.away_until = Some(Instant::now() + ABSENCE);
            }
        })?;
        loop {
            if let Some(until) = self.with(|heard| heard.away_until)? {
                self.wait(until, AWAY.into())?;
            }
            match self.listen(terminal) {
                Ok(left) => left.and_then(|()| {
                    self.with(|heard| heard.away_until = Some(Instant::now() + ABSENCE))
                })?,
                Err(reason) => self.wait(
                    Instant::now() + RETRY_AFTER,
                    format!("Cannot ask Codex's daemon: {reason}."),
                )?,
            }
        }
    }

    fn wait(&self, until: Instant, note: String) -> Option<()> {
        while Instant::now() < until {
            self.with(|heard| heard.note.clone_from(&note))?;
            std::thread::sleep(LOOK_INTERVAL);
        }
        Some(())
    }

    /// Returns `Some` when the person may have left the thread, and `None` when nobody looks.
    fn listen(
        &self,
        Terminal {
            socket,
            thread,
            call,
        }: &Terminal,
    ) -> Result<Option<()>, String> {
        let clients = clients();
        let began = Instant::now();
        let mut client = Client::greet(Frames::open(socket)?)?;
        client.subscribe(thread)?;
        let mut frames = client.into_link();
        frames
            .connection()
            .set_read_timeout(Some(LOOK_INTERVAL))
            .map_err(|error| error.to_string())?;
        let begin = |heard: &mut TappedOutput| {
            heard.note = LISTENING.into();
            heard.clients = clients.clone();
            heard.sessions.max(clients.len())
        };
        let (Some(accounted_for), mut looked_at) = (self.with(begin), began) else {
            return Ok(None);
        };
        loop {
            let message = frames.next()?;
            let method = &message["method"];
            let params = &message["params"];
            let other = params["threadId"]
                .as_str()
                .filter(|id| *id != thread.as_str());
            if let Some(other) = other.filter(|_| method == "thread/status/changed") {
                frames.send(unsubscribe(other).to_string())?;
            }
            let is_its =
                method == "item/commandExecution/outputDelta" && params["itemId"] == call.as_str();
            let hear = |heard: &mut TappedOutput| {
                if is_its && let Some(text) = params["delta"].as_str() {
                    heard.take(text);
                }
                heard.sessions
            };
            let Some(sessions) = self.with(hear) else {
                return Ok(None);
            };
            if looked_at.elapsed() >= LOOK_INTERVAL {
                looked_at = Instant::now();
                let has_exited = |id: &Process| is_alive(&SystemTable, *id) == Some(false);
                // `/new` and `/resume` leave a thread for another.
                let has_new_thread = sessions > accounted_for && sessions > self::clients().len();
                if clients.iter().any(has_exited)
                    || has_new_thread
                    || began.elapsed() > LONGEST_STAY
                {
                    return Ok(Some(()));
                }
            }
        }
    }
}

fn clients() -> Vec<Process> {
    commands::clients(&SystemTable)
        .into_iter()
        .map(|(entry, _)| entry.id)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_end_of_a_flood_and_returns_what_follows_an_offset() {
        let tap = Tap::default();
        let read = |offset| {
            // As if a thread listened already.
            tap.0.lock().unwrap().asked_at = Some(Instant::now());
            tap.read(
                Terminal {
                    socket: PathBuf::new(),
                    thread: "t".into(),
                    call: "c".into(),
                },
                1,
                offset,
            )
        };
        for piece in &["x".repeat(MOST_BYTES), "one\n".into(), "two\n".into()] {
            tap.0.lock().unwrap().take(piece);
        }
        let size = MOST_BYTES as u64 + 8;
        assert_eq!((read(0).bytes.len(), read(0).size), (MOST_BYTES, size));
        assert_eq!(
            (read(size - 4).bytes, read(size).bytes),
            (b"two\n".to_vec(), Vec::new())
        );
    }
}
