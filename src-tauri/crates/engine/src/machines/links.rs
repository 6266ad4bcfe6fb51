//! A task for each machine, which keeps a connection to it and tells the engine what it hears.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::cache::Cache;
use super::connection::{Connection, Heard};
use super::{Host, LinkError, Lost, Remote};
use crate::{Places, now};

/// A link that lasts this long has mended whatever was wrong before it.
const STEADY: Duration = Duration::from_secs(10);
/// A machine that talks faster than the engine listens waits for it.
const MOST_WAITING: usize = 4;

#[derive(Debug)]
pub(crate) enum LinkEvent {
    Connected(Remote, Heard),
    Heard(Heard),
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
        Self { by_host: BTreeMap::new(), tasks: JoinSet::new(), sender, events }
    }

    pub fn keep_to<'a>(&mut self, hosts: impl Iterator<Item = &'a Host> + Clone, places: &Places) {
        let unwanted = self.by_host.extract_if(.., |host, _| hosts.clone().all(|wanted| wanted != host));
        unwanted.for_each(|(_, task)| task.abort());
        while self.tasks.try_join_next().is_some() {}
        for host in hosts {
            if !self.by_host.contains_key(host) {
                let task = self.tasks.spawn(keep(host.clone(), Cache::of(places, host), self.sender.clone()));
                self.by_host.insert(host.clone(), task);
            }
        }
    }

    pub async fn next(&mut self) -> Option<(Host, LinkEvent)> {
        self.events.recv().await
    }
}

async fn keep(host: Host, cache: Cache, events: Events) {
    let (mut heard_at, mut troubled_since, mut told) = (now(), Instant::now(), None);
    loop {
        let error = match Connection::open(&host).await {
            Err(error) => error,
            Ok((connection, first)) => {
                let began = Instant::now();
                let error = listen(&host, connection, first, &cache, &events, &mut heard_at).await;
                troubled_since = if began.elapsed() >= STEADY { Instant::now() } else { troubled_since };
                told = None;
                error
            }
        };
        let cause = error.to_string();
        if told.as_ref() != Some(&cause) {
            tracing::warn!("{host} is disconnected. {cause}");
            cache.note_loss(told.insert(cause.clone()));
            _ = events.send((host.clone(), LinkEvent::Lost(Lost { since: heard_at, cause }))).await;
        }
        tokio::time::sleep(pause(&error, troubled_since.elapsed())).await;
    }
}

async fn listen(
    host: &Host,
    mut connection: Connection,
    first: Heard,
    cache: &Cache,
    events: &Events,
    heard_at: &mut trueidle_lifecycle::Time,
) -> LinkError {
    let (mut offset, mut has_beaten) = (first.offset, false);
    cache.note(&first);
    let _live = cache.hold_live();
    *heard_at = now();
    _ = events.send((host.clone(), LinkEvent::Connected(connection.remote.clone(), first))).await;
    loop {
        let heard = match connection.next().await {
            Ok(heard) => heard,
            Err(error) => return error,
        };
        *heard_at = now();
        cache.note(&heard);
        // Only the first beat decides anything, so the engine sleeps through the others.
        if heard.news.is_some() || !std::mem::replace(&mut has_beaten, true) || heard.offset != offset {
            offset = heard.offset;
            _ = events.send((host.clone(), LinkEvent::Heard(heard))).await;
        }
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
