//! The whole screen as lines: a title, the list or a page, any message, and the keys.

use anstyle::{AnsiColor, Effects};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use trueidle_lifecycle::Time;
use unicode_width::UnicodeWidthStr;

use super::page::paragraphs;
use super::rows::{self, Row, Text, WARNING};
use super::state::{Dialog, State};
use super::subject::Cursor;
use crate::output::{BOLD, DIM, PLAIN};

const MARGIN: usize = 2;
const MOST_MESSAGE_LINES: usize = 4;

pub fn of(state: &mut State, width: usize, height: usize, now: Time) -> Vec<Line<'static>> {
    let message = match &state.dialog {
        Some(Dialog::Question(question, _)) => Some((WARNING.bold(), question.clone())),
        _ => state.message.clone().map(|message| (WARNING, message)),
    };
    let mut foot = paragraphs(&message, width, MOST_MESSAGE_LINES);
    foot.extend(key_lines(&keys(state), width));
    foot.truncate(height * 2 / 3);
    state.height = height.saturating_sub(foot.len() + 2);
    let mut lines = vec![drawn(title(state))];
    lines.extend(middle(state, width, now));
    lines.resize(state.height + 1, Line::default());
    lines.extend(
        [vec![(DIM, "─".repeat(width))]]
            .into_iter()
            .chain(foot)
            .map(drawn),
    );
    lines
}

fn title(state: &State) -> Text {
    let about = match (&state.snapshot, &state.past) {
        (None, _) => String::new(),
        (_, Some(past)) if past.is_being_filtered => format!("History · filter: {}_", past.filter),
        (_, Some(past)) if past.filter.is_empty() => "History".into(),
        (_, Some(past)) => format!("History · filter: {}", past.filter),
        (Some(snapshot), _) if snapshot.notifications_paused => {
            format!("{} · notifications paused", snapshot.summary())
        }
        (Some(snapshot), _) => snapshot.summary(),
    };
    vec![(BOLD, "TrueIdle  ".into()), (PLAIN, about)]
}

fn middle(state: &mut State, width: usize, now: Time) -> Vec<Line<'static>> {
    let height = state.height;
    let room = width.saturating_sub(MARGIN);
    if let Some(Dialog::Advice(advice)) = &state.dialog {
        let command = format!("\n{}", advice.command);
        return paragraphs(
            &[(PLAIN, advice.sentence.clone()), (BOLD, command)],
            width,
            height,
        )
        .into_iter()
        .map(drawn)
        .collect();
    }
    let facts = state
        .page
        .as_ref()
        .map(|page| super::facts::facts(state, &page.subject, now));
    if let Some((page, facts)) = state.page.as_mut().zip(facts) {
        return page
            .lines(facts, width, height)
            .into_iter()
            .map(drawn)
            .collect();
    }
    let rows = match (&state.past, &state.snapshot) {
        (Some(past), _) => rows::of_history(past, room),
        (_, Some(snapshot)) => rows::of_list(snapshot, room, now),
        _ => Vec::new(),
    };
    in_view(rows, state.cursor_mut(), width, height)
}

fn in_view(rows: Vec<Row>, cursor: &mut Cursor, width: usize, height: usize) -> Vec<Line<'static>> {
    let selected = rows
        .iter()
        .position(|row| row.subject.is_some() && row.subject == cursor.selected);
    if let Some(selected) = selected {
        // With a line on each side, such as its heading and its words.
        cursor.top = cursor
            .top
            .min(selected.saturating_sub(2))
            .max((selected + 3).saturating_sub(height))
            .min(selected);
    }
    cursor.top = cursor.top.min(rows.len().saturating_sub(height));
    let top = cursor.top;
    let last = rows.len().saturating_sub(1);
    let line = |(place, Row { mut text, .. }): (usize, Row)| {
        let mark = match place {
            _ if Some(place) == selected => "> ",
            _ if place == top && top > 0 => "↑ ",
            _ if place + 1 == top + height && place < last => "↓ ",
            _ => "  ",
        };
        text.insert(0, (PLAIN, mark.into()));
        if Some(place) != selected {
            return drawn(text);
        }
        let words: String = text.into_iter().map(|(_, piece)| piece).collect();
        let padding = " ".repeat(width.saturating_sub(words.width()));
        Line::from(Span::styled(words + &padding, Modifier::REVERSED))
    };
    rows.into_iter()
        .enumerate()
        .skip(top)
        .take(height)
        .map(line)
        .collect()
}

/// Each key, what it does, and whether it would do that now.
fn keys(state: &State) -> Vec<(String, &'static str, bool)> {
    let always = |keys: &[(&str, &'static str)]| {
        keys.iter()
            .map(|(key, does)| (key.to_string(), *does, true))
            .collect()
    };
    let deed = |key: char, does| {
        (
            key.to_string(),
            does,
            state.deed(key).is_some_and(|deed| deed.is_ok()),
        )
    };
    let task = state
        .subject()
        .and_then(|subject| state.task(subject))
        .map(|(_, task)| task);
    let mut keys = match (&state.dialog, &state.past) {
        (Some(Dialog::Question(..)), _) => return always(&[("y", "Yes"), ("n", "No")]),
        (Some(Dialog::Advice(advice)), _) if advice.resume.is_some() => {
            return always(&[("r", "Resume in its tmux pane"), ("Esc", "Back")]);
        }
        (Some(Dialog::Advice(..)), _) => return always(&[("Esc", "Back")]),
        (_, Some(past)) if past.is_being_filtered => {
            return always(&[("Enter", "Keep the filter"), ("Esc", "Clear it")]);
        }
        (_, Some(_)) => vec![deed('g', "Resume command")],
        (_, None) => vec![
            match task {
                Some(task) if task.needs_plugin => deed('p', "Install plugin"),
                _ => deed('s', "Stop"),
            },
            deed('S', "Stop all"),
            deed('i', "Interrupt"),
            deed('R', "Reset"),
            deed(
                'w',
                if task.is_some_and(|task| task.ignored) {
                    "Wait again"
                } else {
                    "Don’t wait"
                },
            ),
            deed('W', "Never wait"),
            deed('g', "Go to terminal"),
        ],
    };
    keys.extend([deed('m', "Seen"), deed('M', "All seen")]);
    let opens = if task.is_some_and(|task| task.has_readings()) {
        "Output"
    } else {
        "Open"
    };
    keys.extend::<Vec<_>>(match (&state.page, &state.past) {
        (Some(_), _) => always(&[("↑↓", "Scroll"), ("Esc", "Back"), ("q", "Quit")]),
        (_, Some(_)) => always(&[
            ("↑↓", "Move"),
            ("Enter", opens),
            ("/", "Filter"),
            ("Esc", "Back"),
            ("q", "Quit"),
        ]),
        _ => always(&[
            ("↑↓", "Move"),
            ("Enter", opens),
            ("h", "History"),
            ("q", "Quit"),
        ]),
    });
    keys
}

fn key_lines(keys: &[(String, &str, bool)], width: usize) -> Vec<Text> {
    let mut lines = Vec::<Text>::new();
    let mut taken = width;
    for (key, does, is_on) in keys {
        let needs = key.width() + 1 + does.width();
        if taken + needs > width {
            lines.push(Vec::new());
            taken = 0;
        }
        taken += needs + 2;
        let styles = if *is_on {
            (AnsiColor::Cyan.on_default().bold(), PLAIN)
        } else {
            (DIM, DIM)
        };
        if let Some(line) = lines.last_mut() {
            line.extend([(styles.0, key.clone()), (styles.1, format!(" {does}  "))]);
        }
    }
    lines
}

fn drawn(text: Text) -> Line<'static> {
    let span = |(style, piece): (anstyle::Style, String)| {
        let mut drawn = Style::new();
        if let Some(anstyle::Color::Ansi(colour)) = style.get_fg_color() {
            drawn = drawn.fg(Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).0));
        }
        let effects = [
            (Effects::BOLD, Modifier::BOLD),
            (Effects::DIMMED, Modifier::DIM),
        ];
        let modifiers = effects
            .into_iter()
            .filter(|(effect, _)| style.get_effects().contains(*effect));
        Span::styled(
            piece,
            drawn.add_modifier(modifiers.map(|(_, modifier)| modifier).collect()),
        )
    };
    text.into_iter().map(span).collect()
}
