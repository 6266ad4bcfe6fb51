//! A snapshot as aligned text.

use anstyle::Style;
use trueidle_lifecycle::text::one_line;
use trueidle_lifecycle::wording::{Badge, Listed};
use trueidle_lifecycle::{SessionView, Setback, Snapshot, TaskView, Time, markdown};
use unicode_width::UnicodeWidthStr;

use crate::output::{BOLD, DIM, PLAIN, rest_style, state_style};

pub type Row = Vec<(Style, String)>;

const WORDS_CHARACTERS: usize = 100;

pub fn render(snapshot: &Snapshot) -> Vec<String> {
    let (list, now) = (snapshot.in_order(), snapshot.at);
    let headings = align(list.iter().map(|listed| heading(*listed, now)).collect());
    let tasks = list.iter().filter_map(|listed| listed.session());
    let tasks = tasks.flat_map(|session| session.tasks.iter().map(move |task| task_row(session, task, now)));
    let mut tasks = align(tasks.collect()).into_iter();
    // One section needs no name.
    let has_sections = list.first().map(|it| it.section()) != list.last().map(|it| it.section());
    let (mut lines, mut section) = (Vec::new(), None);
    for (listed, heading) in list.iter().zip(headings) {
        if has_sections && section.replace(listed.section()) != Some(listed.section()) {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(format!("{DIM}{}{DIM:#}", listed.section().heading().to_uppercase()));
        }
        lines.push(heading);
        let words = Some(one_line(&words_of(*listed), WORDS_CHARACTERS)).filter(|words| !words.is_empty());
        let own_tasks = tasks.by_ref().take(listed.session().map_or(0, |session| session.tasks.len()));
        let setbacks = listed.setbacks();
        let below = words.into_iter().chain(setbacks.iter().map(setback_line)).chain(own_tasks);
        lines.extend(below.map(|line| format!("  {line}")));
    }
    let more = snapshot.more_ended;
    lines.extend(
        (more > 0).then(|| format!("{DIM}{more} more have finished: see `trueidle history`.{DIM:#}")),
    );
    lines
}

fn words_of(listed: Listed) -> String {
    let question = listed.session().and_then(|session| session.question.as_ref()?.text.clone());
    question.unwrap_or_else(|| markdown::join(&listed.words()))
}

pub fn setback_line(setback: &Setback) -> String {
    let id =
        setback.may_have_output().then(|| format!("  {DIM}{}{DIM:#}", one_line(setback.id.as_str(), 64)));
    format!("{}{}", one_line(&setback.label(), WORDS_CHARACTERS), id.unwrap_or_default())
}

fn heading(listed: Listed, now: Time) -> Row {
    let (state, agent, id) = match listed {
        Listed::Session(it) => ((state_style(it), it.state_with_wait(now)), it.agent, &it.id),
        Listed::Ended(it) => ((rest_style(it.kind), it.state_with_time(now)), it.agent, &it.session),
    };
    vec![
        (BOLD, one_line(listed.label(), usize::MAX)),
        state,
        (DIM, agent.name().into()),
        (DIM, one_line(id.as_str(), 64)),
        (PLAIN, one_line(listed.title().unwrap_or_default(), 50)),
    ]
}

fn task_row(session: &SessionView, task: &TaskView, now: Time) -> Row {
    let branch = if task.is_nested(session) { "└ " } else { "" };
    let badges = task.badges().filter(|badge| !matches!(badge, Badge::Woke(_)));
    let badges: String = badges.map(|badge| format!(" ({badge})")).collect();
    vec![
        (PLAIN, one_line(task.id.as_str(), 40)),
        (DIM, task.kind.name().into()),
        (PLAIN, format!("{:>7}", task.timing(now))),
        (PLAIN, format!("{branch}{}{badges}", one_line(task.name(), 40))),
        (DIM, one_line(&markdown::join(&task.detail(session)), 60)),
    ]
}

pub fn align(rows: Vec<Row>) -> Vec<String> {
    let columns = rows.first().map_or(0, Vec::len);
    let widths: Vec<_> =
        (0..columns).map(|column| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0)).collect();
    let line = |row: &Row| {
        let cells = row.iter().zip(&widths).map(|((style, text), width)| match text.is_empty() {
            true => " ".repeat(*width),
            false => format!("{style}{text}{style:#}{}", " ".repeat(width - text.width())),
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
