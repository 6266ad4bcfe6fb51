//! Untrusted text, times and amounts, made fit to show.

mod short;

use std::time::Duration;

pub(crate) use short::Cut;
pub use short::{for_alert, short_line, shorten};

/// Untrusted text as one line of at most `limit` characters, with nothing that could steer a
/// terminal or reorder the text around it.
pub fn one_line(text: &str, limit: usize) -> String {
    let is_break = |c: char| c.is_whitespace() || c.is_control() || is_bidi_control(c);
    let words = text.split(is_break).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// An embedding, override or isolate. The marks are left out: they do no more than a letter would.
pub fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The last part of a session's folder.
pub fn project_name(cwd: Option<&str>) -> String {
    let name = cwd.map(|cwd| cwd.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(cwd));
    one_line(name.unwrap_or("session"), 40)
}

/// Such as "0:07", "47:12", "2:14:40" or "3d 4h".
pub fn clock(span: Duration) -> String {
    let seconds = span.as_secs();
    match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60) {
        (0, 0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (0, hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
        (days, hours, ..) => format!("{days}d {hours}h"),
    }
}

/// Such as "7 s", "4 min 12 s" or "2 h 14 min".
pub fn span(span: Duration) -> String {
    let seconds = span.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds} s"),
        (0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (hours, minutes, _) => format!("{hours} h {minutes} min"),
    }
}

/// Such as "7 s", "4 min" or "2 h 14 min".
pub(crate) fn rough_span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ 60..3600 => format!("{} min", seconds / 60),
        _ => span(length),
    }
}

/// Such as "7 s ago", "4 min ago" or "3 days ago".
pub fn ago(span: Duration) -> String {
    match span.as_secs() / 60 {
        0 => format!("{} s ago", span.as_secs()),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// Such as "1 task" or "2 tasks".
pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Such as "512 B" or "1.5 GiB".
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let number = format!("{:.1}", bytes as f64 / 1024_f64.powi(power.cast_signed()));
    format!("{} {}", number.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}
