//! Tokens, money and a plan's limits in words.

use std::collections::BTreeMap;

use trueidle_lifecycle::{AgentId, PlanWindow, Time};

use crate::usage_report::Split;
use crate::{UsageView, text};

impl UsageView {
    /// Returns words such as "1.2M tokens · ≈$3.40", or `None` for no cost at all.
    pub fn in_words(self) -> Option<String> {
        let tokens = self
            .input_tokens
            .map(|_| format!("{} tokens", text::amount(self.total_tokens())));
        let parts = [tokens, self.cost_usd.map(text::dollars)];
        (!self.is_nothing()).then(|| Vec::from_iter(parts.into_iter().flatten()).join(" · "))
    }

    /// The words, and then the four counts.
    pub fn in_full(self) -> Option<String> {
        let counts = self
            .counts()
            .into_iter()
            .map(|(name, count)| format!("{} {count}", name.to_lowercase()));
        Some(format!(
            "{} ({})",
            self.in_words()?,
            Vec::from_iter(counts).join(", ")
        ))
    }

    /// The four counts, each with its name.
    pub fn counts(self) -> Vec<(&'static str, String)> {
        let counts = [
            ("Input", self.input_tokens),
            ("Output", self.output_tokens),
            ("Cache read", self.cache_read_tokens),
            ("Cache write", self.cache_write_tokens),
        ];
        let known = counts
            .into_iter()
            .filter_map(|(name, count)| Some((name, text::amount(count?))));
        known.collect()
    }
}

impl Split {
    /// Empty where no money is known.
    pub fn money(self) -> String {
        match self.usage.cost_usd {
            Some(usd) if self.lacks_prices => format!("≥${usd:.2}"),
            Some(usd) => text::dollars(usd),
            None => String::new(),
        }
    }
}

/// A line for each agent, of its fullest window: "Codex: 42% of 5 hours used, resets in 2 h 14 min".
pub fn plan_limits_in_words(
    limits: &BTreeMap<AgentId, Vec<PlanWindow>>,
    name_of: impl Fn(AgentId) -> &'static str,
    now: Time,
) -> Vec<String> {
    let mut lines = Vec::new();
    for (agent, windows) in limits {
        let fullest = windows
            .iter()
            .max_by(|one, other| one.used_percent.total_cmp(&other.used_percent));
        let Some(window) = fullest else { continue };
        let mut line = format!(
            "{}: {:.0}% of the limit for {} is used",
            name_of(*agent),
            window.used_percent,
            text::one_line(&window.name, 30),
        );
        if let Some(resets_at) = window.resets_at {
            line += &format!(
                ", and it resets in {}",
                text::rough_span(resets_at.since(now))
            );
        }
        lines.push(line);
    }
    lines
}
