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

/// What a question needs of the person, and what it is about.
pub fn question_in_words(question: &Question, cwd: Option<&str>) -> (&'static str, Vec<Span>) {
    let text = Vec::from_iter(question.text.clone().map(Span::code));
    let (needs, about) = match &question.about {
        None => ("Needs you", text),
        Some(call) => {
            let subject = Span::code(subject_within(call, cwd));
            let to = |deed: &str| vec![Span::words(deed), subject.clone()];
            match call.verb {
                Verb::Ask => ("Needs an answer", vec![Span::words(&call.subject)]),
                Verb::Run => ("Needs approval", vec![subject]),
                Verb::Edit => ("Needs approval", to("Write ")),
                Verb::Read => ("Needs approval", to("Read ")),
                Verb::Search => ("Needs approval", to("Search for ")),
                Verb::Fetch => ("Needs approval", to("Fetch ")),
                Verb::Delegate | Verb::Use => ("Needs approval", text),
            }
        }
    };
    if question.guessed {
        ("May be waiting for you", about)
    } else {
        (needs, about)
    }
}
