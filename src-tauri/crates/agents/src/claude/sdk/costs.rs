//! What a stream says of tokens, money and a plan's limits.

use std::collections::BTreeMap;

use serde::Deserialize;
use trueidle_lifecycle::{
    Event, ModelCall, Payer, PlanWindow, Price, Rise, Time, Tokens, Usage, UsageEvent,
};

use crate::claude::records::usage_limit::name_of_window;
use crate::json::epoch_time;
use crate::turn_payer::spent_by;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimits {
    unified_windows: BTreeMap<String, Option<Window>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    /// From 0 to 1.
    utilization: f64,
    /// In seconds.
    resets_at: Option<f64>,
}

impl RateLimits {
    pub fn event(self) -> Event {
        let as_window = |(kind, window): (String, Option<Window>)| {
            let window = window?;
            Some(PlanWindow {
                name: name_of_window(&kind),
                used_percent: (window.utilization * 1000.).round() / 10.,
                resets_at: window.resets_at.map(|seconds| epoch_time(seconds * 1000.)),
            })
        };
        let windows = self.unified_windows.into_iter().filter_map(as_window);
        Event::Usage(UsageEvent::PlanLimits(windows.collect()))
    }
}

/// Each `result` has running totals, which start again at a `/clear`.
#[derive(Debug, Default)]
pub struct RunningTotals {
    is_a_wake: bool,
    turn_began_at: Time,
    tokens: Tokens,
    usd: f64,
    results: u64,
}

impl RunningTotals {
    /// The first turn's prompt may have been on the command line.
    pub fn begin_turn(&mut self, is_typed: bool, at: Time) {
        self.is_a_wake = !is_typed && self.results > 0;
        self.turn_began_at = at;
    }

    fn payer(&self) -> Payer {
        if self.is_a_wake {
            Payer::Wake {
                began_at: self.turn_began_at,
                causes: Vec::new(),
            }
        } else {
            Payer::Prompt {
                typed_at: self.turn_began_at,
            }
        }
    }

    pub fn take_result(
        &mut self,
        usd: Option<f64>,
        models: Option<BTreeMap<String, ModelUsage>>,
    ) -> Vec<Event> {
        let mut events = Vec::new();
        self.results += 1;
        if let Some(models) = models {
            let mut tokens = Tokens::default();
            for model in models.values() {
                tokens += Tokens {
                    input: model.input_tokens,
                    output: model.output_tokens,
                    cache_read: model.cache_read_input_tokens,
                    cache_write: model.cache_creation_input_tokens,
                };
            }
            let before = std::mem::replace(&mut self.tokens, tokens);
            let gained = if tokens.total() < before.total() {
                tokens
            } else {
                tokens.since(before)
            };
            if gained.total() > 0 {
                let call = ModelCall::new(self.results, Usage::of_tokens(gained));
                events.push(spent_by(self.payer(), call));
            }
        }
        if let Some(total_usd) = usd.filter(|usd| *usd != self.usd) {
            let before = std::mem::replace(&mut self.usd, total_usd);
            let has_started_again = total_usd < before;
            let rise = Rise::Turn {
                began_at: self.turn_began_at,
                usd: if has_started_again {
                    total_usd
                } else {
                    total_usd - before
                },
            };
            events.push(Event::Usage(UsageEvent::Priced(Price {
                total_usd,
                opening_usd: has_started_again.then_some(0.),
                rises: vec![rise],
            })));
        }
        events
    }
}
