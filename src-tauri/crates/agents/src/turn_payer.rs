//! Who pays for the turn that a decoder has got to. This goes by the order of one file, so a late
//! start comes to the same answer as a running engine.

use std::time::Duration;

use trueidle_lifecycle::{
    Cause, Event, ModelCall, Payer, Spending, TaskEvent, TaskId, Time, TurnEvent, UsageEvent,
    WakeCause, WakeEvent,
};

/// A notice that is recorded this soon after a prompt goes to the model with it.
const SENT_TOGETHER: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct TurnPayer {
    /// The payer stays after the turn's end, since its last call may be recorded later.
    payer: Option<Payer>,
    is_open: bool,
    has_called_the_model: bool,
}

impl TurnPayer {
    /// Takes in one record's events. A notice that arrives in mid-turn rides on a call that was due
    /// anyway, and pays nothing.
    pub fn follow(&mut self, events: &[Event], at: Time) {
        for event in events {
            match event {
                Event::Turn(TurnEvent::Started(Cause::Typed)) => self.prompted(at),
                Event::Turn(TurnEvent::Started(Cause::Wake)) => self.woken(None, at),
                Event::Turn(TurnEvent::Started(Cause::Unknown) | TurnEvent::ModelSpoke { .. }) => {
                    self.is_open = true;
                    self.has_called_the_model = true;
                }
                Event::Turn(TurnEvent::Ended(_)) => self.is_open = false,
                Event::Wake(WakeEvent::Cancelled | WakeEvent::Withdrawn) => {
                    self.is_open &= self.has_called_the_model;
                }
                Event::Wake(WakeEvent::Delivered { task }) => {
                    self.woken(Some(WakeCause::Task(task.clone())), at);
                }
                Event::Task(TaskEvent::ScheduleFired {
                    task,
                    prompt,
                    wakeup,
                }) => {
                    let cause = WakeCause::Schedule {
                        task: task.clone(),
                        prompt: prompt.clone(),
                        wakeup: *wakeup,
                    };
                    self.woken(Some(cause), at);
                }
                _ => {}
            }
        }
    }

    /// As [`Self::follow`], for an agent that records a wake only between turns, and may not record
    /// the end of the turn before it.
    pub fn follow_with_unsure_ends(&mut self, events: &[Event], at: Time) {
        if events.contains(&Event::Turn(TurnEvent::Started(Cause::Wake))) {
            let was_abandoned = matches!(
                self.payer,
                Some(Payer::Prompt { typed_at }) if at.since(typed_at) > SENT_TOGETHER
            );
            self.is_open &= !self.has_called_the_model && !was_abandoned;
        }
        self.follow(events, at);
    }

    pub fn prompted(&mut self, typed_at: Time) {
        *self = Self {
            payer: Some(Payer::Prompt { typed_at }),
            is_open: true,
            has_called_the_model: false,
        };
    }

    fn woken(&mut self, cause: Option<WakeCause>, at: Time) {
        if !self.is_open {
            *self = Self {
                payer: Some(Payer::Wake {
                    began_at: at,
                    causes: Vec::new(),
                }),
                is_open: true,
                has_called_the_model: false,
            };
        }
        if let Some(Payer::Wake { causes, .. }) = &mut self.payer
            && !self.has_called_the_model
        {
            causes.extend(cause.filter(|cause| !causes.contains(cause)));
        }
    }

    /// Calls of the subagent, or with none, of the turn.
    pub fn spending(
        &mut self,
        calls: Vec<ModelCall>,
        subagent: Option<TaskId>,
        at: Time,
    ) -> Spending {
        let payer = if let Some(subagent) = subagent {
            Payer::Subagent(subagent)
        } else {
            self.has_called_the_model = true;
            self.payer
                .get_or_insert(Payer::Prompt { typed_at: at })
                .clone()
        };
        Spending {
            calls,
            payer,
            conversation: None,
        }
    }
}

pub fn spent(spending: Spending) -> Event {
    Event::Usage(UsageEvent::Spent(spending))
}

pub fn spent_by(payer: Payer, call: ModelCall) -> Event {
    spent(Spending {
        calls: vec![call],
        payer,
        conversation: None,
    })
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::Outcome;

    use super::*;

    fn notice(task: &str) -> Vec<Event> {
        vec![
            Event::Wake(WakeEvent::Delivered { task: task.into() }),
            Event::Turn(TurnEvent::Started(Cause::Wake)),
        ]
    }

    fn payer_of_a_call(turn: &mut TurnPayer) -> Payer {
        turn.spending(Vec::new(), None, Time::default()).payer
    }

    fn woken_by(tasks: &[&str], began_at: Time) -> Payer {
        let causes = tasks.iter().map(|task| WakeCause::Task((*task).into()));
        Payer::Wake {
            began_at,
            causes: causes.collect(),
        }
    }

    #[test]
    fn tasks_that_wake_one_turn_share_it_and_a_later_notice_pays_nothing() {
        let at = Time::from_millis(5000);
        let mut turn = TurnPayer::default();
        for task in ["errors", "deploys", "errors"] {
            turn.follow(&notice(task), at);
        }
        assert_eq!(
            payer_of_a_call(&mut turn),
            woken_by(&["errors", "deploys"], at)
        );
        turn.follow(&notice("build"), at);
        assert_eq!(
            payer_of_a_call(&mut turn),
            woken_by(&["errors", "deploys"], at)
        );
        turn.follow(&[Event::Turn(TurnEvent::Ended(Outcome::Completed))], at);
        turn.follow(&notice("build"), at);
        assert_eq!(payer_of_a_call(&mut turn), woken_by(&["build"], at));
    }

    #[test]
    fn a_prompt_that_was_abandoned_with_no_record_does_not_pay_for_the_next_wake() {
        let typed_at = Time::from_millis(1000);
        for (at, is_typed) in [(1200, true), (9000, false)] {
            let at = Time::from_millis(at);
            let mut turn = TurnPayer::default();
            turn.prompted(typed_at);
            turn.follow_with_unsure_ends(&notice("build"), at);
            let expected = if is_typed {
                Payer::Prompt { typed_at }
            } else {
                woken_by(&["build"], at)
            };
            assert_eq!(payer_of_a_call(&mut turn), expected);
        }
    }
}
