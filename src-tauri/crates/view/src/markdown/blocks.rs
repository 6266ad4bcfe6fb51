//! A whole reply, as paragraphs, lists, code and tables.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

use super::spans::{Span, Writer, is_part_of_a_name};

/// Blocks do not nest, so no reply can exhaust the stack. `depth` counts the lists around one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Block {
    Heading {
        spans: Vec<Span>,
    },
    Paragraph {
        spans: Vec<Span>,
        depth: usize,
    },
    Item {
        spans: Vec<Span>,
        depth: usize,
        /// `None` for a bullet.
        #[cfg_attr(feature = "typescript", ts(type = "number | null"))]
        number: Option<u64>,
    },
    Code {
        text: String,
        depth: usize,
    },
    /// The first row is the head.
    Table {
        rows: Vec<Vec<Vec<Span>>>,
    },
}

/// It parses no further than is asked for.
pub fn blocks(markdown: &str) -> impl Iterator<Item = Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut builder = Builder::default();
    Parser::new_ext(markdown, options)
        .into_offset_iter()
        .filter_map(move |(event, source)| {
            if is_part_of_a_name(&event, &markdown[source.start..]) {
                builder.text.write("__", false);
            }
            builder.take_in(event)
        })
}

#[derive(Default)]
struct Builder {
    /// Of the block or the cell that is open.
    text: Writer,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// An item has begun, and has no block yet.
    is_at_an_items_start: bool,
    rows: Vec<Vec<Vec<Span>>>,
    link: Option<String>,
}

impl Builder {
    /// Returns the block that the event completes.
    fn take_in(&mut self, event: Event) -> Option<Block> {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text.write(&text, false);
            }
            Event::Code(text) => self.text.write(&text, true),
            Event::SoftBreak | Event::HardBreak => self.text.write("\n", false),
            Event::TaskListMarker(is_done) => {
                self.text.write(if is_done { "☑ " } else { "☐ " }, false);
            }
            Event::Start(tag) => return self.begin(tag),
            Event::End(tag) => return self.end(tag),
            _ => {}
        }
        None
    }

    /// An item of a tight list has no paragraph, so its text ends where its next block begins.
    fn begin(&mut self, tag: Tag) -> Option<Block> {
        match tag {
            Tag::List(first) => {
                let before = self.prose();
                self.lists.push(first);
                return before;
            }
            Tag::CodeBlock(_) | Tag::Heading { .. } | Tag::HtmlBlock | Tag::BlockQuote(_) => {
                return self.prose();
            }
            Tag::Table(_) => return self.prose(),
            Tag::Item => self.is_at_an_items_start = true,
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            Tag::Link { dest_url, .. } => self.link = Some(dest_url.into_string()),
            _ => {}
        }
        None
    }

    fn end(&mut self, tag: TagEnd) -> Option<Block> {
        match tag {
            TagEnd::Paragraph | TagEnd::Item => return self.prose(),
            TagEnd::Heading(_) => {
                return Some(Block::Heading {
                    spans: self.text.take(),
                });
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let text = super::join(&self.text.take());
                return Some(Block::Code {
                    text: text.trim_end_matches('\n').to_owned(),
                    depth: self.lists.len(),
                });
            }
            TagEnd::Table => {
                return Some(Block::Table {
                    rows: std::mem::take(&mut self.rows),
                });
            }
            TagEnd::TableCell => self.rows.last_mut()?.push(self.text.take()),
            TagEnd::List(_) => _ = self.lists.pop(),
            // A link cannot be followed from here, so its address is shown.
            TagEnd::Link => {
                let address = self.link.take()?;
                if !self.text.ends_with(&address) {
                    self.text.write(&format!(" ({address})"), false);
                }
            }
            _ => {}
        }
        None
    }

    fn prose(&mut self) -> Option<Block> {
        let spans = Some(self.text.take()).filter(|spans| !spans.is_empty())?;
        let depth = self.lists.len();
        if !std::mem::take(&mut self.is_at_an_items_start) {
            return Some(Block::Paragraph { spans, depth });
        }
        let next_number = self.lists.last_mut()?;
        let number = *next_number;
        *next_number = number.map(|number| number + 1);
        Some(Block::Item {
            spans,
            depth,
            number,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_keeps_its_paragraphs_lists_code_and_tables() {
        let reply = "## Done\n\nSee [the run](https://ci.test/1) and `a.rs`.\n\n3. One\n   - Inner\n4. Two\n\n\
            ```sh\nmake\n  test\n```\n\n| A |\n|---|\n| 1 |\n\n<script>alert(1)</script>";
        let words = |text: &str| vec![Span::words(text)];
        let item = |text, depth, number| Block::Item {
            spans: words(text),
            depth,
            number,
        };
        let code = |text: &str| Block::Code {
            text: text.into(),
            depth: 0,
        };
        let linked = Span::words("See the run (https://ci.test/1) and ");
        assert_eq!(
            Vec::from_iter(blocks(reply)),
            [
                Block::Heading {
                    spans: words("Done")
                },
                Block::Paragraph {
                    spans: vec![linked, Span::code("a.rs"), Span::words(".")],
                    depth: 0
                },
                item("One", 1, Some(3)),
                item("Inner", 2, None),
                item("Two", 1, Some(4)),
                code("make\n  test"),
                Block::Table {
                    rows: vec![vec![words("A")], vec![words("1")]]
                },
                code("<script>alert(1)</script>"),
            ]
        );
    }
}
