//! The one part of a reply that a notification or a row has room for.

use trueidle_lifecycle::text::closing_question;

use super::blocks::{Block, blocks};
use super::spans::{Span, join};

/// For one line: the reply's closing question, or else its start.
pub fn gist(reply: &str) -> Vec<Span> {
    question_of(reply).unwrap_or_else(|| start_of(reply))
}

/// For a few lines: as [`gist`], but a question keeps the words before it in the first paragraph.
pub fn excerpt(reply: &str) -> Vec<Span> {
    let start = start_of(reply);
    match question_of(reply) {
        Some(question) if !join(&start).contains(&join(&question)) => question,
        _ => start,
    }
}

fn question_of(reply: &str) -> Option<Vec<Span>> {
    let question = &reply[closing_question(reply)?];
    // Bold that began in an earlier sentence, or ends in a later one, has only one of its marks here.
    let spans = if question.matches("**").count() % 2 == 1 {
        start_of(&question.replace("**", ""))
    } else {
        start_of(question)
    };
    Some(spans).filter(|spans| !spans.is_empty())
}

/// The first paragraph that says something by itself. Failing that, the first item, and then
/// whatever comes first.
fn start_of(reply: &str) -> Vec<Span> {
    let mut first_item = None;
    let mut first_other = None;
    for block in blocks(reply) {
        match block {
            Block::Paragraph { spans, depth: 0 } if !introduces_more(&spans) => {
                return first_item.unwrap_or(spans);
            }
            Block::Item { spans, .. } => _ = first_item.get_or_insert(spans),
            Block::Paragraph { spans, .. } | Block::Heading { spans } => {
                first_other.get_or_insert(spans);
            }
            Block::Code { text, .. } => _ = first_other.get_or_insert(vec![Span::code(text)]),
            Block::Table { .. } => {}
        }
    }
    first_item
        .or(first_other)
        .unwrap_or_else(|| super::spans(reply))
}

/// As in "Here is what changed:".
fn introduces_more(paragraph: &[Span]) -> bool {
    let text = join(paragraph);
    text.ends_with(':') && !text.contains(". ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_and_bullets_are_not_run_together() {
        for (reply, in_a_notification, in_a_row) in [
            (
                "## Summary\n\nAll **12** pass.\n\n- One\n- Two",
                "All 12 pass.",
                "All 12 pass.",
            ),
            (
                "Here is what changed:\n\n- Totals\n- Tax\n\nThat is all.",
                "Totals",
                "Totals",
            ),
            (
                "It is in. Shall I push?",
                "It is in. Shall I push?",
                "Shall I push?",
            ),
            (
                "It is in.\n\n- One\n\n**Next. Shall I push `main`?**",
                "Shall I push main?",
                "Shall I push main?",
            ),
            (
                "It is in.\n\n```\nmake… Shall I push?",
                "Shall I push?",
                "Shall I push?",
            ),
            ("# Done", "Done", "Done"),
            ("", "", ""),
        ] {
            assert_eq!(join(&excerpt(reply)), in_a_notification);
            assert_eq!(join(&gist(reply)), in_a_row);
        }
    }
}
