//! The one task that owns the state. It sleeps until a file changes, a process exits, a timer falls
//! due or a request comes in.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};
use tokio::sync::{Notify, mpsc};
use trueidle_agents::Adapter;
use trueidle_lifecycle::Time;
use trueidle_system::SystemTable;
use trueidle_view::{Alert, Snapshot};

use crate::machines::Links;
use crate::observe::Role;
use crate::watcher::{POLL_INTERVAL, WatchEvent, Watcher};
use crate::{Observer, Places, now, plugin};

/// Timers do not run while the machine sleeps, so a long one is checked against the clock this
/// often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// The most that is read from one file before the others, and the timers, get their turn.
const READ_BUDGET: u64 = 2 << 20;
const CLOCK_JUMP: Duration = Duration::from_secs(2);
/// After a longer delay we may have been suspended, and what we have read may be out of date.
const LONGEST_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[expect(
    clippy::large_enum_variant,
    reason = "only a few updates wait at a time"
)]
pub enum Update {
    /// The engine keeps each snapshot to compare it with the next, and so shares it.
    Snapshot(#[serde(serialize_with = "serialize_shared")] Arc<Snapshot>),
    Alert(Alert),
}

fn serialize_shared<S: Serializer>(snapshot: &Snapshot, serializer: S) -> Result<S::Ok, S::Error> {
    snapshot.serialize(serializer)
}

/// Something to run on the engine's task.
pub(crate) type Job = Box<dyn FnOnce(&mut Observer) + Send>;
type WatchEvents = mpsc::UnboundedReceiver<WatchEvent>;

/// An adapter's thread rings it when it has news.
#[derive(Default)]
struct Bell(Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// `publish` is called after each round, with the snapshot if that has changed.
pub(crate) async fn run(
    places: Places,
    adapters: Vec<Box<dyn Adapter>>,
    role: Role,
    mut inbox: mpsc::UnboundedReceiver<Job>,
    mut publish: impl FnMut(&mut Observer, Option<Arc<Snapshot>>, Vec<Alert>),
) {
    let (sender, mut changes) = mpsc::unbounded_channel();
    let mut watcher = Watcher::new(sender);
    places.note_runtime();
    let mut observer = Observer::start(adapters, places, SystemTable, now());
    let bell = Arc::new(Bell::default());
    observer.set_read_budget(READ_BUDGET);
    observer.take_role(role, bell.clone().into(), now());
    upgrade_plugins(observer.places().clone());
    let mut links = Links::new();
    let mut published: Option<Arc<Snapshot>> = None;
    let mut polled_at = Instant::now();
    loop {
        let alerts = settle(&mut observer, &mut watcher, &mut changes);
        let mut snapshot = observer.snapshot(now());
        snapshot.problems.extend(
            watcher
                .failure()
                .map(|cause| format!("Checking every second, since watching failed: {cause}.")),
        );
        let changed = published
            .as_ref()
            .is_none_or(|published| published.differs_from(&snapshot));
        publish(
            &mut observer,
            changed.then(|| published.insert(Arc::new(snapshot)).clone()),
            alerts,
        );
        links.keep_to(observer.machines.hosts(), observer.places());

        let deadline = observer
            .next_deadline()
            .into_iter()
            .chain(observer.next_look_for_ports())
            .min();
        let until_deadline = deadline.map(|deadline| deadline.since(now()).min(LONGEST_SLEEP));
        let until_poll = watcher
            .failure()
            .map(|_| POLL_INTERVAL.saturating_sub(polled_at.elapsed()));
        let sleep = until_deadline.into_iter().chain(until_poll).min();
        let mut batch = Vec::new();
        let slept_from = (Instant::now(), now());
        tokio::select! {
            Some(change) = changes.recv() => batch.push(change),
            Some((host, event)) = links.next() => observer.machines.take_in(&host, event, now()),
            () = bell.0.notified() => {}
            job = inbox.recv() => match job {
                Some(job) => job(&mut observer),
                None => return,
            },
            () = tokio::time::sleep(sleep.unwrap_or_default()), if sleep.is_some() => {}
        }
        let expected = slept_from.1 + slept_from.0.elapsed();
        if now().since(expected).max(expected.since(now())) > CLOCK_JUMP {
            observer.clock_jumped(now());
        }
        // Exits, and file events on some systems, can still be on their way after a suspension.
        let overslept = sleep.is_some_and(|sleep| slept_from.0.elapsed() > sleep + LONGEST_DELAY);
        if overslept || (until_poll.is_some() && polled_at.elapsed() >= POLL_INTERVAL) {
            observer.rescan(now());
            polled_at = Instant::now();
        }
        take_in(batch, &mut observer, &mut watcher, &mut changes);
    }
}

fn upgrade_plugins(places: Places) {
    // `doctor` and the settings page tell of a plugin that stays old.
    let upgrade = move || {
        plugin::upgrade(&places)
            .map_err(|error| tracing::warn!("Cannot upgrade a plugin: {error:#}"))
    };
    _ = std::thread::Builder::new().spawn(upgrade);
}

/// Watches what an engine would, for a moment. Returns how many folders that is, or why it cannot.
pub fn try_watching(places: Places) -> Result<usize, String> {
    let mut watcher = Watcher::new(mpsc::unbounded_channel().0);
    let watched = watcher.watch_folders(
        &Observer::of_this_system(places)
            .folders()
            .unwrap_or_default(),
    );
    watcher
        .failure()
        .map_or(Ok(watched.len()), |cause| Err(cause.to_owned()))
}

fn take_in(
    mut batch: Vec<WatchEvent>,
    observer: &mut Observer,
    watcher: &mut Watcher,
    changes: &mut WatchEvents,
) {
    batch.extend(std::iter::from_fn(|| changes.try_recv().ok()));
    let mut paths = BTreeSet::new();
    let mut exits = Vec::new();
    let mut events_lost = false;
    for change in batch {
        match change {
            WatchEvent::Path(path) => _ = paths.insert(path),
            WatchEvent::PathGone(path) => {
                // The folder may be back already, with changes that no watch has seen.
                events_lost |= watcher.forget(&path);
                paths.insert(path);
            }
            WatchEvent::Exit(process) => exits.push(process),
            WatchEvent::EventsLost => {
                // A lost event may have said that a folder was swapped.
                watcher.forget_all();
                events_lost = true;
            }
        }
    }
    if events_lost {
        observer.rescan(now());
    }
    for path in &paths {
        observer.path_changed(path, now());
    }
    for process in exits {
        observer.process_exited(process, now());
    }
}

/// Returns the time up to which timers may run. None may fire ahead of news that is already
/// waiting.
fn catch_up(observer: &mut Observer, watcher: &mut Watcher, changes: &mut WatchEvents) -> Time {
    let mut time = now();
    // The second pass is for a suspension in the middle of the first.
    for _ in 0..2 {
        if observer
            .next_deadline()
            .is_none_or(|deadline| deadline > time)
        {
            break;
        }
        watcher.flush();
        if watcher.failure().is_some() {
            observer.rescan(now());
        }
        take_in(Vec::new(), observer, watcher, changes);
        let began = std::mem::replace(&mut time, now());
        if time.since(began) <= LONGEST_DELAY {
            break;
        }
    }
    time
}

/// Brings the watches in line with what was read, which can itself turn up more to read.
fn settle(observer: &mut Observer, watcher: &mut Watcher, changes: &mut WatchEvents) -> Vec<Alert> {
    let mut alerts = Vec::new();
    loop {
        while let Some(folders) = observer.folders() {
            observer.began_watching(&watcher.watch_folders(&folders), now());
        }
        let time = catch_up(observer, watcher, changes);
        alerts.extend(observer.advance(time));
        if !observer.has_new_folders() {
            watcher.watch_exits(&observer.processes());
            return alerts;
        }
    }
}
