//! A task for each machine, which keeps a connection to it and tells the engine what it hears.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use trueidle_lifecycle::Time;
use trueidle_view::Finished;

use super::cache::Cache;
use super::connection::{Connection, Heartbeat, Lost};
use super::{Host, LinkError, Remote};
use crate::store::history::Progress;
use crate::{ActionError, Places, now};

/// A link that lasts this long has mended whatever was wrong before it.
const STEADY: Duration = Duration::from_secs(10);
/// A machine that talks faster than the engine listens waits for it.
const MOST_WAITING: usize = 4;
const MOST_HELD_BACK: usize = 256;
/// A rest is told within this of the record that caused it.
pub(super) const TELLING_TAKES: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) enum LinkEvent {
    Connected(Remote, Heartbeat),
    Heard(Heartbeat),
    /// What finished there while we were not listening. It is an error if that machine could not
    /// say.
    Missed(Result<Vec<Finished>, ActionError>),
    Lost(Lost),
}

type Events = mpsc::Sender<(Host, LinkEvent)>;

pub(crate) struct Links {
    by_host: BTreeMap<Host, AbortHandle>,
    /// Dropping it ends them all.
    tasks: JoinSet<()>,
    sender: Events,
    events: mpsc::Receiver<(Host, LinkEvent)>,
}

impl Links {
    pub fn new() -> Self {
        let (sender, events) = mpsc::channel(MOST_WAITING);
        Self {
            by_host: BTreeMap::new(),
            tasks: JoinSet::new(),
            sender,
            events,
        }
    }

    pub fn keep_to<'a>(&mut self, hosts: impl Iterator<Item = &'a Host> + Clone, places: &Places) {
        let unwanted = self
            .by_host
            .extract_if(.., |host, _| hosts.clone().all(|wanted| wanted != host));
        for (_, task) in unwanted {
            task.abort();
        }
        while self.tasks.try_join_next().is_some() {}
        for host in hosts {
            if !self.by_host.contains_key(host) {
                let task = self
                    .tasks
                    .spawn(Link::new(host, places, &self.sender).keep());
                self.by_host.insert(host.clone(), task);
            }
        }
    }

    pub async fn next(&mut self) -> Option<(Host, LinkEvent)> {
        self.events.recv().await
    }
}

struct Link {
    host: Host,
    cache: Cache,
    progress: Progress,
    events: Events,
    /// `None` until the first connection.
    heard_at: Option<Time>,
}

impl Link {
    fn new(host: &Host, places: &Places, events: &Events) -> Self {
        let cache = Cache::of(places, host);
        let progress = Progress::of(places, Some(host));
        Self {
            host: host.clone(),
            cache,
            progress,
            events: events.clone(),
            heard_at: None,
        }
    }

    async fn tell(&self, event: LinkEvent) {
        _ = self.events.send((self.host.clone(), event)).await;
    }

    async fn keep(mut self) {
        let started_at = now();
        let mut troubled_since = Instant::now();
        let mut told = None;
        self.progress.read_or_begin(started_at);
        loop {
            let error = match Connection::open(&self.host).await {
                Err(error) => error,
                Ok((connection, first)) => {
                    let began = Instant::now();
                    let Err(error) = self.listen(connection, first).await;
                    troubled_since = if began.elapsed() >= STEADY {
                        Instant::now()
                    } else {
                        troubled_since
                    };
                    told = None;
                    error
                }
            };
            let cause = error.to_string();
            if told.as_ref() != Some(&cause) {
                tracing::warn!("{} is disconnected. {cause}", self.host);
                self.cache.note_loss(told.insert(cause.clone()));
                self.tell(LinkEvent::Lost(Lost {
                    since: self.heard_at.unwrap_or(started_at),
                    cause,
                }))
                .await;
            }
            tokio::time::sleep(pause(&error, troubled_since.elapsed())).await;
        }
    }

    async fn listen(
        &mut self,
        mut connection: Connection,
        first: Heartbeat,
    ) -> Result<Infallible, LinkError> {
        let mut offset = first.offset;
        let mut has_beaten = false;
        let mut waiting = self.ask_what_was_missed(&mut connection, &first).await?;
        self.cache.note(&first);
        let _live = self.cache.hold_live();
        self.heard_at = Some(now());
        self.tell(LinkEvent::Connected(connection.remote.clone(), first))
            .await;
        loop {
            let heard = match waiting.pop_front() {
                Some(heard) => heard,
                None => connection.next().await?,
            };
            self.heard_at = Some(now());
            self.cache.note(&heard);
            // Only the first beat decides anything, so the engine sleeps through the others.
            if heard.news.is_some()
                || !std::mem::replace(&mut has_beaten, true)
                || heard.offset != offset
            {
                offset = heard.offset;
                self.tell(LinkEvent::Heard(heard)).await;
            }
        }
    }

    /// A first listing does not wait for the answer. After a lost link it must, since the answer
    /// says what became of the sessions that have gone. Returns what was heard meanwhile.
    async fn ask_what_was_missed(
        &self,
        connection: &mut Connection,
        first: &Heartbeat,
    ) -> Result<VecDeque<Heartbeat>, LinkError> {
        // Another engine may have caught up already, and this one must still learn how its sessions
        // ended.
        let complete_until = self.progress.read_or_begin(now());
        let since = self
            .heard_at
            .map_or(complete_until, |at| complete_until.min(at - TELLING_TAKES));
        let remote = connection.remote.clone();
        let since = first.offset.there(since);
        let host = self.host.clone();
        let events = self.events.clone();
        let mut asking = tokio::spawn(async move {
            _ = events
                .send((host, LinkEvent::Missed(remote.rests_since(since).await)))
                .await;
        });
        let mut heard = VecDeque::new();
        while self.heard_at.is_some() && heard.len() < MOST_HELD_BACK {
            tokio::select! {
                _ = &mut asking => break,
                next = connection.next() => heard.push_back(next?),
            }
        }
        Ok(heard)
    }
}

/// Servers lock out an address that keeps failing to log in, so that is tried less often.
fn pause(error: &LinkError, troubled_for: Duration) -> Duration {
    if error.needs_the_person() {
        (troubled_for * 2).clamp(Duration::from_secs(4), Duration::from_secs(120))
    } else {
        (troubled_for / 15).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }
}
