//! Each session and row has the tokens that the model has served it.

use serde_json::Value;
use trueidle_harness::tokens::Tokens;

/// A reply that reached its agent.
#[derive(Clone)]
pub struct Call {
    pub tokens: Tokens,
    /// `None` while the script does not know it.
    pub conversation: Option<String>,
    pub subagent: Option<usize>,
    /// The request's new messages, if they began a turn with no prompt.
    pub wake: Option<String>,
    /// Otherwise the agent may not have written it down.
    pub is_recorded: bool,
}

/// What an object's `usage` must be.
#[derive(Debug, Default)]
pub struct Expected {
    sure: Vec<Tokens>,
    /// Any part of these may count too.
    possible: Vec<Tokens>,
}

impl Expected {
    pub fn add(&mut self, tokens: Tokens, is_sure: bool) {
        if is_sure {
            self.sure.push(tokens);
        } else {
            self.possible.push(tokens);
        }
    }

    /// Two processes on one conversation each count only their own calls from then on.
    pub fn of_conversation<'a>(calls: impl Iterator<Item = &'a Call>, was_shared: bool) -> Self {
        let mut expected = Self::default();
        for call in calls {
            expected.add(call.tokens, call.is_recorded && !was_shared);
        }
        expected
    }

    /// `name` is how a notice names the task. A turn that other notices began too is shared, and a
    /// task that is started again may carry on the account of one of its `namesakes`.
    pub fn of_wakes(calls: &[Call], name: &str, namesakes: &[String]) -> Self {
        let mut expected = Self::default();
        for call in calls {
            let Some(cue) = &call.wake else { continue };
            if cue.contains(name) {
                expected.add(call.tokens, cue.matches("<task-id>").count() == 1);
            } else if namesakes.iter().any(|other| cue.contains(other)) {
                expected.add(call.tokens, false);
            }
        }
        expected
    }

    pub fn error_in(&self, what: &str, object: &Value) -> Option<String> {
        let counted = Tokens::of_usage(&object["usage"]);
        let least: Tokens = self.sure.iter().copied().sum();
        let most: Tokens = self.sure.iter().chain(&self.possible).copied().sum();
        let fits = if self.possible.is_empty() {
            counted == least
        } else {
            (least.total()..=most.total()).contains(&counted.total())
        };
        (!fits).then(|| format!("{what} has {counted:?}, and not {least:?} of {self:?}"))
    }
}
