//! One row, opened: a task's output, a subagent's prompt, or all that a session said.

use anstyle::Style;
use trueidle_engine::TaskDetails;
use trueidle_lifecycle::Time;
use trueidle_view::text::is_bidi_control;

use super::jobs::Job;
use super::rows::Text;
use super::subject::Subject;
use crate::fit::wrap;
use crate::output::{DIM, PLAIN};

#[derive(Debug)]
pub struct Page {
    pub subject: Subject,
    /// The page shows a task's output: the end stays in view, and the facts stay above it.
    shows_output: bool,
    /// How many lines it has been moved from its end if it shows output, and else from its start.
    offset: usize,
    is_being_read: bool,
    text: String,
    readings: Text,
    cpu: Option<(f64, Time)>,
}

impl Page {
    pub fn new(subject: Subject, shows_output: bool) -> Self {
        Self {
            subject,
            shows_output,
            offset: 0,
            is_being_read: false,
            text: String::new(),
            readings: Vec::new(),
            cpu: None,
        }
    }

    /// Output that has been scrolled back stays still.
    pub fn read(&mut self, has_readings: bool) -> Option<Job> {
        if self.is_being_read || (self.shows_output && self.offset > 0) {
            return None;
        }
        self.is_being_read = true;
        Some(match &self.subject {
            Subject::Task(task) if !has_readings => Job::ReadSubagent(task.clone()),
            subject => Job::Read(subject.clone()),
        })
    }

    pub fn take_details(&mut self, details: TaskDetails, now: Time) {
        let before = self
            .cpu
            .replace((details.cpu_seconds, now))
            .filter(|(_, at)| now.since(*at).as_millis() > 200);
        let cpu_share = before.map(|(seconds, at)| {
            (details.cpu_seconds - seconds).max(0.) / now.since(at).as_secs_f64()
        });
        let facts = [details.in_words(cpu_share, now)]
            .into_iter()
            .chain(details.output_note);
        self.readings = facts.map(|fact| (DIM, fact)).collect();
        self.take_text(
            details
                .output
                .filter(|output| !output.trim().is_empty())
                .unwrap_or("No output yet".into()),
        );
    }

    pub fn take_text(&mut self, text: String) {
        self.is_being_read = false;
        if !text.is_empty() {
            self.text = text;
        }
    }

    pub fn scroll(&mut self, steps: isize) {
        self.offset =
            self.offset
                .saturating_add_signed(if self.shows_output { -steps } else { steps });
    }

    /// `facts` are the lines that go above the text.
    pub fn lines(&mut self, facts: Text, width: usize, height: usize) -> Vec<Text> {
        let mut head = paragraphs(
            facts.iter().chain(&self.readings),
            width,
            if self.shows_output { 2 } else { usize::MAX },
        );
        head.truncate(if self.shows_output {
            height / 2
        } else {
            usize::MAX
        });
        let mut body = paragraphs([&(PLAIN, self.text.clone())], width, usize::MAX);
        if !body.is_empty() {
            head.push(vec![(DIM, "─".repeat(width))]);
        }
        if !self.shows_output {
            body.splice(..0, head.drain(..));
        }
        let room = height.saturating_sub(head.len());
        let spare = body.len().saturating_sub(room);
        self.offset = self.offset.min(spare);
        let first = if self.shows_output {
            spare - self.offset
        } else {
            self.offset
        };
        head.into_iter()
            .chain(body.into_iter().skip(first).take(room))
            .collect()
    }
}

/// Each is wrapped, to at most `most` lines.
pub fn paragraphs<'a>(
    texts: impl IntoIterator<Item = &'a (Style, String)>,
    width: usize,
    most: usize,
) -> Vec<Text> {
    let steers = |c: char| (c.is_control() && c != '\n') || is_bidi_control(c);
    let mut lines = Vec::new();
    for (style, text) in texts {
        let text = text.trim_end().replace('\t', "    ").replace(steers, " ");
        let wrapped = text.lines().flat_map(|line| wrap(line, width));
        lines.extend(
            wrapped
                .take(most)
                .map(|line| vec![(*style, line.to_owned())]),
        );
    }
    lines
}
