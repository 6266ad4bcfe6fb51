//! An alert through the terminal: its bell, and the sequence that has it show a notification.

use std::env;
use std::fs::File;
use std::io::{self, Write};

use trueidle_view::text::one_line;

use super::notice::{APP_NAME, BODY_CHARACTERS, Notice};

/// Standard output may be a pipe that a script reads.
const DEVICE: &str = if cfg!(windows) { "CONOUT$" } else { "/dev/tty" };

#[derive(Clone, Copy)]
struct Dialect {
    /// The terminal knows OSC 777. All others are sent OSC 9.
    has_titles: bool,
    is_in_tmux: bool,
}

/// This machine's desktop, if it has one, is not where the person sits.
pub(super) fn is_away_from_the_desktop() -> bool {
    !crate::desktop::exists() || env::var_os("SSH_TTY").is_some()
}

pub(super) fn ring(notice: &Notice) -> io::Result<()> {
    let name = env::var("TERM").unwrap_or_default();
    let dialect = Dialect {
        has_titles: name.starts_with("rxvt")
            || name.starts_with("foot")
            || env::var_os("VTE_VERSION").is_some(),
        is_in_tmux: env::var_os("TMUX").is_some(),
    };
    let bell = if notice.sound.is_some() { "\x07" } else { "" };
    // In one write, so that it cannot land inside what is being drawn.
    let bytes = sequence(&notice.summary, &notice.body, dialect) + bell;
    File::options()
        .write(true)
        .open(DEVICE)?
        .write_all(bytes.as_bytes())
}

fn sequence(summary: &str, body: &str, dialect: Dialect) -> String {
    let [summary, body] = [summary, body].map(|text| one_line(text, BODY_CHARACTERS));
    // Our name comes first, since some terminals take a leading number for a command.
    let command = match (dialect.has_titles, body.is_empty()) {
        (true, _) => format!("777;notify;{};{body}", summary.replace(';', ",")),
        (_, true) => format!("9;{APP_NAME}: {summary}"),
        _ => format!("9;{APP_NAME}: {summary}. {body}"),
    };
    let sequence = format!("\x1b]{command}\x1b\\");
    if dialect.is_in_tmux {
        format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b"))
    } else {
        sequence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_text_cannot_leave_the_sequence_or_its_field() {
        let of = |has_titles, is_in_tmux| {
            sequence(
                "4;1",
                "a\x07\x1b\\b\u{9c}c",
                Dialect {
                    has_titles,
                    is_in_tmux,
                },
            )
        };
        assert_eq!(of(false, false), "\x1b]9;TrueIdle: 4;1. a \\b c\x1b\\");
        assert_eq!(
            of(true, true),
            "\x1bPtmux;\x1b\x1b]777;notify;4,1;a \\b c\x1b\x1b\\\x1b\\"
        );
    }
}
