//! A rollout's tokens and plan limits. Only each call's own record is counted, since the running
//! totals beside it are repeated, and a fork takes them over.

use std::time::Duration;

use serde::Deserialize;
use trueidle_lifecycle::{PlanWindow, Tokens};
use trueidle_view::text;

use crate::json::epoch_time;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallUsage {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

impl CallUsage {
    pub fn tokens(self) -> Tokens {
        let tokens = Tokens {
            input: self.input_tokens,
            output: self.output_tokens,
            cache_read: self.cached_input_tokens,
            cache_write: self.cache_write_input_tokens,
        };
        tokens.with_cache_in_input()
    }
}

#[derive(Deserialize)]
pub struct RateLimits {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    window_minutes: Option<u32>,
    /// In seconds.
    resets_at: Option<f64>,
}

impl RateLimits {
    pub fn windows(self) -> Vec<PlanWindow> {
        let in_words = |minutes: u32| text::whole_span(Duration::from_secs(60) * minutes);
        let as_window = |window: Window| PlanWindow {
            name: window.window_minutes.map_or("plan".into(), in_words),
            used_percent: window.used_percent,
            resets_at: window.resets_at.map(|seconds| epoch_time(seconds * 1000.)),
        };
        let both = [self.primary, self.secondary];
        both.into_iter().flatten().map(as_window).collect()
    }
}
