//! Writing to the terminal. Colour is dropped for a pipe and for `NO_COLOR`.

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use trueidle_lifecycle::{AlertKind, RestKind, SessionState, Time};
use trueidle_view::{Section, SessionView, text};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

pub fn state_style(session: &SessionView) -> Style {
    match (session.state, &session.last_rest) {
        _ if session.has_a_runaway() => AnsiColor::Red.on_default().bold(),
        _ if session.section == Section::NeedsYou => AnsiColor::Yellow.on_default(),
        (SessionState::Working, _) => AnsiColor::Blue.on_default(),
        (SessionState::Background, _) => AnsiColor::Magenta.on_default(),
        (SessionState::Idle | SessionState::Ended, Some(rest)) => alert_style(rest.kind),
        _ => DIM,
    }
}

pub fn alert_style(kind: AlertKind) -> Style {
    match kind {
        AlertKind::Done => AnsiColor::Green.on_default(),
        AlertKind::NeedsInput | AlertKind::Waiting => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Red.on_default(),
    }
}

pub fn rest_style(kind: RestKind) -> Style {
    match kind {
        RestKind::Done => alert_style(AlertKind::Done),
        RestKind::Stopped => DIM,
        _ => alert_style(AlertKind::Failed),
    }
}

pub fn local_time(at: Time, format: &str) -> String {
    let time = Timestamp::from_millisecond(at.as_millis()).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system())
        .strftime(format)
        .to_string()
}

pub fn line(text: &str) {
    write_line(anstream::stdout().lock(), text);
}

pub fn json(value: &impl serde::Serialize) {
    // JSON may leave these control characters bare, but a terminal would act on them.
    let escape = |c: char| {
        if c.is_control() {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    match serde_json::to_string(value) {
        Ok(json)
            if json.contains('\x7f') || (!json.is_ascii() && json.contains(char::is_control)) =>
        {
            write_line(
                std::io::stdout().lock(),
                &json.chars().map(escape).collect::<String>(),
            )
        }
        Ok(json) => write_line(std::io::stdout().lock(), &json),
        Err(error) => warn(&error.to_string()),
    }
}

pub fn bytes(bytes: &[u8]) {
    write(std::io::stdout().lock(), bytes);
}

fn write_line(out: impl Write, text: &str) {
    write(out, format!("{text}\n").as_bytes());
}

/// A reader that has gone, such as `head`, ends the command quietly.
fn write(mut out: impl Write, bytes: &[u8]) {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            warn(&format!("cannot write the output: {error}"));
            std::process::exit(1);
        }
    }
}

pub fn warn(message: &str) {
    _ = writeln!(
        std::io::stderr(),
        "trueidle: {}",
        text::one_line(message, 2000)
    );
}

/// A line for the person that is not the command's result.
pub fn note(text: &str) {
    _ = writeln!(anstream::stderr(), "{text}");
}
