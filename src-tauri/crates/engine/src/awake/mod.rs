//! Keeps the computer from going to sleep by itself while a session is at work. The screen may still
//! go dark, and a closed lid does what it always does.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod native;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(not(target_os = "linux"))]
use native as os;
use trueidle_lifecycle::{Lifecycle, Session, Time};

use crate::threads::lock;

const APP_NAME: &str = "TrueIdle";
const REASON: &str = "A coding agent is at work";
/// A schedule that fires later than this is far off.
const NEAR: Duration = Duration::from_secs(15 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(crate) enum Hold {
    #[default]
    Released,
    Held,
    Failed(String),
}

/// The system may be slow to answer, so a thread of its own asks it.
#[derive(Default)]
pub(crate) struct KeepAwake {
    is_wanted: bool,
    orders: Option<Sender<bool>>,
    hold: Arc<Mutex<Hold>>,
    /// When a schedule that is far off comes near.
    pub next_look: Option<Time>,
}

impl KeepAwake {
    pub fn update(&mut self, is_on: bool, lifecycle: &Lifecycle, waker: &Waker, now: Time) {
        let sessions = || lifecycle.sessions().filter(|_| is_on);
        let near_at = sessions().filter_map(next_firing).min().map(|at| at - NEAR);
        self.next_look = near_at.filter(|at| now < *at);
        let is_wanted =
            sessions().any(Session::makes_progress) || near_at.is_some_and(|at| at <= now);
        if std::mem::replace(&mut self.is_wanted, is_wanted) == is_wanted {
            return;
        }
        let orders = self.orders.get_or_insert_with(|| {
            let (orders, inbox) = mpsc::channel();
            let (hold, waker) = (self.hold.clone(), waker.clone());
            if let Err(error) =
                std::thread::Builder::new().spawn(move || serve(&inbox, &hold, &waker))
            {
                *lock(&self.hold) = Hold::Failed(error.to_string());
            }
            orders
        });
        _ = orders.send(is_wanted);
    }

    pub fn hold(&self) -> Hold {
        lock(&self.hold).clone()
    }
}

/// When a schedule that is waited for will next start a turn.
fn next_firing(session: &Session) -> Option<Time> {
    if session.over_budget().is_some() || session.question().is_some() {
        return None;
    }
    let awaited = session.tasks().filter(|task| !task.is_ignored());
    awaited
        .filter_map(|task| task.facts.schedule.as_ref()?.next_at)
        .min()
}

fn serve(orders: &Receiver<bool>, hold: &Mutex<Hold>, waker: &Waker) {
    let mut next = orders.recv().ok();
    while let Some(is_wanted) = next {
        let inhibitor = is_wanted.then(|| os::inhibit_sleep(APP_NAME, REASON));
        *lock(hold) = match &inhibitor {
            None => Hold::Released,
            Some(Ok(_)) => Hold::Held,
            Some(Err(error)) => Hold::Failed(format!("{error:#}")),
        };
        waker.wake_by_ref();
        next = if let Some(Err(_)) = inhibitor {
            match orders.recv_timeout(RETRY_AFTER) {
                Err(RecvTimeoutError::Timeout) => Some(true),
                order => order.ok(),
            }
        } else {
            orders.recv().ok()
        };
    }
}
