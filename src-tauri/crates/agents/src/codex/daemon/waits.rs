//! With `codex.approvals`, makes a question of each approval that a daemon's thread waits for.
//!
//! A daemon is listened to only while it runs a turn. So we are never its first client, whose name
//! it would give to every later thread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use trueidle_lifecycle::{CallEvent, Deadline, Event, SessionEvent, SessionKey, Time};

use super::listener::Listener;
use crate::codex::daemon::approvals::Wait;
use crate::codex::sessions::follower::CodexSession;
use crate::context::AdapterContext;
use crate::host::Followed;
use crate::problem::Problem;

/// How long a question is held back for its text.
const WAIT_FOR_REQUEST: Duration = Duration::from_millis(500);
/// A daemon that is silent for longer is reported, and one that has failed is tried again after
/// this long.
const PATIENCE: Duration = Duration::from_secs(2);

type Followers = Followed<CodexSession>;

#[derive(Default)]
pub struct Waits {
    /// A wait that began before this is the past, which does not alert.
    listening_since: Option<Time>,
    daemons: BTreeMap<PathBuf, Daemon>,
    /// The questions that the reducer has, by session and id, each with its text.
    shown: BTreeMap<(SessionKey, String), String>,
    /// When to look again, though nothing is heard.
    pub due: Option<Time>,
    pub awaits_answer: bool,
}

struct Daemon {
    listener: Listener,
    asked_at: Time,
    problem: Option<String>,
}

impl Waits {
    pub fn advance(&mut self, is_on: bool, followers: &Followers, context: &mut AdapterContext) {
        let now = context.now;
        let waker = context.state.waker.clone().filter(|_| is_on);
        self.listening_since = waker.as_ref().map(|_| self.listening_since.unwrap_or(now));
        let at_work = followers
            .live_followers()
            .filter(|session| waker.is_some() && session.runs_a_turn());
        let sockets: BTreeSet<_> = at_work.filter_map(CodexSession::daemon).collect();
        self.daemons.retain(|socket, _| sockets.contains(socket));
        self.due = None;
        self.awaits_answer = false;
        let mut waits = BTreeMap::new();
        for (socket, waker) in sockets.into_iter().zip(waker.iter().cycle()) {
            waits.extend(self.hear(socket, waker, now));
        }
        self.show(&waits, followers, context);
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let reasons = self
            .daemons
            .values()
            .filter_map(|daemon| daemon.problem.as_ref());
        reasons.map(|reason| {
            Problem::Other(format!(
                "Cannot ask Codex's daemon about approvals: {reason}."
            ))
        })
    }

    fn look_again(&mut self, at: Time) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn hear(&mut self, socket: &Path, waker: &Waker, now: Time) -> BTreeMap<String, Wait> {
        let start = |problem| Daemon {
            listener: Listener::start(socket.into(), waker.clone()),
            asked_at: now,
            problem,
        };
        let daemon = self
            .daemons
            .entry(socket.into())
            .or_insert_with(|| start(None));
        let is_overdue = Deadline::after(daemon.asked_at, PATIENCE).has_passed(now);
        let heard = daemon.listener.heard();
        let failure = heard.failure.clone();
        let has_answered = heard.approvals.has_read_all();
        let waits = heard.approvals.waits().clone();
        drop(heard);
        match failure {
            None if has_answered => {
                daemon.problem = None;
                return waits;
            }
            None if is_overdue => {
                daemon.problem = Some("it does not answer".into());
                return waits;
            }
            None => self.awaits_answer |= daemon.problem.is_none(),
            // A daemon that hangs up may only be on its way out.
            Some(reason) if is_overdue => *daemon = start(Some(reason).filter(|_| !has_answered)),
            Some(reason) => daemon.problem = Some(reason),
        }
        let due = daemon.asked_at + PATIENCE;
        self.look_again(due);
        BTreeMap::new()
    }

    fn show(
        &mut self,
        waits: &BTreeMap<String, Wait>,
        followers: &Followers,
        context: &mut AdapterContext,
    ) {
        let now = context.now;
        let mut questions = BTreeMap::new();
        for (thread, wait) in waits {
            let has_thread =
                |session: &CodexSession| session.threads.contains_key(&thread.as_str().into());
            let Some((key, _)) = followers
                .all_live()
                .find(|(_, follower)| has_thread(follower))
            else {
                continue;
            };
            let id = (
                key.clone(),
                format!("approval-{thread}-{}", wait.noticed_at.as_millis()),
            );
            let question = match wait.requests.first() {
                Some(request) => (request.text.clone(), request.about.clone(), request.made_at),
                None if self.shown.contains_key(&id)
                    || now >= wait.noticed_at + WAIT_FOR_REQUEST =>
                {
                    (String::new(), None, wait.noticed_at)
                }
                None => {
                    self.awaits_answer = true;
                    self.look_again(wait.noticed_at + WAIT_FOR_REQUEST);
                    continue;
                }
            };
            questions.insert(id, question);
        }
        for ((key, id), _) in self
            .shown
            .extract_if(.., |id, _| !questions.contains_key(id))
        {
            if followers.get(&key).is_some() {
                context
                    .sink(&key)
                    .observe(Event::Call(CallEvent::Closed { id }));
            }
        }
        for ((key, id), (summary, about, since)) in questions {
            let before = self
                .shown
                .insert((key.clone(), id.clone()), summary.clone());
            if before.as_ref() != Some(&summary) {
                let mut sink = context.sink(&key);
                sink.observe_at(
                    Event::Call(CallEvent::Opened {
                        id: id.clone(),
                        summary,
                        asks: true,
                    }),
                    since,
                );
                if let Some(doing) = about {
                    sink.observe_at(
                        Event::Call(CallEvent::Described {
                            id,
                            task: None,
                            doing,
                        }),
                        since,
                    );
                }
                if before.is_none() && self.listening_since.is_some_and(|began| since < began) {
                    sink.observe(Event::Session(SessionEvent::CaughtUp));
                }
            }
        }
    }
}
