//! The list and the history as lines.

use anstyle::{AnsiColor, Style};
use trueidle_lifecycle::{Ending, TaskRef, Time};
use trueidle_view::markdown::Span;
use trueidle_view::wording::{Listed, question_in_words};
use trueidle_view::{SessionView, Snapshot, TaskView, markdown};

use super::past::Past;
use super::subject::Subject;
use crate::fit::{Cell, Table};
use crate::output::{DIM, PLAIN, local_time, rest_style, state_style};
use crate::table::{label_cell, task_name_cell};

pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const ALARM: Style = AnsiColor::Red.on_default();
const INDENT: usize = 2;

/// Pieces of text, each in its style.
pub type Text = Vec<(Style, String)>;

#[derive(Default)]
pub struct Row {
    /// With none, it cannot be selected, and belongs to the row above.
    pub subject: Option<Subject>,
    pub text: Text,
}

/// The rows of a table, each in its turn.
fn texts(table: Table, indent: usize) -> std::vec::IntoIter<Text> {
    let text = |cells: Vec<(Style, String, usize)>| {
        let pieces = cells
            .into_iter()
            .flat_map(|(style, text, padding)| [(style, text), (PLAIN, " ".repeat(padding))]);
        [(PLAIN, " ".repeat(indent))]
            .into_iter()
            .chain(pieces)
            .collect()
    };
    table.cells().map(text).collect::<Vec<_>>().into_iter()
}

fn line(subject: Option<Subject>, indent: usize, style: Style, text: &str, width: usize) -> Row {
    let text = Cell::new(style, text).within(width.saturating_sub(indent));
    Row {
        subject,
        text: vec![(PLAIN, " ".repeat(indent)), (style, text)],
    }
}

fn problems(problems: &[String], width: usize) -> Vec<Row> {
    problems
        .iter()
        .map(|problem| {
            line(
                Some(Subject::Problem(problem.clone())),
                0,
                WARNING,
                problem,
                width,
            )
        })
        .collect()
}

pub fn of_list(snapshot: &Snapshot, width: usize, now: Time) -> Vec<Row> {
    let list = snapshot.in_order();
    let headings = Table::new(list.iter().map(|listed| heading(*listed, now)));
    let mut headings = texts(headings.fit(width, &[(3, 12), (2, 0), (3, 0), (0, 8)]), 0);
    let sessions = list.iter().filter_map(|listed| listed.session());
    let tasks = Table::new(sessions.flat_map(|session| {
        session
            .tasks
            .iter()
            .map(move |task| task_cells(session, task, now))
    }));
    let mut tasks = texts(
        tasks.fit(
            width.saturating_sub(INDENT),
            &[(3, 16), (2, 36), (3, 0), (2, 24), (1, 0)],
        ),
        INDENT,
    );
    let mut rows = problems(&snapshot.problems, width);
    let mut section = None;
    for listed in &list {
        if section.replace(listed.section()) != Some(listed.section()) {
            if !rows.is_empty() {
                rows.push(Row::default());
            }
            rows.push(line(
                None,
                0,
                DIM.bold(),
                &listed.section().heading().to_uppercase(),
                width,
            ));
        }
        rows.push(Row {
            subject: Some(Subject::of(*listed)),
            text: headings.next().unwrap_or_default(),
        });
        rows.extend(below(*listed, width));
        for (session, task) in listed
            .session()
            .iter()
            .flat_map(|session| session.tasks.iter().map(move |task| (session, task)))
        {
            rows.push(Row {
                subject: Some(Subject::Task(task.target(session))),
                text: tasks.next().unwrap_or_default(),
            });
            rows.extend(
                task.alarm()
                    .map(|alarm| line(None, 2 * INDENT, ALARM, &alarm, width)),
            );
        }
    }
    let more = snapshot.more_ended;
    if more > 0 {
        rows.push(line(
            None,
            0,
            DIM,
            &format!("{more} more have finished: see the history."),
            width,
        ));
    }
    if list.is_empty() {
        rows.push(line(
            None,
            0,
            DIM,
            &format!("{}.", snapshot.no_sessions()),
            width,
        ));
    }
    rows
}

pub fn of_history(past: &Past, width: usize) -> Vec<Row> {
    let Some(entries) = &past.entries else {
        return Vec::new();
    };
    let headings = Table::new(past.shown().map(|rest| {
        vec![
            Cell::new(DIM, &local_time(rest.at, "%b %d %H:%M")),
            label_cell(Listed::Ended(rest)),
            Cell::new(rest_style(rest.kind), &rest.state_with_duration()),
            Cell::new(PLAIN, if rest.unseen { "new" } else { "" }),
        ]
    }));
    let mut rows = problems(&entries.problems, width);
    for (rest, text) in past.shown().zip(texts(headings.fit(width, &[(1, 8)]), 0)) {
        rows.push(Row {
            subject: Some(Subject::of(Listed::Ended(rest))),
            text,
        });
        rows.extend(below(Listed::Ended(rest), width));
    }
    let closing = match (past.shown().count(), past.matching().count()) {
        (0, _) if entries.rests.is_empty() => "There is no history.".into(),
        (0, _) => "Nothing matches.".into(),
        (shown, all) if shown < all => format!("{} more. A filter finds them.", all - shown),
        _ => return rows,
    };
    rows.push(line(None, 0, DIM, &closing, width));
    rows
}

pub fn heading(listed: Listed, now: Time) -> Vec<Cell> {
    let state = match listed {
        Listed::Session(session) => Cell::new(state_style(session), &session.state_with_time(now)),
        Listed::Ended(entry) => Cell::new(rest_style(entry.kind), &entry.state_with_time(now)),
    };
    vec![
        label_cell(listed),
        state,
        Cell::new(DIM, listed.profile().name),
        Cell::new(DIM, listed.title().unwrap_or_default()),
    ]
}

/// A session's question, or else `reply`.
pub fn words(listed: Listed, reply: &[Span]) -> (Style, String) {
    let question = listed.session().and_then(|session| {
        Some(question_in_words(
            session.question.as_ref()?,
            session.cwd.as_deref(),
        ))
    });
    match question {
        Some((_, about)) => (WARNING, markdown::join(&about)),
        None => (PLAIN, markdown::join(reply)),
    }
}

fn below(listed: Listed, width: usize) -> Vec<Row> {
    let (style, words) = words(listed, &listed.excerpt());
    let words = crate::fit::reply(&words, width.saturating_sub(INDENT));
    let is_brief = listed.section() == trueidle_view::Section::Idle || words.trim().is_empty();
    let ended_tasks = listed.badly_ended_tasks().into_iter().map(|ended_task| {
        let subject = Subject::EndedTask(TaskRef {
            session: listed.key().clone(),
            task: ended_task.id.clone(),
        });
        let style = if ended_task.how == Ending::Failed {
            ALARM
        } else {
            DIM
        };
        line(Some(subject), INDENT, style, &ended_task.label(), width)
    });
    (!is_brief)
        .then(|| line(None, INDENT, style, &words, width))
        .into_iter()
        .chain(ended_tasks)
        .collect()
}

fn task_cells(session: &SessionView, task: &TaskView, now: Time) -> Vec<Cell> {
    let mut name = task_name_cell(session, task, 80);
    name.style = match task {
        TaskView {
            runaway: Some(_), ..
        } => ALARM,
        _ if task.ignored || session.disconnected_since.is_some() => DIM,
        _ => PLAIN,
    };
    vec![
        Cell::new(PLAIN, &task.timing(now)).flush_right(7),
        Cell::new(DIM, task.kind.name()),
        name,
        Cell::new(DIM, &markdown::join(&task.detail(session))),
    ]
}
