//! One run of `ssh`: its messages in, and orders out.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};
use trueidle_lifecycle::Time;
use trueidle_system::Unattended;

use super::clock::{Clock, Offset};
use super::protocol::{LONGEST_LINE, MachineReport, Message, NumberedRequest, VERSION};
use super::remote::{Call, Reply, disconnected};
use super::{Host, LinkError, Remote, ssh};
use crate::error::ActionError;
use crate::now;

const LONGEST_LOGIN: Duration = Duration::from_secs(30);
/// Two beats have then been missed.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(12);
const MOST_NOISE: usize = 1 << 20;
const KEPT_ERROR_BYTES: usize = 4096;
const EXIT_TAKES: Duration = Duration::from_millis(500);

/// A sign of life.
#[derive(Debug)]
pub(crate) struct Heartbeat {
    /// On that machine's clock.
    pub(super) at: Time,
    pub(super) offset: Offset,
    pub(super) news: Option<MachineReport>,
}

/// Why a link is down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lost {
    /// When it was last heard from.
    pub since: Time,
    pub cause: String,
}

/// Dropping it ends `ssh`, and no order that it has not sent is ever sent.
pub(super) struct Connection {
    pub remote: Remote,
    host: Host,
    ssh: Unattended,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    errors: JoinHandle<Vec<u8>>,
    line: Vec<u8>,
    noise: usize,
    /// When it last spoke, and for how long after that it may be silent.
    patience: (Instant, Duration),
    clock: Clock,
    calls: mpsc::UnboundedReceiver<Call>,
    replies: BTreeMap<u64, Reply>,
    sent: u64,
}

/// For a command with no engine. The connection lasts as long as the runtime.
pub(crate) async fn connect(host: &Host) -> Result<Remote, ActionError> {
    let opened = Connection::open(host).await;
    let (mut connection, _) =
        opened.map_err(|error| ActionError::Refused(format!("{} {error}", disconnected(host))))?;
    let remote = connection.remote.clone();
    tokio::spawn(async move { while connection.next().await.is_ok() {} });
    Ok(remote)
}

impl Connection {
    /// Returns with the first news.
    pub async fn open(host: &Host) -> Result<(Self, Heartbeat), LinkError> {
        let (ssh, input, output, errors) =
            Unattended::start(ssh::command(host)).map_err(LinkError::NoSsh)?;
        let (remote, calls) = Remote::new(host.clone());
        let mut connection = Self {
            remote,
            host: host.clone(),
            ssh,
            input: ChildStdin::from_std(input).map_err(LinkError::NoSsh)?,
            output: BufReader::new(ChildStdout::from_std(output).map_err(LinkError::NoSsh)?),
            errors: tokio::spawn(end_of(
                ChildStderr::from_std(errors).map_err(LinkError::NoSsh)?,
            )),
            line: Vec::new(),
            noise: 0,
            patience: (Instant::now(), LONGEST_LOGIN),
            clock: Clock::default(),
            calls,
            replies: BTreeMap::new(),
            sent: 0,
        };
        // Beats alone must not keep a login going for ever.
        let deadline = Instant::now() + LONGEST_LOGIN;
        loop {
            let heard = timeout_at(deadline, connection.next()).await;
            let heard = heard.map_err(|_| LinkError::Silent(LONGEST_LOGIN.as_secs()))??;
            if heard.news.is_some() {
                return Ok((connection, heard));
            }
        }
    }

    /// Passes orders and their answers on while it waits.
    pub async fn next(&mut self) -> Result<Heartbeat, LinkError> {
        loop {
            let (at, news) = match self.next_message().await? {
                Message::Beat { at } => (at, None),
                Message::News(news) => (news.at, Some(news)),
                Message::Hello { protocol } if protocol > VERSION => return Err(LinkError::TooNew),
                Message::Hello { protocol } if protocol < VERSION => return Err(LinkError::TooOld),
                Message::Answer { id, outcome } => {
                    _ = self.replies.remove(&id).map(|reply| reply.send(outcome));
                    continue;
                }
                Message::Hello { .. } | Message::Unknown => continue,
            };
            self.patience = (Instant::now(), LONGEST_SILENCE);
            self.noise = 0;
            return Ok(Heartbeat {
                at,
                offset: self.clock.read(at, now(), Instant::now().into()),
                news,
            });
        }
    }

    async fn next_message(&mut self) -> Result<Message, LinkError> {
        let (since, patience) = self.patience;
        let silent = |_| LinkError::Silent(patience.as_secs());
        loop {
            let mut output = (&mut self.output).take((LONGEST_LINE - self.line.len()) as u64);
            tokio::select! {
                // A failed read leaves the line unfinished, as the end of the output does.
                read = timeout_at(since + patience, output.read_until(b'\n', &mut self.line)) => drop(read.map_err(silent)?),
                Some(call) = self.calls.recv() => {
                    timeout_at(since + patience, self.send(call)).await.map_err(silent)?;
                    continue;
                }
            }
            let line = std::mem::take(&mut self.line);
            match (line.last(), line.len()) {
                (Some(b'\n'), _) => {}
                (_, LONGEST_LINE) => return Err(LinkError::Garbled("a line of over 4 MiB")),
                _ => return Err(self.why_closed().await),
            }
            if let Some(message) = Message::decode(&line) {
                // To go on without it could lose an alert. A new link catches up.
                return message.map_err(|_| LinkError::Garbled("a message that cannot be read"));
            }
            self.noise += line.len();
            if self.noise > MOST_NOISE {
                return Err(LinkError::Garbled("over 1 MiB of other text"));
            }
        }
    }

    /// A failure to write shows as the end of the output.
    async fn send(&mut self, Call { order, reply }: Call) {
        self.sent += 1;
        let Ok(request) = serde_json::to_string(&NumberedRequest {
            id: self.sent,
            order,
        }) else {
            return;
        };
        self.replies.retain(|_, reply| !reply.is_closed());
        self.replies.insert(self.sent, reply);
        _ = self
            .input
            .write_all(format!("{request}\n").as_bytes())
            .await;
        _ = self.input.flush().await;
    }

    async fn why_closed(&mut self) -> LinkError {
        let exit = async {
            while self.ssh.status().is_none() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            (&mut self.errors).await.unwrap_or_default()
        };
        let said = timeout(EXIT_TAKES, exit).await.unwrap_or_default();
        LinkError::of_exit(
            &self.host,
            self.ssh.status(),
            &String::from_utf8_lossy(&said),
        )
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.errors.abort();
    }
}

async fn end_of(mut errors: ChildStderr) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut piece = [0; 1024];
    while let Ok(length @ 1..) = errors.read(&mut piece).await {
        kept.extend(&piece[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
    }
    kept
}
