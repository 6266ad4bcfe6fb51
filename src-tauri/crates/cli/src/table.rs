//! A snapshot as aligned text.

use anstyle::Style;
use trueidle_lifecycle::text::one_line;
use trueidle_lifecycle::wording::Badge;
use trueidle_lifecycle::{SessionView, Snapshot, TaskView, Time};
use unicode_width::UnicodeWidthStr;

use crate::output::{BOLD, DIM, PLAIN, state_style};

type Row = Vec<(Style, String)>;

pub fn render(snapshot: &Snapshot) -> Vec<String> {
    let sessions = align(snapshot.sessions.iter().map(|session| session_row(session, snapshot.at)).collect());
    let tasks =
        snapshot.sessions.iter().flat_map(|session| session.tasks.iter().map(move |task| (session, task)));
    let mut tasks =
        align(tasks.map(|(session, task)| task_row(session, task, snapshot.at)).collect()).into_iter();
    let mut lines = Vec::new();
    for (session, heading) in snapshot.sessions.iter().zip(sessions) {
        lines.push(heading);
        let question = session.question.as_ref().and_then(|question| question.text.as_deref());
        lines.extend(question.or(session.last_words()).map(|words| format!("  {}", one_line(words, 100))));
        lines.extend(session.setbacks.iter().map(|setback| format!("  {}", setback.label())));
        lines.extend(tasks.by_ref().take(session.tasks.len()).map(|task| format!("  {task}")));
    }
    lines
}

fn session_row(session: &SessionView, now: Time) -> Row {
    vec![
        (BOLD, session.project()),
        (state_style(session), session.state_with_wait(now)),
        (DIM, session.agent.name().into()),
        (DIM, one_line(session.id.as_str(), 64)),
        (PLAIN, one_line(session.title.as_deref().unwrap_or_default(), 50)),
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
        (DIM, one_line(&task.detail().unwrap_or_default(), 60)),
    ]
}

fn align(rows: Vec<Row>) -> Vec<String> {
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
