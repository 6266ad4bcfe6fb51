//! The name of another machine, and the keys that its sessions have here.

use std::fmt;
use std::str::FromStr;

use trueidle_lifecycle::SessionKey;
use trueidle_system::System;
use trueidle_view::text;

use crate::shell;

/// A host and a key together become the name of a file.
const LONGEST_FILE_NAME: usize = 100;
const LONGEST_KEY: usize = 110;

/// A destination for `ssh` that can be neither an option nor, in a `ProxyCommand`, more than one
/// word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    name: String,
    file_name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("\"{name}\" is not a host: {reason}")]
pub struct NotAHost {
    name: String,
    reason: &'static str,
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

impl FromStr for Host {
    type Err = NotAHost;

    fn from_str(name: &str) -> Result<Self, NotAHost> {
        let refuse = |reason| {
            Err(NotAHost {
                name: text::one_line(name, 60),
                reason,
            })
        };
        let name = name.trim();
        if name.is_empty() {
            return refuse("it is empty");
        }
        if name.split(['@', '/']).any(|part| part.starts_with('-')) {
            return refuse("it would read as an option; put options in ~/.ssh/config");
        }
        if !name
            .chars()
            .all(|c| is_plain(c) || c.is_alphanumeric() || "@:/[]%+=,".contains(c))
        {
            return refuse(
                "give a name, USER@NAME or ssh://USER@NAME:PORT, and put options in ~/.ssh/config",
            );
        }
        let escape = |byte: u8| match char::from(byte) {
            c if is_plain(c) => c.to_string(),
            _ => format!("%{byte:02X}"),
        };
        let file_name: String = name.bytes().map(escape).collect();
        if file_name.len() > LONGEST_FILE_NAME {
            return refuse("it is too long; give it a shorter name in ~/.ssh/config");
        }
        Ok(Self {
            name: name.to_owned(),
            file_name,
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Host {
    /// The names in the settings that are hosts, each once.
    pub fn all_of(names: &[String]) -> Vec<Self> {
        let mut hosts = Vec::new();
        for host in names.iter().filter_map(|name| name.parse().ok()) {
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        hosts
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub(crate) fn login_command(&self) -> String {
        crate::shell::line(&["ssh", "-t", self.as_str()], trueidle_system::System::THIS)
    }

    pub(crate) fn file_name(&self) -> &str {
        &self.file_name
    }

    /// The key begins with no number, so it is never taken for a process of this machine.
    pub(super) fn key_here(&self, key_there: &SessionKey) -> SessionKey {
        format!("@{}+{key_there}", self.file_name).into()
    }

    /// `None` for a key that is not of this host.
    pub(super) fn key_there(&self, key_here: &SessionKey) -> Option<SessionKey> {
        Some(
            key_here
                .as_str()
                .strip_prefix('@')?
                .strip_prefix(&self.file_name)?
                .strip_prefix('+')?
                .into(),
        )
    }

    /// A command line that runs one of that machine's there, in a login shell and with a terminal.
    pub(super) fn command_here(&self, command_there: &str) -> String {
        let there = format!("$SHELL -lic {}", shell::quote(command_there, System::Linux));
        shell::line(&["ssh", "-t", &self.name, &there], System::THIS)
    }
}

pub(crate) fn is_of_another_machine(key: &SessionKey) -> bool {
    key.as_str().starts_with('@')
}

/// Whether a key that another machine has sent can be part of a file's name.
pub(super) fn is_usable(key: &SessionKey) -> bool {
    (1..=LONGEST_KEY).contains(&key.as_str().len()) && key.as_str().chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_whatever_ssh_takes_but_never_an_option() {
        for name in [
            "box",
            " dev@box.lan\n",
            "ssh://dev@[::1]:2222",
            "fe80::1%eth0",
            "büro",
        ] {
            assert_eq!(name.parse::<Host>().unwrap().as_str(), name.trim());
        }
        let long = "a".repeat(101);
        for name in [
            "",
            "-oProxyCommand=x",
            "dev@-x",
            "ssh://-x",
            "box -p 22",
            "a;b",
            "$(x)",
            "a\nb",
            &long,
        ] {
            assert!(name.parse::<Host>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_key_from_there_names_no_process_here_and_leads_back_to_its_host_only() {
        let [host, other] = ["1-2", "1-2+3"].map(|name| name.parse::<Host>().unwrap());
        let key = host.key_here(&"3-4".into());
        assert_eq!(key.process(), None);
        assert_eq!(
            (host.key_there(&key), other.key_there(&key)),
            (Some("3-4".into()), None)
        );
        assert_eq!(host.key_there(&other.key_here(&"3-4".into())), None);
    }

    #[test]
    #[cfg(unix)]
    fn a_command_from_there_is_one_argument_of_ssh() {
        let command = "box"
            .parse::<Host>()
            .unwrap()
            .command_here("cd 'a b' && x\n'; rm \"$HOME\" #");
        let words = shlex::split(&command).unwrap();
        assert_eq!(
            (&words[..3], words.len()),
            (&["ssh", "-t", "box"].map(String::from)[..], 4)
        );
        assert_eq!(
            shlex::split(&words[3]).unwrap(),
            ["$SHELL", "-lic", "cd 'a b' && x?'; rm \"$HOME\" #"]
        );
    }
}
