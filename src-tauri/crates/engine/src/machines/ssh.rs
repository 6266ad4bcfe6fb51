//! How the person's `ssh` is run, and what its failures mean.

use std::io;
use std::process::{Command, ExitStatus};

use trueidle_view::text::one_line;

use super::Host;

/// The login shell may be of any kind, and its `PATH` lacks what only an interactive one adds.
const SERVE: &str = "sh -c 'PATH=$HOME/.local/bin:$HOME/.cargo/bin:$PATH:/usr/local/bin:/opt/homebrew/bin; exec trueidle serve'";

/// All else is left to the person's configuration, host checking above all.
const OPTIONS: [&str; 10] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    // Our ssh uses a master that is there. As a master, it would take the person's shells with it
    // when it ends.
    "ControlMaster=no",
    "RemoteCommand=none",
    // A host that is set up as a tunnel would run no command. Clients before OpenSSH 8.7 lack the
    // three options for that, and our list of unknown ones replaces the person's own.
    "IgnoreUnknown=*",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
    "ConnectTimeout=15",
    // For an `ssh` whose link is frozen when we are killed.
    "ServerAliveInterval=15",
];

pub(super) fn command(host: &Host) -> Command {
    let mut command = Command::new("ssh");
    command
        .args(["-T", "-a", "-x"])
        .args(OPTIONS.iter().flat_map(|option| ["-o", option]));
    // The `ssh` of a `ProxyJump` gets none of these options.
    command
        .args(["--", host.as_str(), SERVE])
        .env("SSH_ASKPASS_REQUIRE", "never");
    command
}

/// Each reads as sentences, with the remedy if there is one.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("Cannot run ssh: {0}. Install an OpenSSH client.")]
    NoSsh(io::Error),
    #[error(
        "TrueIdle is not installed there. Put `trueidle` in ~/.local/bin, in ~/.cargo/bin or on its PATH."
    )]
    NotInstalled,
    #[error("The TrueIdle there is too old. Update it.")]
    TooOld,
    #[error("The TrueIdle here is too old for the one there. Update it.")]
    TooNew,
    #[error(
        "It refused your key, and TrueIdle never asks for a password. Load your key with `ssh-add`, or install it with `ssh-copy-id {0}`."
    )]
    KeyRefused(Host),
    #[error("Its host key is not known. Run `ssh {0}` once, and check the fingerprint.")]
    UnknownHostKey(Host),
    #[error("Its host key has changed. Run `ssh {0}`, which says what to do.")]
    ChangedHostKey(Host),
    #[error("It has not answered for {0} s.")]
    Silent(u64),
    #[error("It sent {0}.")]
    Garbled(&'static str),
    /// With the last thing that `ssh` or the program said.
    #[error("{0}.")]
    Closed(String),
}

impl LinkError {
    /// `said` is the end of what was printed on standard error.
    pub(super) fn of_exit(host: &Host, status: Option<ExitStatus>, said: &str) -> Self {
        let last_line = said.lines().map(str::trim).rfind(|line| !line.is_empty());
        match status.and_then(|status| status.code()) {
            Some(127) => Self::NotInstalled,
            Some(2) if said.contains("'serve'") => Self::TooOld,
            Some(255) if said.contains("REMOTE HOST IDENTIFICATION HAS CHANGED") => {
                Self::ChangedHostKey(host.clone())
            }
            Some(255) if said.contains("Host key verification failed") => {
                Self::UnknownHostKey(host.clone())
            }
            Some(255)
                if said.contains("Permission denied (")
                    || said.contains("authentication failures") =>
            {
                Self::KeyRefused(host.clone())
            }
            // Anything else on standard error may be a login script's.
            Some(1..) if last_line.is_some() => Self::Closed(one_line(
                last_line.unwrap_or_default().trim_end_matches('.'),
                200,
            )),
            _ => Self::Closed("The link has closed".into()),
        }
    }

    /// Trying again will not help until the person has done something.
    pub(super) fn needs_the_person(&self) -> bool {
        !matches!(self, Self::Silent(_) | Self::Garbled(_) | Self::Closed(_))
    }
}
