//! One look at the other machines, for a command that does not keep running. It goes on beside the
//! reading of this machine's sessions.

use std::thread::JoinHandle;
use std::time::Duration;

use super::cache::{Cache, Known};
use super::connection::Connection;
use super::{Host, LinkError};
use crate::store::history::Progress;
use crate::{Places, SettingsFile};

/// With the rest of the command, that is within 2 s.
const BRIEF_WAIT: Duration = Duration::from_millis(1800);
const SPARING_INTERVAL: Duration = Duration::from_secs(30);

/// What to do about a machine to which no running engine is connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Go by what was last known.
    None,
    /// As [`Self::Brief`], but twice a minute at most.
    Sparing,
    /// Connect, and give up within 2 s.
    Brief,
    /// Connect, and wait for as long as a login may take.
    Patient,
}

#[derive(Debug)]
pub struct Survey {
    hosts: Vec<Host>,
    asking: Option<JoinHandle<Vec<Option<Known>>>>,
}

impl Survey {
    /// The cause that is given for a machine which a brief look could not wait for.
    pub const TOO_SLOW: &str = "It did not answer within 2 s.";

    pub fn start(places: &Places, effort: Effort) -> Self {
        let hosts = Host::all_of(&SettingsFile::of(places).load().0.machines);
        let caches: Vec<_> = hosts
            .iter()
            .map(|host| (host.clone(), Cache::of(places, host)))
            .collect();
        let ask_all = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
            else {
                return Vec::new();
            };
            let asked = caches
                .into_iter()
                .map(|(host, cache)| runtime.spawn(ask(host, cache, effort)));
            asked
                .collect::<Vec<_>>()
                .into_iter()
                .map(|answer| runtime.block_on(answer).ok().flatten())
                .collect()
        };
        let asking = (!hosts.is_empty()).then(|| std::thread::spawn(ask_all));
        Self { hosts, asking }
    }

    /// `None` for a machine of which nothing is known.
    pub(super) fn finish(self) -> impl Iterator<Item = (Host, Option<Known>)> {
        let known = self
            .asking
            .and_then(|asking| asking.join().ok())
            .unwrap_or_default();
        self.hosts
            .into_iter()
            .zip(known.into_iter().chain(std::iter::repeat_with(|| None)))
    }
}

async fn ask(host: Host, cache: Cache, effort: Effort) -> Option<Known> {
    if let Some(known) = cache.read_live() {
        return Some(known);
    }
    let patience = match effort {
        Effort::Patient => Duration::MAX,
        Effort::Brief => BRIEF_WAIT,
        Effort::Sparing if cache.take_turn(SPARING_INTERVAL) => BRIEF_WAIT,
        Effort::Sparing | Effort::None => return cache.read(),
    };
    Some(
        match tokio::time::timeout(patience, Connection::open(&host)).await {
            Ok(Ok((_, heard))) => {
                cache.note(&heard);
                Known {
                    news: heard.news.unwrap_or_default(),
                    offset: heard.offset,
                    lost: None,
                }
            }
            Ok(Err(error)) => cache.note_loss(&error.to_string()),
            Err(_) => cache.note_loss(Survey::TOO_SLOW),
        },
    )
}

impl Host {
    /// Connects once, and returns how many sessions it has.
    pub async fn check(&self, places: &Places) -> Result<usize, LinkError> {
        let (_, heard) = Connection::open(self).await?;
        Cache::of(places, self).note(&heard);
        Ok(heard.news.map_or(0, |news| news.sessions.len()))
    }

    /// Drops what was last heard from it.
    pub fn forget(&self, places: &Places) {
        Cache::of(places, self).remove();
        Progress::of(places, Some(self)).forget();
    }
}
