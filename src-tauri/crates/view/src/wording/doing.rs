//! A tool call in words.

use std::path::Path;

use trueidle_lifecycle::{Doing, Question, Verb};

use crate::markdown::Span;
use crate::text;

const SUBJECT_CHARACTERS: usize = 200;

/// Returns words such as "editing `src/cart.rs`", to follow other words.
pub fn phrase(doing: &Doing, cwd: Option<&str>) -> Vec<Span> {
    let verb = match doing.verb {
        Verb::Run => "running ",
        Verb::Edit => "editing ",
        Verb::Read => "reading ",
        Verb::Search => "searching for ",
        Verb::Fetch => "fetching ",
        Verb::Delegate => "delegating: ",
        Verb::Ask => "asking: ",
        Verb::Use => "using ",
    };
    let subject = text::one_line(subject_within(doing, cwd), SUBJECT_CHARACTERS);
    let is_code = !matches!(doing.verb, Verb::Delegate | Verb::Ask);
    vec![
        Span::words(verb),
        Span {
            text: subject,
            is_code,
        },
    ]
}

fn subject_within<'a>(doing: &'a Doing, cwd: Option<&str>) -> &'a str {
    let folder = cwd.filter(|_| matches!(doing.verb, Verb::Edit | Verb::Read));
    folder
        .and_then(|cwd| Path::new(&doing.subject).strip_prefix(cwd).ok()?.to_str())
        .unwrap_or(&doing.subject)
}

/// What is asked, and what about.
pub fn question_in_words(question: &Question, cwd: Option<&str>) -> (&'static str, Option<Span>) {
    let Some(about) = &question.about else {
        return (
            "Waiting for your answer",
            question.text.clone().map(Span::code),
        );
    };
    let asks = match about.verb {
        Verb::Ask => return ("It asks:", Some(Span::words(&about.subject))),
        Verb::Run => "May it run this?",
        Verb::Edit => "May it write this file?",
        Verb::Read => "May it read this file?",
        Verb::Search => "May it search for this?",
        Verb::Fetch => "May it fetch this?",
        Verb::Delegate | Verb::Use => {
            return (
                "May it use this tool?",
                question.text.clone().map(Span::code),
            );
        }
    };
    (asks, Some(Span::code(subject_within(about, cwd))))
}
