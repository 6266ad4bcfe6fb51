//! The unseen rests, as one observer knows them. It goes by their names, and reads only those that
//! are shown.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use trueidle_lifecycle::{Lifecycle, Session, SessionId, SessionKey, SessionState, Time};
use trueidle_view::{Finished, Section, Snapshot};

use super::files::{History, Name, Shelf, cutoff};
use crate::machines::is_of_another_machine;

/// The rest are only counted.
const MOST_ENDED: usize = 50;
/// More than can have a banner.
const MOST_ATTENDED: usize = 256;

pub(crate) struct Unseen {
    pub history: History,
    /// With links resolved, as file events spell it.
    folder: Option<PathBuf>,
    names: BTreeSet<Name>,
    /// A week's names take milliseconds to list, so at the start that goes on beside the reading of
    /// the sessions.
    first_listing: Option<JoinHandle<io::Result<BTreeSet<Name>>>>,
    /// `None` for one that is damaged.
    read: BTreeMap<Name, Option<Finished>>,
    /// When we learnt that the last of a session's rests had been seen.
    attended: BTreeMap<SessionKey, Time>,
    /// `None` when it must be worked out again.
    shown: Option<Shown>,
}

/// When the person was last at a session of any machine.
pub(crate) struct Presence<'a> {
    pub key: Cow<'a, SessionKey>,
    pub id: &'a SessionId,
    pub is_listed: bool,
    pub attended_at: Option<Time>,
    /// `None` too for a headless one, whose prompts a program writes.
    pub typed_at: Option<Time>,
}

impl<'a> Presence<'a> {
    pub fn of(session: &'a Session) -> Self {
        Self {
            key: Cow::Borrowed(session.key()),
            id: session.id(),
            is_listed: session.is_listed(),
            attended_at: session.attended_at(),
            typed_at: session.typed_at().filter(|_| !session.identity().headless),
        }
    }
}

#[derive(Default)]
struct Shown {
    listed: BTreeSet<SessionKey>,
    latest_of_listed: BTreeMap<SessionKey, Time>,
    ended: Vec<Finished>,
    more_ended: usize,
}

fn list(history: &History) -> io::Result<BTreeSet<Name>> {
    history.names(Shelf::Unseen).map(BTreeSet::from_iter)
}

impl Unseen {
    pub fn new(history: History) -> Self {
        let (names, read, attended) = Default::default();
        let listed = history.clone();
        let first_listing = thread::Builder::new().spawn(move || list(&listed)).ok();
        Self {
            history,
            folder: None,
            names,
            first_listing,
            read,
            attended,
            shown: None,
        }
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.folder.as_ref()
    }

    /// Makes the history's folders, so that there is one to watch.
    pub fn make_folders(&self) -> io::Result<()> {
        self.history.make_folders()
    }

    pub fn list_again(&mut self, now: Time) -> io::Result<()> {
        self.folder = self.history.shelf(Shelf::Unseen).canonicalize().ok();
        let first = self
            .first_listing
            .take()
            .and_then(|listing| listing.join().ok());
        let names = first.unwrap_or_else(|| list(&self.history))?;
        let before = std::mem::replace(&mut self.names, names);
        for name in &(&before - &self.names) {
            self.forget(name, now);
        }
        self.shown = None;
        Ok(())
    }

    pub fn file_changed(&mut self, path: &Path, now: Time) {
        if let Some(name) = Name::of_file(path) {
            self.look_for(name, now);
        }
    }

    pub fn keep(&mut self, rest: &Finished, now: Time) -> io::Result<()> {
        self.history.keep(rest)?;
        self.look_for(Name::of(rest), now);
        Ok(())
    }

    fn look_for(&mut self, name: Name, now: Time) {
        if self.history.path(Shelf::Unseen, &name).exists() {
            self.read.remove(&name);
            self.names.insert(name);
            self.shown = None;
        } else if self.names.contains(&name) {
            self.forget(&name, now);
        }
    }

    fn forget(&mut self, name: &Name, now: Time) {
        self.names.remove(name);
        self.read.remove(name);
        self.shown = None;
        if self.names_of(&name.key).next().is_none() {
            self.attended.insert(name.key.clone(), now);
        }
        if self.attended.len() > MOST_ATTENDED {
            let oldest = self
                .attended
                .iter()
                .min_by_key(|(_, at)| **at)
                .map(|(key, _)| key.clone());
            if let Some(key) = &oldest {
                _ = self.attended.remove(key);
            }
        }
    }

    fn names_of(&self, key: &SessionKey) -> impl DoubleEndedIterator<Item = &Name> + use<'_> {
        let name = |millis| Name {
            key: key.clone(),
            cause_at: Time::from_millis(millis),
        };
        self.names.range(name(0)..=name(i64::MAX))
    }

    fn entry(&mut self, name: &Name) -> Option<&Finished> {
        self.read
            .entry(name.clone())
            .or_insert_with(|| self.history.entry(Shelf::Unseen, name).ok())
            .as_ref()
    }

    /// The cause of an exit is the start of its process, so that rest has the first name and not
    /// the last.
    fn latest_of(&mut self, key: &SessionKey) -> Option<Finished> {
        let names: Vec<_> = self.names_of(key).cloned().collect();
        let last = names
            .iter()
            .rev()
            .find_map(|name| self.entry(name).cloned());
        let first = self.entry(names.first()?).cloned();
        [first, last]
            .into_iter()
            .flatten()
            .max_by_key(|rest| rest.at)
    }

    /// A session's rests from before the person was there have been seen.
    fn attend(&mut self, key: &SessionKey, at: Time, now: Time) {
        // Another machine's names are dated by its own clock.
        let may_be_earlier = |name: &&Name| name.cause_at <= at || is_of_another_machine(key);
        let earlier: Vec<_> = self.names_of(key).filter(may_be_earlier).cloned().collect();
        for name in earlier {
            if self.entry(&name).is_none_or(|rest| rest.at <= at) {
                if let Err(error) = self.history.shelve_as_seen(&name) {
                    tracing::warn!("Cannot mark a session as seen: {error}");
                }
                self.forget(&name, now);
            }
        }
    }

    pub fn settings_changed(&mut self) {
        self.shown = None;
    }

    pub fn review(&mut self, sessions: &[Presence], days: u32, now: Time) {
        let listed = || sessions.iter().filter(|session| session.is_listed);
        let keys: BTreeSet<_> = listed().map(|session| &*session.key).collect();
        for session in sessions {
            if let Some(at) = session.attended_at {
                self.attend(&session.key, at, now);
            }
        }
        loop {
            if self
                .shown
                .as_ref()
                .is_none_or(|shown| shown.listed.iter().ne(keys.iter().copied()))
            {
                self.shown =
                    Some(self.choose(keys.iter().copied().cloned().collect(), cutoff(days, now)));
            }
            // A conversation that the person has picked up again in a new process.
            let resumed = self
                .shown
                .iter()
                .flat_map(|shown| &shown.ended)
                .find_map(|rest| {
                    let typed_at = listed()
                        .filter(|presence| *presence.id == rest.session)
                        .filter_map(|presence| presence.typed_at)
                        .max();
                    Some((rest.key.clone(), typed_at.filter(|at| *at > rest.at)?))
                });
            let (Some((key, at)), count) = (resumed, self.names.len()) else {
                return;
            };
            self.attend(&key, at, now);
            if self.names.len() == count {
                return;
            }
        }
    }

    fn choose(&mut self, listed: BTreeSet<SessionKey>, cutoff: Time) -> Shown {
        let mut gone: Vec<_> = self
            .names
            .iter()
            .rev()
            .filter(|name| !listed.contains(&name.key))
            .collect();
        gone.dedup_by_key(|name| &name.key);
        gone.sort_unstable_by_key(|name| std::cmp::Reverse(name.cause_at));
        let more_ended = gone
            .iter()
            .skip(MOST_ENDED)
            .filter(|name| name.cause_at >= cutoff)
            .count();
        let newest: Vec<_> = gone
            .iter()
            .take(MOST_ENDED)
            .map(|name| name.key.clone())
            .collect();
        let mut latest_of = |key: &SessionKey| self.latest_of(key).filter(|rest| rest.at >= cutoff);
        let mut ended: Vec<_> = newest.iter().filter_map(&mut latest_of).collect();
        ended.sort_by_key(|rest| std::cmp::Reverse(rest.at));
        for task in ended.iter_mut().flat_map(|rest| &mut rest.tasks) {
            task.output = None;
        }
        let latest_of_listed = listed
            .iter()
            .filter_map(|key| Some((key.clone(), latest_of(key)?.at)))
            .collect();
        Shown {
            listed,
            latest_of_listed,
            ended,
            more_ended,
        }
    }

    pub fn add_to(&self, snapshot: &mut Snapshot, lifecycle: &Lifecycle) {
        for (key, at) in &self.attended {
            snapshot
                .attended
                .entry(key.clone())
                .and_modify(|known| *known = *at.max(known))
                .or_insert(*at);
        }
        let Some(shown) = &self.shown else { return };
        for session in &mut snapshot.sessions {
            let Some(at) = shown.latest_of_listed.get(&session.key) else {
                continue;
            };
            session.unseen = true;
            session.waiting_since.get_or_insert(*at);
            if session.section != Section::NeedsYou
                && !session.busy
                && session.state != SessionState::Unknown
            {
                session.section = Section::Finished;
            }
        }
        let mut taken: BTreeSet<_> = snapshot
            .sessions
            .iter()
            .map(|session| session.label.to_lowercase())
            .collect();
        for rest in &shown.ended {
            let numbered = (2..).map(|number| format!("{} · ended #{number}", rest.label));
            let mut labels = [rest.label.clone(), format!("{} · ended", rest.label)]
                .into_iter()
                .chain(numbered);
            let label = labels
                .find(|label| taken.insert(label.to_lowercase()))
                .unwrap_or_default();
            snapshot.ended.push(Finished {
                label,
                profile: lifecycle.profile_of(rest.agent),
                ..rest.clone()
            });
        }
        snapshot.more_ended = shown.more_ended;
    }
}
