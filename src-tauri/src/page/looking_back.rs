//! What an opened session or subagent shows, and the history.

use std::path::Path;

use serde::Serialize;
use trueidle_engine::{Entries, Recap, SubagentDetails};
use trueidle_lifecycle::Time;
use trueidle_view::Explanation;
use trueidle_view::markdown::{self, Span};
use trueidle_view::wording::Listed;

use super::sessions::{Context, SessionRow};

const MOST_FILES: usize = 30;
/// The filter reaches the rest.
const MOST_ENTRIES: usize = 100;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RecapLines {
    summary: String,
    files: Vec<String>,
}

impl RecapLines {
    pub fn new(recap: &Recap, cwd: Option<&str>) -> Self {
        let within = |file: &String| {
            cwd.and_then(|cwd| Path::new(file).strip_prefix(cwd).ok()?.to_str())
                .unwrap_or(file)
                .to_owned()
        };
        let more = recap.files.len().saturating_sub(MOST_FILES);
        let files = recap.files.iter().take(MOST_FILES).map(within);
        Self {
            summary: recap.in_words(),
            files: files
                .chain((more > 0).then(|| format!("and {more} more")))
                .collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WhyLines {
    sentences: Vec<String>,
    /// What "Copy" puts on the clipboard.
    report: String,
}

impl WhyLines {
    pub fn new(explanation: &Explanation) -> Self {
        let sentences: Vec<_> = explanation.sentences().cloned().collect();
        let version = env!("CARGO_PKG_VERSION");
        let report = format!(
            "TrueIdle {version}\n\n{}\n  {}\n",
            explanation.subject,
            sentences.join("\n  ")
        );
        Self { sentences, report }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SubagentLines {
    prompt: Option<String>,
    latest_text: Vec<Span>,
}

impl From<SubagentDetails> for SubagentLines {
    fn from(
        SubagentDetails {
            prompt,
            latest_text,
        }: SubagentDetails,
    ) -> Self {
        Self {
            prompt,
            latest_text: markdown::spans(
                latest_text.as_deref().unwrap_or("It has said nothing yet."),
            ),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct HistoryPage {
    entries: Vec<SessionRow>,
    /// Why there are none, or no more.
    note: Option<String>,
    problems: Vec<String>,
}

impl HistoryPage {
    pub fn new(Entries { rests, problems }: Entries, filter: &str, now: Time) -> Self {
        let matches: Vec<_> = rests.iter().filter(|rest| rest.matches(filter)).collect();
        let context = Context {
            usual_agent: trueidle_agents::specs().next().map(|spec| spec.id),
            is_in_the_history: true,
            now,
        };
        let note = match matches.len() {
            0 if rests.is_empty() => {
                Some("Each time that a session finishes, its reply is kept here.".into())
            }
            0 => Some("Nothing matches.".into()),
            count if count > MOST_ENTRIES => Some(format!(
                "{} older ones are left out. Type to find them.",
                count - MOST_ENTRIES
            )),
            _ => None,
        };
        let rows = matches
            .into_iter()
            .take(MOST_ENTRIES)
            .map(|rest| SessionRow::new(Listed::Ended(rest), context));
        Self {
            entries: rows.collect(),
            note,
            problems,
        }
    }
}
