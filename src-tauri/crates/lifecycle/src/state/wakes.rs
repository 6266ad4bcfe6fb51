//! The wakes that are owed. A wake is owed from when it is queued or expected until its turn has
//! begun.

use std::collections::VecDeque;

use crate::{TaskId, Time};

const LONGEST_QUEUE: usize = 1024;
const REMEMBERED_WAKES: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Wakes {
    queued: Vec<Wake>,
    /// Out of the queue, and not yet seen to reach the model.
    taken: Vec<Wake>,
    awaiting_turn: bool,
    /// A task's news is among the wakes whose turn is awaited.
    awaiting_news: bool,
    /// The latest wakes to be queued, by which a repeated record is known.
    recent: VecDeque<(Option<TaskId>, Time)>,
    last_prompted_at: Option<Time>,
    /// When the agent last withdrew a wake whose taking we had not seen.
    pub withdrawn_at: Option<Time>,
}

#[derive(Debug)]
struct Wake {
    task: Option<TaskId>,
    at: Time,
    /// A whole turn has come and gone since it was queued.
    skipped: bool,
    /// No record has told of it yet, and `at` is the latest time at which it joins the queue.
    is_expected: bool,
    is_sure: bool,
}

impl Wakes {
    /// Returns false for a wake that we have heard of before.
    pub fn queue(&mut self, task: Option<TaskId>, at: Time) -> bool {
        if self.recent.contains(&(task.clone(), at)) {
            return false;
        }
        self.recent.truncate(REMEMBERED_WAKES);
        self.recent.push_front((task.clone(), at));
        self.push(Wake {
            task,
            at,
            skipped: false,
            is_expected: false,
            is_sure: true,
        });
        true
    }

    pub fn expect(&mut self, task: TaskId, by: Time, is_sure: bool) {
        if !self.expects(&task) {
            self.push(Wake {
                task: Some(task),
                at: by,
                skipped: false,
                is_expected: true,
                is_sure,
            });
        }
    }

    fn push(&mut self, wake: Wake) {
        if self.queued.len() == LONGEST_QUEUE {
            self.queued.remove(0);
        }
        let skipped = self
            .last_prompted_at
            .is_some_and(|prompted_at| wake.at <= prompted_at);
        self.queued.push(Wake { skipped, ..wake });
    }

    /// The expected wakes that may never come, or that nobody would miss.
    pub fn doubtful(&self, was_stopped: impl Fn(&TaskId) -> bool) -> impl Iterator<Item = &TaskId> {
        let expected = self.queued.iter().filter(|wake| wake.is_expected);
        expected.filter_map(move |wake| {
            wake.task
                .as_ref()
                .filter(|task| !wake.is_sure || was_stopped(task))
        })
    }

    /// The tasks whose news a record has put in the queue.
    pub fn recorded(&self) -> impl Iterator<Item = &TaskId> {
        let recorded = self.queued.iter().filter(|wake| !wake.is_expected);
        recorded.filter_map(|wake| wake.task.as_ref())
    }

    pub fn expects(&self, task: &TaskId) -> bool {
        self.expected().any(|(expected, _)| expected == task)
    }

    /// Each with the time by which it is due.
    pub fn expected(&self) -> impl Iterator<Item = (&TaskId, Time)> {
        self.queued
            .iter()
            .filter(|wake| wake.is_expected)
            .filter_map(|wake| Some((wake.task.as_ref()?, wake.at)))
    }

    pub fn take(&mut self) {
        if !self.queued.is_empty() {
            let wake = self.queued.remove(0);
            self.awaiting_news |= wake.task.is_some();
            self.taken.push(wake);
            self.awaiting_turn = true;
        }
    }

    /// A wake may reach the model without having been taken.
    pub fn deliver(&mut self, task: &TaskId) {
        for list in [&mut self.taken, &mut self.queued] {
            if let Some(index) = list
                .iter()
                .position(|wake| wake.task.as_ref() == Some(task))
            {
                list.remove(index);
                return;
            }
        }
    }

    pub fn drop_one(&mut self, task: Option<&TaskId>) {
        if let Some(index) = self
            .queued
            .iter()
            .position(|wake| wake.task.as_ref() == task)
        {
            self.queued.remove(index);
        } else if task.is_none() && !self.queued.is_empty() {
            self.queued.remove(0);
        } else if let Some(index) = self
            .taken
            .iter()
            .position(|wake| wake.task.as_ref() == task)
        {
            // No record says which wake is taken. This one was not, so the next one was.
            self.taken.remove(index);
            if !self.queued.is_empty() {
                self.taken.push(self.queued.remove(0));
            }
        }
    }

    /// Drops the wakes of the chosen tasks that were queued by the time of the last withdrawal.
    pub fn drop_withdrawn(&mut self, pick: impl Fn(&TaskId) -> bool) {
        let Some(withdrawn_at) = self.withdrawn_at else {
            return;
        };
        self.queued
            .retain(|wake| wake.at > withdrawn_at || !wake.task.as_ref().is_some_and(&pick));
    }

    /// Whether what was taken is no task's news, but something like a command that the person
    /// queued.
    pub fn awaits_only_input(&self) -> bool {
        self.awaiting_turn && !self.awaiting_news
    }

    pub fn stop_awaiting(&mut self) {
        self.awaiting_turn = false;
        self.awaiting_news = false;
    }

    pub fn turn_ended(&mut self, prompted_at: Time) {
        self.taken.clear();
        self.last_prompted_at = Some(prompted_at);
        for wake in &mut self.queued {
            wake.skipped |= wake.at <= prompted_at;
        }
    }

    pub fn drop_skipped(&mut self) {
        self.queued.retain(|wake| !wake.skipped);
    }

    pub fn any_skipped(&self) -> bool {
        self.queued.iter().any(|wake| wake.skipped)
    }

    pub fn awaiting_turn(&self) -> bool {
        self.awaiting_turn
    }

    /// When the oldest wake that is still in the queue was put there.
    pub fn queued_since(&self) -> Option<Time> {
        self.queued.first().map(|wake| wake.at)
    }

    pub fn owed(&self) -> bool {
        self.awaiting_turn || self.queued_since().is_some()
    }
}
