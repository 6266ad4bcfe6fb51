//! Codex leaves a thread's lock file behind if another thread is loading just as it unloads. No file event
//! tells of that, so from time to time each process is checked for the locks that it still holds.

use std::collections::BTreeMap;
use std::time::Duration;

use trueidle_lifecycle::Time;

use super::Codex;
use super::locks::{Lock, not_held_by};
use crate::adapter::World;
use crate::processes::system_id;

const CHECK_INTERVAL: Duration = Duration::from_secs(4);
/// A process that is being killed closes its files before it is gone, and that is no orderly unload.
const CONFIRM_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Releases {
    checked_at: Time,
    /// The locks that were not held at the last check.
    unconfirmed: Vec<Lock>,
    /// The files that were left behind, and when we knew.
    left_behind: Vec<(Lock, Time)>,
}

impl Releases {
    /// A thread's older records are from an earlier load.
    pub fn earliest_load(&self, lock: &Lock) -> Time {
        self.left_behind.iter().rfind(|(left, _)| left == lock).map_or(lock.made_at, |(_, at)| *at)
    }
}

impl Codex {
    pub(super) fn next_release_check(&self) -> Option<Time> {
        let wait = if self.releases.unconfirmed.is_empty() { CHECK_INTERVAL } else { CONFIRM_AFTER };
        self.followers.values().any(|follower| !follower.has_ended).then(|| self.releases.checked_at + wait)
    }

    pub(super) fn check_releases(&mut self, world: &mut dyn World) {
        let now = world.now();
        if self.next_release_check().is_none_or(|due| now < due && self.releases.checked_at <= now) {
            return;
        }
        let mut locks_by_holder = BTreeMap::<_, Vec<_>>::new();
        for follower in self.followers.values().filter(|follower| !follower.has_ended) {
            locks_by_holder.entry(system_id(follower.process)).or_default().extend(follower.locks());
        }
        let (released, unconfirmed): (Vec<_>, _) = locks_by_holder
            .iter()
            .flat_map(|(holder, locks)| not_held_by(world.table(), *holder, locks))
            .partition(|lock| self.releases.unconfirmed.contains(lock));
        (self.releases.checked_at, self.releases.unconfirmed) = (now, unconfirmed);
        if !released.is_empty() {
            self.followers.values_mut().for_each(|follower| follower.note_released(&released));
            self.releases.left_behind.retain(|(lock, _)| lock.is_there() && !released.contains(lock));
            self.releases.left_behind.extend(released.into_iter().map(|lock| (lock, now)));
            self.find_threads(world);
        }
    }
}
