//! Which of the view's words go where in the row of a session, or of a past rest.

use serde::Serialize;
use trueidle_lifecycle::{
    AgentId, AlertKind, Ending, RestKind, SessionKey, SessionState, TaskRef, Time,
};
use trueidle_view::markdown::{self, Span};
use trueidle_view::wording::{Listed, Offer, question_in_words};
use trueidle_view::{EndedTaskView, Finished, Section, SessionView};

use super::tasks::TaskRow;
use super::usage::Cost;

/// About two lines of the window at its usual width.
const SHORT_WORDS_CHARACTERS: usize = 110;

/// What the rows of one list share.
#[derive(Clone, Copy)]
pub struct Context {
    pub has_plugin: bool,
    /// The agent of most sessions, which need not say so.
    pub usual_agent: Option<AgentId>,
    pub now: Time,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SessionRow {
    key: SessionKey,
    label: String,
    folder: Option<String>,
    agent: Option<&'static str>,
    title: Option<String>,
    tone: Tone,
    state_label: String,
    state_with_time: String,
    question: Option<QuestionBox>,
    /// What it is doing, or what it last said.
    words: Vec<Span>,
    /// The words, shortened for a row that is not open.
    short_words: Vec<Span>,
    /// The reply to the person's own prompt, if a wake led to later words.
    prompt_reply: Vec<Span>,
    ended_tasks: Vec<EndedTaskRow>,
    cost: Option<Cost>,
    seen: Option<Offer>,
    /// Exactly one of these two is there.
    live: Option<Live>,
    past: Option<Past>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Live {
    terminal: Offer,
    interrupt: Offer,
    stop_all: Offer,
    reset: Offer,
    tasks: Vec<TaskRow>,
    /// While it is, what the session has done can change with no other sign.
    is_at_work: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Past {
    at: Time,
    facts: String,
    resume: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
enum Tone {
    NeedsYou,
    Working,
    Background,
    Good,
    Bad,
    Plain,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct QuestionBox {
    asks: &'static str,
    about: Vec<Span>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct EndedTaskRow {
    target: TaskRef,
    name: String,
    fate: String,
    is_a_failure: bool,
    may_have_output: bool,
}

impl SessionRow {
    pub fn new(listed: Listed, context: Context) -> Self {
        let ended_task = |ended: EndedTaskView| EndedTaskRow {
            fate: ended.fate(),
            is_a_failure: ended.how == Ending::Failed,
            may_have_output: ended.may_have_output(),
            target: TaskRef {
                session: listed.key().clone(),
                task: ended.id,
            },
            name: ended.name,
        };
        let (folder, profile, tone, state_with_time, past) = match listed {
            Listed::Session(session) => (
                &session.cwd,
                session.profile,
                tone_of(session),
                session.state_with_time(context.now),
                None,
            ),
            Listed::Ended(entry) => (
                &entry.cwd,
                entry.profile,
                tone_of_rest(entry.kind),
                entry.state_with_time(context.now),
                Some(Past::of(entry)),
            ),
        };
        let words = listed.words();
        let question = listed
            .session()
            .and_then(|session| session.question.as_ref());
        let question = question.map(|question| question_in_words(question, folder.as_deref()));
        Self {
            key: listed.key().clone(),
            label: listed.label().to_owned(),
            folder: folder.clone(),
            agent: Some(profile.short_name).filter(|name| {
                context.usual_agent != Some(listed.agent())
                    && !listed.label_parts().any(|part| part == *name)
            }),
            title: listed.title().map(str::to_owned),
            tone,
            state_label: listed.state(),
            state_with_time,
            question: question.map(|(asks, about)| QuestionBox {
                asks,
                about: Vec::from_iter(about),
            }),
            short_words: markdown::shorten(&words, SHORT_WORDS_CHARACTERS),
            words,
            prompt_reply: listed.prompt_reply(),
            ended_tasks: listed
                .badly_ended_tasks()
                .into_iter()
                .map(ended_task)
                .collect(),
            cost: Cost::of(listed.usage()),
            seen: listed.offer_seen(),
            live: listed.session().map(|session| Live::of(session, context)),
            past,
        }
    }
}

impl Live {
    fn of(
        session: &SessionView,
        Context {
            has_plugin, now, ..
        }: Context,
    ) -> Self {
        let tasks = session.tasks.iter().zip(session.hints(has_plugin, now));
        Self {
            terminal: session.offer_terminal(),
            interrupt: session.offer_interrupt(),
            stop_all: session.offer_stop_all(),
            reset: session.offer_reset(),
            tasks: tasks
                .map(|(task, hint)| TaskRow::new(session, task, hint, now))
                .collect(),
            is_at_work: session.turn_running
                || session.tasks.iter().any(|task| task.kind.is_agent()),
        }
    }
}

impl Past {
    fn of(rest: &Finished) -> Self {
        Self {
            at: rest.at,
            facts: rest.facts(),
            resume: rest.resume.clone(),
        }
    }
}

fn tone_of(session: &SessionView) -> Tone {
    match (session.rest().map(|rest| rest.kind), session.state) {
        _ if session.section == Section::NeedsYou => Tone::NeedsYou,
        (Some(AlertKind::Done), _) => Tone::Good,
        (Some(_), _) => Tone::Bad,
        (_, SessionState::Working) => Tone::Working,
        (_, SessionState::Background) => Tone::Background,
        _ => Tone::Plain,
    }
}

fn tone_of_rest(kind: RestKind) -> Tone {
    match kind {
        RestKind::Done => Tone::Good,
        RestKind::Stopped => Tone::Plain,
        RestKind::Failed | RestKind::Unfinished | RestKind::Stalled => Tone::Bad,
    }
}
