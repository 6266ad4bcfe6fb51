//! Text in columns, fitted to a terminal's width.

use anstyle::Style;
use trueidle_view::text::{one_line, short_line};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: usize = 2;

/// Of the terminal on standard output. A pipe has no limit.
pub fn width() -> usize {
    terminal_size::terminal_size_of(std::io::stdout())
        .map_or(usize::MAX, |(width, _)| width.0.into())
}

/// The longest start of `text` that takes at most `room` columns.
fn start_of(text: &str, room: usize) -> &str {
    let mut taken = 0;
    let end = text.char_indices().find(|(_, c)| {
        taken += c.width().unwrap_or(0);
        taken > room
    });
    let mut start = end.map_or(text, |(end, _)| &text[..end]);
    // A selector can widen the character before it.
    while start.width() > room {
        start = &start[..start.floor_char_boundary(start.len() - 1)];
    }
    start
}

pub fn clip(text: &str, room: usize) -> String {
    match room {
        _ if text.width() <= room => text.into(),
        0 => String::new(),
        _ => format!("{}…", start_of(text, room - 1).trim_end()),
    }
}

/// A reply as one line of at most `room` columns. It keeps its closing question.
pub fn reply(text: &str, room: usize) -> String {
    let mut characters = room;
    loop {
        let line = short_line(text, characters);
        // Some characters take two columns.
        match line.width().saturating_sub(room) {
            0 => return line,
            excess => characters = characters.saturating_sub(excess.div_ceil(2)),
        }
    }
}

/// One line of text as several, broken after a space where there is one.
pub fn wrap(mut text: &str, room: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let start = start_of(text, room.max(2));
        if start.len() == text.len() || start.is_empty() {
            lines.push(text);
            return lines;
        }
        let end = start
            .rfind(' ')
            .filter(|end| *end > start.len() / 2)
            .map_or(start.len(), |end| end + 1);
        lines.push(&text[..end]);
        text = &text[end..];
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub style: Style,
    text: String,
    /// This follows the text, and outlasts it when room is short.
    tail: String,
    /// What stands for it when it does not fit whole.
    short: Option<String>,
}

impl Cell {
    pub fn new(style: Style, text: &str) -> Self {
        Self {
            style,
            text: one_line(text, 400),
            tail: String::new(),
            short: None,
        }
    }

    pub fn with_tail(self, tail: String) -> Self {
        Self { tail, ..self }
    }

    pub fn or_short(self, short: &str) -> Self {
        Self {
            short: Some(one_line(short, 400)),
            ..self
        }
    }

    pub fn flush_right(self, width: usize) -> Self {
        if self.text.is_empty() {
            return self;
        }
        Self {
            text: format!("{:>width$}", self.text),
            ..self
        }
    }

    pub fn width(&self) -> usize {
        self.text.width() + self.tail.width()
    }

    pub fn within(&self, room: usize) -> String {
        match &self.short {
            Some(short) if self.width() > room => clip(short, room),
            _ => {
                let for_the_text = room.saturating_sub(self.tail.width()).max(room / 3);
                clip(&(clip(&self.text, for_the_text) + &self.tail), room)
            }
        }
    }
}

pub struct Table {
    rows: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new(rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let widest = |column: usize| {
            rows.iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        };
        Self {
            widths: (0..rows.first().map_or(0, Vec::len)).map(widest).collect(),
            rows,
        }
    }

    /// Each step is a column and the width to which it may shrink. They are taken in turn until the
    /// table fits. A column that has a short form, or may go, does so in one step.
    pub fn fit(mut self, room: usize, steps: &[(usize, usize)]) -> Self {
        let from_the_right = (0..self.widths.len())
            .rev()
            .flat_map(|column| [(column, 1), (column, 0)]);
        for (column, least) in steps.iter().copied().chain(from_the_right) {
            let total: usize = self
                .widths
                .iter()
                .filter(|width| **width > 0)
                .map(|width| width + GAP)
                .sum();
            let Some(excess @ 1..) = total.saturating_sub(GAP).checked_sub(room) else {
                break;
            };
            let is_all_or_nothing = least == 0 || self.rows[0][column].short.is_some();
            let width = self.widths[column];
            self.widths[column] = if is_all_or_nothing {
                least
            } else {
                width.saturating_sub(excess).max(least)
            }
            .min(width);
        }
        self
    }

    /// Each row's cells, padded to their columns.
    pub fn cells(&self) -> impl Iterator<Item = Vec<(Style, String, usize)>> {
        self.rows.iter().map(|row| {
            let shown = row
                .iter()
                .zip(&self.widths)
                .filter(|(_, width)| **width > 0);
            let padded = shown.map(|(cell, width)| {
                let text = cell.within(*width);
                let padding = width + GAP - text.width();
                (cell.style, text, padding)
            });
            padded.collect()
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let styled = |(style, text, padding): (Style, String, usize)| {
            if text.is_empty() {
                " ".repeat(padding)
            } else {
                format!("{style}{text}{style:#}{}", " ".repeat(padding))
            }
        };
        self.cells()
            .map(|row| {
                row.into_iter()
                    .map(styled)
                    .collect::<String>()
                    .trim_end()
                    .to_owned()
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::PLAIN;

    #[test]
    fn a_table_fits_any_width_and_keeps_a_tail_longest() {
        let table = |room| {
            let name = Cell::new(PLAIN, "日本語のテスト ❤\u{fe0f}❤\u{fe0f} suite")
                .with_tail(" (runaway)".into());
            let row = vec![
                Cell::new(PLAIN, "0123456789").or_short("0123"),
                name,
                Cell::new(PLAIN, "npm test"),
            ];
            Table::new([row])
                .fit(room, &[(0, 4), (2, 0), (1, 8)])
                .lines()
                .remove(0)
        };
        assert!((0..70).all(|room| table(room).width() <= room));
        assert_eq!(table(23), "0123  日本語… (runaway)");
    }

    #[test]
    fn wrapping_loses_nothing() {
        assert_eq!(
            wrap("one two three 日本語日本語", 9),
            ["one two ", "three ", "日本語日", "本語"]
        );
    }
}
