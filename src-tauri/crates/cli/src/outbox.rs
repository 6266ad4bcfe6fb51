//! Updates on their way to a reader that may be slow, or may have stopped reading. The engine never waits
//! for it: old snapshots give way to newer ones, and every alert is kept.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use trueidle_engine::Update;

const MOST_SNAPSHOTS: usize = 64;

/// Returns what the engine should call. `print` gets the updates on a thread of its own.
pub fn to(mut print: impl FnMut(Update) + Send + 'static) -> impl FnMut(Update) + Send {
    let shared = Arc::new((Mutex::new(VecDeque::new()), Condvar::new()));
    let printers = shared.clone();
    std::thread::spawn(move || {
        let (waiting, arrival) = &*printers;
        let next = || arrival.wait_while(waiting.lock().ok()?, |it| it.is_empty()).ok()?.pop_front();
        std::iter::from_fn(next).for_each(&mut print);
    });
    move |update| {
        let (waiting, arrival) = &*shared;
        add(&mut waiting.lock().unwrap_or_else(PoisonError::into_inner), update);
        arrival.notify_one();
    }
}

fn add(waiting: &mut VecDeque<Update>, update: Update) {
    let is_snapshot = |update: &Update| matches!(update, Update::Snapshot(_));
    waiting.push_back(update);
    if waiting.iter().filter(|update| is_snapshot(update)).count() > MOST_SNAPSHOTS
        && let Some(oldest) = waiting.iter().position(is_snapshot)
    {
        waiting.remove(oldest);
    }
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::{Alert, AlertKind, Lifecycle, Time};

    use super::*;

    #[test]
    fn a_backlog_keeps_the_latest_snapshots_and_every_alert() {
        let (mut waiting, time) = (VecDeque::new(), Time::from_millis);
        let alert = Alert {
            kind: AlertKind::Done,
            at: time(0),
            session: "s1".into(),
            text: None,
            key: "1-1".into(),
            cwd: None,
            title: None,
            work_started_at: None,
            cause_at: time(0),
        };
        add(&mut waiting, Update::Alert(alert));
        for at in 1..=100 {
            add(&mut waiting, Update::Snapshot(Lifecycle::default().snapshot(time(at), Vec::new())));
        }
        let times = waiting.iter().map(|update| match update {
            Update::Snapshot(snapshot) => snapshot.at.as_millis(),
            Update::Alert(alert) => alert.at.as_millis(),
        });
        assert!(times.eq([0].into_iter().chain(37..=100)));
    }
}
