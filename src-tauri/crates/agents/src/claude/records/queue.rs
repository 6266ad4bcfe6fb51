//! Claude Code's queue of prompts and notices, simulated from its `queue-operation` rows.
//!
//! A `dequeue` row never says which entry it took, and in old versions neither does a `remove` row.
//! A notice about a task that the model itself stopped is passive: it waits for the next turn, and
//! starts none. So only a simulation shows which rows are about a wake.

use std::collections::VecDeque;

use trueidle_lifecycle::{TaskId, WakeEvent};

const LONGEST_QUEUE: usize = 1024;

#[derive(Debug, Default)]
pub struct Queue(VecDeque<Entry>);

#[derive(Debug)]
struct Entry {
    task: Option<TaskId>,
    is_passive: bool,
}

impl Queue {
    pub fn enqueue(&mut self, task: Option<TaskId>, is_passive: bool) -> WakeEvent {
        if self.0.len() == LONGEST_QUEUE {
            self.0.pop_front();
        }
        self.0.push_back(Entry {
            task: task.clone(),
            is_passive,
        });
        if is_passive {
            WakeEvent::Passive
        } else {
            WakeEvent::Queued { task }
        }
    }

    /// Claude Code takes a real wake ahead of a passive notice.
    pub fn dequeue(&mut self) -> WakeEvent {
        let index = self
            .0
            .iter()
            .position(|entry| !entry.is_passive)
            .unwrap_or(0);
        if self.take_out(index) {
            WakeEvent::Taken
        } else {
            WakeEvent::Passive
        }
    }

    pub fn remove(&mut self, task: Option<TaskId>) -> WakeEvent {
        let index = match self.0.iter().position(|entry| entry.task == task) {
            Some(index) => index,
            None if task.is_none() => 0,
            None => return WakeEvent::Dropped { task },
        };
        if self.take_out(index) {
            WakeEvent::Dropped { task }
        } else {
            WakeEvent::Passive
        }
    }

    /// Returns whether the entry may have been a wake. We may have begun to read after it was
    /// queued.
    fn take_out(&mut self, index: usize) -> bool {
        self.0.remove(index).is_none_or(|entry| !entry.is_passive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_a_passive_notice() -> Queue {
        let mut queue = Queue::default();
        assert_eq!(
            queue.enqueue(Some("stopped".into()), true),
            WakeEvent::Passive
        );
        queue
    }

    #[test]
    fn a_passive_notice_is_never_a_wake() {
        assert_eq!(with_a_passive_notice().dequeue(), WakeEvent::Passive);
        assert_eq!(with_a_passive_notice().remove(None), WakeEvent::Passive);
        assert_eq!(
            with_a_passive_notice().remove(Some("stopped".into())),
            WakeEvent::Passive
        );
    }

    #[test]
    fn a_real_wake_is_taken_ahead_of_a_passive_notice() {
        let mut queue = with_a_passive_notice();
        let task = Some(TaskId::from("build"));
        assert_eq!(
            queue.enqueue(task.clone(), false),
            WakeEvent::Queued { task }
        );
        assert_eq!(
            [queue.dequeue(), queue.dequeue()],
            [WakeEvent::Taken, WakeEvent::Passive]
        );
    }

    #[test]
    fn a_passive_notice_that_was_taken_has_left_the_queue() {
        let mut queue = with_a_passive_notice();
        queue.dequeue();
        queue.enqueue(Some("build".into()), false);
        assert_eq!(queue.remove(None), WakeEvent::Dropped { task: None });
    }

    #[test]
    fn a_row_about_an_entry_that_we_never_saw_is_passed_on() {
        let task = Some(TaskId::from("build"));
        assert_eq!(Queue::default().dequeue(), WakeEvent::Taken);
        assert_eq!(
            with_a_passive_notice().remove(task.clone()),
            WakeEvent::Dropped { task }
        );
    }
}
