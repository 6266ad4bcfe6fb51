//! Tokens, money and a plan's limits in words.

use std::collections::BTreeMap;

use serde::Serialize;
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

    /// For a chip in a row: the money where it is known, and else the tokens.
    pub fn in_brief(self) -> Option<String> {
        match self.cost_usd {
            Some(usd) if !self.is_nothing() => Some(text::dollars(usd)),
            _ => self.in_words(),
        }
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

/// The fullest window of one agent's plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct PlanLimit {
    /// Such as "Codex plan".
    pub name: String,
    pub used_percent: f64,
    /// Such as "42% used, resets in 2 h 14 min".
    pub in_brief: String,
    pub in_full: String,
}

pub fn fullest_limits(
    limits: &BTreeMap<AgentId, Vec<PlanWindow>>,
    name_of: impl Fn(AgentId) -> &'static str,
    now: Time,
) -> Vec<PlanLimit> {
    let mut fullest_limits = Vec::new();
    for (agent, windows) in limits {
        let fullest = windows
            .iter()
            .max_by(|one, other| one.used_percent.total_cmp(&other.used_percent));
        let Some(window) = fullest else { continue };
        let (agent, percent) = (name_of(*agent), window.used_percent);
        let span = text::one_line(&window.name, 30);
        let mut in_brief = format!("{percent:.0}% used");
        let mut in_full = format!("{agent}: {percent:.0}% of the limit for {span} is used");
        if let Some(resets_at) = window.resets_at {
            let wait = text::rough_span(resets_at.since(now));
            in_brief += &format!(", resets in {wait}");
            in_full += &format!(", and it resets in {wait}");
        }
        fullest_limits.push(PlanLimit {
            name: format!("{agent} plan"),
            used_percent: percent,
            in_brief,
            in_full,
        });
    }
    fullest_limits
}

/// A sentence for each agent.
pub fn plan_limits_in_words(
    limits: &BTreeMap<AgentId, Vec<PlanWindow>>,
    name_of: impl Fn(AgentId) -> &'static str,
    now: Time,
) -> Vec<String> {
    let fullest = fullest_limits(limits, name_of, now);
    fullest.into_iter().map(|limit| limit.in_full).collect()
}
