//! The first prompt of a run: its argument, and what standard input holds.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use trueidle_system::child::{self, Pipe};

use super::inbox::{Inbox, Incoming, TICK};
use crate::exit::Exit;

/// As the bare command does, with a prompt in hand we wait only this long for more on standard
/// input.
const INPUT_WAIT: Duration = Duration::from_secs(3);
/// The bare command's limit.
const LONGEST_INPUT: usize = 10 << 20;

pub fn read(argument: Option<String>, inbox: &mut Inbox) -> anyhow::Result<String> {
    let sender = inbox.sender();
    let is_optional = argument.is_some();
    std::thread::spawn(move || _ = sender.send(Incoming::Piped(read_input(is_optional))));
    let piped = loop {
        if let Some(Incoming::Piped(piped)) = inbox.next(TICK) {
            break piped.context("cannot read the prompt from standard input")?;
        }
        if let Some((cause, _)) = inbox.interruption() {
            let message = "gave up waiting for the end of standard input".into();
            bail!(Exit {
                code: cause.exit_code(),
                message
            });
        }
    };
    ensure!(
        piped.len() <= LONGEST_INPUT,
        "standard input holds over {} MiB, which the agent refuses; name a file in the prompt instead",
        LONGEST_INPUT >> 20
    );
    let piped = String::from_utf8_lossy(&piped)
        .trim_start_matches('\u{feff}')
        .to_owned();
    let parts: Vec<_> = argument
        .into_iter()
        .chain([piped])
        .filter(|part| !part.trim().is_empty())
        .collect();
    if parts.is_empty() {
        bail!(Exit::usage(
            "there is no prompt; give it right after -p, or on standard input"
        ));
    }
    Ok(parts.join("\n"))
}

fn read_input(is_optional: bool) -> io::Result<Vec<u8>> {
    let mut piped = Vec::new();
    if !io::stdin().is_terminal() && (!is_optional || child::is_readable(&io::stdin(), INPUT_WAIT))
    {
        Pipe(io::stdin())
            .take(LONGEST_INPUT as u64 + 1)
            .read_to_end(&mut piped)?;
    }
    Ok(piped)
}
