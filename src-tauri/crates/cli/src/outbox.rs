//! Updates on their way to a reader that may be slow, or may have stopped reading. The engine never
//! waits for it: old snapshots give way to newer ones, and every alert is kept.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use trueidle_engine::Update;

/// More would only make a slow reader late. One would lose a brief state to a reader that is
/// keeping up.
const MOST_SNAPSHOTS_IN_A_ROW: usize = 2;
/// Each alert keeps the snapshots that explain it, up to this many in all.
const MOST_SNAPSHOTS: usize = 64;

/// Returns what the engine should call. `print` gets the updates on a thread of its own.
pub fn to(mut print: impl FnMut(Update) + Send + 'static) -> impl FnMut(Update) + Send {
    let shared = Arc::new((Mutex::new(VecDeque::new()), Condvar::new()));
    let printers = shared.clone();
    std::thread::spawn(move || {
        let (waiting, arrival) = &*printers;
        let next = || {
            arrival
                .wait_while(waiting.lock().ok()?, |queue| queue.is_empty())
                .ok()?
                .pop_front()
        };
        for line in std::iter::from_fn(next) {
            print(line);
        }
    });
    move |update| {
        let (waiting, arrival) = &*shared;
        add(
            &mut waiting.lock().unwrap_or_else(PoisonError::into_inner),
            update,
        );
        arrival.notify_one();
    }
}

fn add(waiting: &mut VecDeque<Update>, update: Update) {
    let is_snapshot = |update: &Update| matches!(update, Update::Snapshot(_));
    waiting.push_back(update);
    let in_a_row = waiting
        .iter()
        .rev()
        .take_while(|update| is_snapshot(update))
        .count();
    if in_a_row > MOST_SNAPSHOTS_IN_A_ROW {
        waiting.remove(waiting.len() - in_a_row);
    } else if waiting.iter().filter(|update| is_snapshot(update)).count() > MOST_SNAPSHOTS
        && let Some(oldest) = waiting.iter().position(is_snapshot)
    {
        waiting.remove(oldest);
    }
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::{AlertKind, Lifecycle, Time};
    use trueidle_view::Alert;

    use super::*;

    /// What waits after these updates. Each is named by its time, and an alert's is negative.
    fn backlog(times: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let alert = |at| Alert {
            kind: AlertKind::Done,
            at,
            session: "s1".into(),
            text: None,
            key: "1-1".into(),
            cwd: None,
            title: None,
            work_started_at: None,
            cause_at: at,
            label: String::new(),
            machine: None,
            headline: String::new(),
            held_by: Vec::new(),
            task: None,
            task_name: None,
            task_stoppable: false,
        };
        let mut waiting = VecDeque::new();
        for millis in times {
            let at = Time::from_millis(millis.abs());
            let snapshot = trueidle_view::snapshot(&Lifecycle::default(), at);
            add(
                &mut waiting,
                if millis < 0 {
                    Update::Alert(alert(at))
                } else {
                    Update::Snapshot(snapshot.into())
                },
            );
        }
        let time = |update: &Update| match update {
            Update::Snapshot(snapshot) => snapshot.at.as_millis(),
            Update::Alert(alert) => -alert.at.as_millis(),
        };
        waiting.iter().map(time).collect()
    }

    #[test]
    fn a_slow_reader_gets_the_latest_snapshots_and_those_before_an_alert() {
        assert_eq!(backlog([1, 2, 3, -3, 4, 5, 6, 7]), [2, 3, -3, 6, 7]);
    }

    #[test]
    fn a_long_backlog_loses_old_snapshots_and_no_alert() {
        let (snapshots, alerts): (Vec<i64>, Vec<_>) = backlog((1..=100).flat_map(|at| [at, -at]))
            .into_iter()
            .partition(|at| *at > 0);
        assert_eq!((snapshots, alerts.len()), ((37..=100).collect(), 100));
    }
}
