//! A reply as text and inline code, for a terminal or a short form.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;
use trueidle_lifecycle::text::Cut;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Span {
    pub text: String,
    pub is_code: bool,
}

impl Span {
    pub fn words(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_code: false,
        }
    }

    pub fn code(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_code: true,
        }
    }
}

pub fn join(spans: &[Span]) -> String {
    spans.iter().map(|span| span.text.as_str()).collect()
}

pub fn plain(markdown: &str) -> String {
    join(&spans(markdown))
}

/// As [`crate::text::shorten`], for text that has code in it.
pub fn shorten(spans: &[Span], limit: usize) -> Vec<Span> {
    let Some(cut) = Cut::of(&join(spans), limit) else {
        return spans.to_vec();
    };
    let mut writer = Writer::default();
    writer.copy(spans, cut.start);
    writer.write(cut.ellipsis, false);
    writer.copy(spans, cut.question);
    writer.spans
}

/// Each block begins a line.
pub fn spans(markdown: &str) -> Vec<Span> {
    let mut writer = Writer::default();
    let mut in_code_block = false;
    // The next number of each open list that has numbers.
    let mut lists: Vec<Option<u64>> = Vec::new();
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    for (event, source) in Parser::new_ext(markdown, options).into_offset_iter() {
        match event {
            Event::Text(text) if in_code_block => writer.write_lines(&text, true),
            Event::Text(text) | Event::InlineHtml(text) => writer.write(&text, false),
            Event::Html(text) => writer.write_lines(&text, false),
            Event::Code(text) => writer.write(&text, true),
            Event::TaskListMarker(is_done) => {
                writer.write(if is_done { "☑ " } else { "☐ " }, false)
            }
            _ if is_part_of_a_name(&event, &markdown[source.start..]) => writer.write("__", false),
            Event::Start(Tag::CodeBlock(_)) => {
                in_code_block = true;
                writer.gap = "\n";
            }
            Event::End(TagEnd::CodeBlock) => {
                in_code_block = false;
                writer.gap = "\n";
            }
            Event::Start(Tag::List(first)) => lists.push(first),
            Event::End(TagEnd::List(_)) => _ = lists.pop(),
            Event::Start(Tag::Item) => {
                writer.gap = "\n";
                let number = lists
                    .last_mut()
                    .and_then(|next| next.replace(next.as_ref()? + 1));
                writer.write(
                    &number.map_or("• ".into(), |number| format!("{number}. ")),
                    false,
                );
            }
            Event::End(TagEnd::TableCell) => writer.gap = " · ",
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => writer.gap = "\n",
            _ => {}
        }
    }
    writer.spans
}

/// Models stress with asterisks. Bold in underscores is part of a name, as in `__init__.py`.
pub(super) fn is_part_of_a_name(event: &Event, source: &str) -> bool {
    matches!(
        event,
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
    ) && source.starts_with('_')
}

#[derive(Default)]
pub(super) struct Writer {
    spans: Vec<Span>,
    /// What goes before the next text, if any follows.
    gap: &'static str,
}

impl Writer {
    pub fn take(&mut self) -> Vec<Span> {
        std::mem::take(&mut self.spans)
    }

    pub fn ends_with(&self, text: &str) -> bool {
        self.spans
            .last()
            .is_some_and(|last| last.text.ends_with(text))
    }

    pub fn write(&mut self, text: &str, is_code: bool) {
        let gap = std::mem::take(&mut self.gap);
        if !gap.is_empty() && !self.spans.is_empty() {
            self.write(gap, false);
        }
        match self.spans.last_mut() {
            Some(last) if last.is_code == is_code => last.text.push_str(text),
            _ => self.spans.push(Span {
                text: text.to_owned(),
                is_code,
            }),
        }
    }

    /// `bytes` counts through all of the spans' text.
    fn copy(&mut self, spans: &[Span], bytes: Range<usize>) {
        let mut offset = 0;
        for span in spans {
            let within = |position: usize| position.saturating_sub(offset).min(span.text.len());
            let part = &span.text[within(bytes.start)..within(bytes.end)];
            if !part.is_empty() {
                self.write(part, span.is_code);
            }
            offset += span.text.len();
        }
    }

    fn write_lines(&mut self, text: &str, is_code: bool) {
        self.write(text.trim_end_matches('\n'), is_code);
        self.gap = "\n";
    }
}
