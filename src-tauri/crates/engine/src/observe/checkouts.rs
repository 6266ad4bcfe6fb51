//! Follows the git branch and worktree of each session's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Checkout, Event, Reach, Session, SessionEvent, Time};
use trueidle_system::is_silent;

use super::sessions::Sessions;
use crate::git;

/// By the sessions' folders.
#[derive(Default)]
pub(super) struct Checkouts(BTreeMap<String, Found>);

struct Found {
    checkout: Option<Checkout>,
    /// `None` if changes there cannot be watched. It is then read again after each prompt.
    git_folder: Option<PathBuf>,
    /// `None` once it is out of date.
    read_at: Option<Time>,
}

impl Found {
    fn read(folder: &str, now: Time) -> Self {
        let (checkout, git_folder) = git::checkout_of(folder.as_ref()).unzip();
        let git_folder = git_folder
            .and_then(|folder| folder.canonicalize().ok())
            .filter(|folder| !is_silent(folder));
        Self {
            checkout,
            git_folder,
            read_at: Some(now),
        }
    }

    fn is_current(&self, session: &Session, now: Time) -> bool {
        self.read_at.is_some_and(|at| {
            session
                .typed_at()
                .is_none_or(|typed| typed <= at || typed > now)
        })
    }
}

impl Checkouts {
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.0
            .values()
            .filter_map(|found| found.git_folder.as_ref())
    }

    pub fn rescan(&mut self) {
        for found in self.0.values_mut() {
            found.read_at = None;
        }
    }

    /// Returns whether the path is git's.
    pub fn path_changed(&mut self, path: &Path) -> bool {
        let mut is_gits = false;
        for found in self.0.values_mut() {
            if let Some(inside) = found
                .git_folder
                .as_ref()
                .and_then(|folder| path.strip_prefix(folder).ok())
            {
                found
                    .read_at
                    .take_if(|_| inside == Path::new("") || inside == Path::new(git::HEAD));
                is_gits = true;
            }
        }
        is_gits
    }

    pub fn update(&mut self, sessions: &mut Sessions, now: Time) {
        let watched: Vec<_> = self.folders().cloned().collect();
        let mut before = std::mem::take(&mut self.0);
        let mut news = Vec::new();
        // Any other session's folder is not this machine's.
        let local = sessions
            .state
            .lifecycle
            .sessions()
            .filter(|session| matches!(session.identity().reach, Reach::Local(_)));
        for (session, cwd) in local.filter_map(|session| Some((session, session.cwd()?))) {
            let known = self
                .0
                .remove_entry(cwd)
                .or_else(|| before.remove_entry(cwd));
            let known = known.filter(|(_, found)| found.is_current(session, now));
            let (cwd, found) = known.unwrap_or_else(|| (cwd.to_owned(), Found::read(cwd, now)));
            if session.checkout() != found.checkout.as_ref() {
                news.push((
                    session.key().clone(),
                    Event::Session(SessionEvent::CheckoutFound(found.checkout.clone())),
                ));
            }
            self.0.insert(cwd, found);
        }
        for (key, event) in news {
            sessions.sink(&key, now).observe(event);
        }
        sessions.state.folders_changed |= !self.folders().eq(&watched);
    }
}
