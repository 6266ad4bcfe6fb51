//! A tool call in words.

use std::path::Path;

use crate::markdown::Span;
use crate::{Doing, Question, SessionState, SessionView, Verb, command, text};

const SUBJECT_CHARACTERS: usize = 200;

impl Doing {
    /// Such as "editing `src/cart.rs`", to follow other words.
    pub fn phrase(&self, cwd: Option<&str>) -> Vec<Span> {
        let verb = match self.verb {
            Verb::Run => "running ",
            Verb::Edit => "editing ",
            Verb::Read => "reading ",
            Verb::Search => "searching for ",
            Verb::Fetch => "fetching ",
            Verb::Delegate => "delegating: ",
            Verb::Ask => "asking: ",
            Verb::Use => "using ",
        };
        let subject = text::one_line(self.subject_within(cwd), SUBJECT_CHARACTERS);
        vec![
            Span::words(verb),
            Span { text: subject, is_code: !matches!(self.verb, Verb::Delegate | Verb::Ask) },
        ]
    }

    fn subject_within(&self, cwd: Option<&str>) -> &str {
        let folder = cwd.filter(|_| matches!(self.verb, Verb::Edit | Verb::Read));
        folder
            .and_then(|cwd| Path::new(&self.subject).strip_prefix(cwd).ok()?.to_str())
            .unwrap_or(&self.subject)
    }
}

impl Question {
    /// What an alert says of it. A call that is not known may be a command, so nothing is said of that.
    pub fn text_for_alerts(&self) -> Option<String> {
        let Doing { verb, subject } = self.about.as_ref()?;
        let deed = match verb {
            Verb::Ask => return Some(subject.clone()),
            Verb::Run => format!("run {}", command::program_of(subject).unwrap_or("a command".into())),
            Verb::Edit => format!("write {subject}"),
            Verb::Read => format!("read {subject}"),
            Verb::Search => "search".into(),
            Verb::Fetch => "fetch a page".into(),
            Verb::Delegate => "start a subagent".into(),
            Verb::Use => format!("use {subject}"),
        };
        Some(format!("Needs approval to {deed}."))
    }

    /// What is asked, and what about.
    pub fn in_words(&self, cwd: Option<&str>) -> (&'static str, Option<Span>) {
        let Some(about) = &self.about else {
            return ("Waiting for your answer", self.text.clone().map(Span::code));
        };
        let asks = match about.verb {
            Verb::Ask => return ("It asks:", Some(Span::words(&about.subject))),
            Verb::Run => "May it run this?",
            Verb::Edit => "May it write this file?",
            Verb::Read => "May it read this file?",
            Verb::Search => "May it search for this?",
            Verb::Fetch => "May it fetch this?",
            Verb::Delegate | Verb::Use => {
                return ("May it use this tool?", self.text.clone().map(Span::code));
            }
        };
        (asks, Some(Span::code(about.subject_within(cwd))))
    }
}

impl SessionView {
    /// What its model is doing, as a sentence. It is empty unless the session is working.
    pub fn activity(&self) -> Vec<Span> {
        let mut spans = match &self.doing {
            _ if self.state != SessionState::Working || !self.turn_running => return Vec::new(),
            Some(doing) => doing.phrase(self.cwd.as_deref()),
            None => vec![Span::words("thinking")],
        };
        spans[0].text[..1].make_ascii_uppercase();
        spans
    }
}
