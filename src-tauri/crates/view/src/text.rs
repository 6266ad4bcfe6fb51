//! Times, amounts and untrusted text, made fit to show.

use std::time::Duration;

pub use trueidle_lifecycle::text::{for_alert, is_bidi_control, one_line, short_line, shorten};

/// The last part of a session's folder.
pub fn project_name(cwd: Option<&str>) -> String {
    let name = cwd.map(|cwd| {
        cwd.rsplit(['/', '\\'])
            .find(|part| !part.is_empty())
            .unwrap_or(cwd)
    });
    one_line(name.unwrap_or("session"), 40)
}

/// Formats a span, such as "0:07", "47:12", "2:14:40" or "3d 4h".
pub fn clock(span: Duration) -> String {
    let seconds = span.as_secs();
    match (
        seconds / 86_400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
    ) {
        (0, 0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (0, hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
        (days, hours, ..) => format!("{days}d {hours}h"),
    }
}

/// Formats a span, such as "7 s", "4 min 12 s" or "2 h 14 min".
pub fn span(span: Duration) -> String {
    let seconds = span.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds} s"),
        (0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (hours, minutes, _) => format!("{hours} h {minutes} min"),
    }
}

/// Formats a span in its largest whole unit, such as "90 minutes", "5 hours" or "7 days".
pub fn whole_span(span: Duration) -> String {
    match (span.as_secs() / 60) as usize {
        minutes if minutes % 1440 == 0 => counted(minutes / 1440, "day", "days"),
        minutes if minutes % 60 == 0 => counted(minutes / 60, "hour", "hours"),
        minutes => counted(minutes, "minute", "minutes"),
    }
}

/// Formats a large count roughly, such as "950", "12.3k" or "1.2M".
pub fn amount(count: u64) -> String {
    let (unit, size) = match count {
        ..1000 => return count.to_string(),
        1000..999_500 => ("k", 1e3),
        999_500..999_500_000 => ("M", 1e6),
        _ => ("B", 1e9),
    };
    let number = count as f64 / size;
    let decimals = usize::from(number < 100.);
    let number = format!("{number:.decimals$}");
    format!("{}{unit}", number.trim_end_matches(".0"))
}

/// Formats an estimate of money, such as "≈$3.40".
pub fn dollars(usd: f64) -> String {
    if usd < 0.005 {
        "<$0.01".into()
    } else {
        format!("≈${usd:.2}")
    }
}

/// Formats a span roughly, such as "7 s", "4 min", "2 h 14 min" or "3 days".
pub fn rough_span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ 60..3600 => format!("{} min", seconds / 60),
        seconds @ 172_800.. => format!("{} days", seconds / 86_400),
        _ => span(length),
    }
}

/// Formats an age, such as "7 s ago", "4 min ago" or "3 days ago".
pub fn ago(span: Duration) -> String {
    match span.as_secs() / 60 {
        0 => format!("{} s ago", span.as_secs()),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// Formats a count, such as "1 task" or "2 tasks".
pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Formats a size, such as "512 B" or "1.5 GiB".
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let number = format!("{:.1}", bytes as f64 / 1024_f64.powi(power.cast_signed()));
    format!(
        "{} {}",
        number.trim_end_matches(".0"),
        ["B", "KiB", "MiB", "GiB", "TiB"][power as usize]
    )
}
