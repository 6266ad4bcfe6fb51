//! The cost in an opened row, and the Usage page.

use std::time::Duration;

use serde::Serialize;
use trueidle_lifecycle::Time;
use trueidle_view::usage_report::{Split, UsageReport};
use trueidle_view::wording::plan_limits_in_words;
use trueidle_view::{TokenChart, UsageView, text};

const MOST_PROJECTS: usize = 12;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Cost {
    summary: String,
    /// Each with its name.
    counts: Vec<(&'static str, String)>,
}

impl Cost {
    /// `None` for a row that has cost nothing, or whose cost is unknown.
    pub fn of(usage: UsageView) -> Option<Self> {
        Some(Self {
            summary: usage.in_words()?,
            counts: usage.counts(),
        })
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Chart {
    /// From 0 to 1.
    heights: Vec<f64>,
    caption: String,
}

impl Chart {
    pub fn of(chart: &TokenChart) -> Self {
        let most = chart.bars.iter().copied().max().unwrap_or_default();
        let span = text::rough_span(Duration::from_secs(chart.seconds));
        Self {
            heights: chart.bars.iter().map(|bar| share(*bar, most)).collect(),
            caption: format!("Tokens over the last {span}"),
        }
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct UsagePage {
    /// `None` if nothing is known to have been used.
    total: Option<String>,
    typed: String,
    background: String,
    limits: Vec<String>,
    /// Newest first.
    days: Vec<UsageBar>,
    projects: Vec<UsageBar>,
    tasks: Vec<UsageBar>,
    problems: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct UsageBar {
    name: String,
    detail: Option<String>,
    tokens: String,
    money: String,
    /// The two lengths, as shares of the longest bar of the chart.
    typed: f64,
    background: f64,
}

/// Each row is a name, a detail and what it has used.
fn bars(rows: Vec<(String, Option<String>, Split)>) -> Vec<UsageBar> {
    let totals = rows.iter().map(|(.., split)| split.usage.total_tokens());
    let most = totals.max().unwrap_or_default();
    let as_bar = |(name, detail, split): (String, Option<String>, Split)| UsageBar {
        name,
        detail,
        tokens: text::amount(split.usage.total_tokens()),
        money: split.money(),
        typed: share(split.typed.total_tokens(), most),
        background: share(split.background.total_tokens(), most),
    };
    rows.into_iter().map(as_bar).collect()
}

impl UsagePage {
    pub fn new(report: UsageReport, now: Time) -> Self {
        let total = report.total;
        let words = [
            format!("{} tokens", text::amount(total.usage.total_tokens())),
            total.money(),
        ];
        let days = report
            .days
            .into_iter()
            .map(|day| (day.day, None, day.split));
        let projects = report.projects.into_iter().take(MOST_PROJECTS);
        let tasks = report.costliest_tasks.into_iter().map(|task| {
            let split = Split {
                usage: task.usage,
                background: task.usage,
                ..Split::default()
            };
            let detail = format!("{} in {}", task.kind.name(), task.project);
            (task.description, Some(detail), split)
        });
        Self {
            total: (!total.usage.is_nothing())
                .then(|| words.join(" · ").trim_end_matches(" · ").to_owned()),
            typed: text::amount(total.typed.total_tokens()),
            background: text::amount(total.background.total_tokens()),
            limits: plan_limits_in_words(&report.plan_limits, trueidle_agents::name_of, now),
            days: bars(days.collect()),
            projects: bars(projects.map(|one| (one.project, None, one.split)).collect()),
            tasks: bars(tasks.collect()),
            problems: report.problems,
        }
    }
}
