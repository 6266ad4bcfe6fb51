//! An agent's command line, read as its own parser reads it.

use std::iter::Peekable;

/// Which flags take which words. Each field lists names, with spaces between them.
#[derive(Debug)]
pub struct Syntax {
    pub switches: &'static str,
    /// These flags take the next word, even if it begins with a dash.
    pub valued: &'static str,
    /// These flags take the next word unless it begins with a dash. So does a flag that is in no
    /// list.
    pub optional: &'static str,
    /// These flags take every word up to a flag.
    pub lists: &'static str,
    /// A list takes its first word even if that begins with a dash.
    pub lists_need_a_value: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Flag {
    pub name: String,
    /// As they were given, the flag's own first.
    pub words: Vec<String>,
}

/// What of an agent's command line goes into the one that resumes its conversation.
#[derive(Debug)]
pub struct Resuming {
    pub syntax: Syntax,
    /// The flags that chose the conversation or its folder, or that belong to the first prompt.
    pub left_out: &'static str,
    /// The variables that choose its settings or limit it, apart from the one that names its root.
    /// None holds a secret.
    pub variables: &'static [&'static str],
    /// The variables that may limit it too, and may hold a secret. They are never typed or shown.
    pub private_variables: &'static [&'static str],
    /// A resumed session shows itself before its next prompt.
    pub is_listed_at_once: bool,
}

/// The flags to start an agent with again.
#[derive(Debug, Default, PartialEq)]
pub struct KeptFlags {
    pub words: Vec<String>,
    /// Why they may not be what was meant, as a sentence.
    pub doubt: Option<String>,
}

pub(crate) fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub(crate) fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.len() > 1
}

impl Flag {
    pub fn value(&self) -> Option<&str> {
        self.words
            .get(1)
            .map(String::as_str)
            .or(self.words[0].split_once('=').map(|(_, value)| value))
    }
}

impl Syntax {
    /// Returns the flags, and the other words.
    pub(crate) fn parse(&self, arguments: &[String]) -> Result<(Vec<Flag>, Vec<String>), String> {
        let mut words = arguments.iter().cloned().peekable();
        let mut flags = Vec::new();
        let mut operands = Vec::new();
        while let Some(word) = words.next() {
            if word == "--" {
                operands.extend(&mut words);
            } else if is_flag(&word) {
                let (switches, last) = self.unbundle(word);
                flags.extend(switches.into_iter().map(|name| Flag {
                    words: vec![name.clone()],
                    name,
                }));
                flags.push(self.take_flag(last, &mut words)?);
            } else {
                operands.push(word);
            }
        }
        Ok((flags, operands))
    }

    fn take_flag(
        &self,
        word: String,
        rest: &mut Peekable<impl Iterator<Item = String>>,
    ) -> Result<Flag, String> {
        let name = match word.strip_prefix("--") {
            Some(_) => word.split('=').next().unwrap_or_default().to_owned(),
            None if is_among(self.switches, &word) => word.clone(),
            None => word.chars().take(2).collect(),
        };
        let takes_words = name == word && !is_among(self.switches, &name);
        let mut words = vec![word];
        if takes_words {
            let is_a_list = is_among(self.lists, &name);
            if is_among(self.valued, &name) || (is_a_list && self.lists_need_a_value) {
                words.push(rest.next().ok_or_else(|| format!("{name} needs a value"))?);
            } else {
                words.extend(rest.next_if(|next| !is_flag(next)));
            }
            words.extend(std::iter::from_fn(|| {
                rest.next_if(|next| is_a_list && !is_flag(next))
            }));
        }
        Ok(Flag { name, words })
    }

    /// Splits the leading switches off a word such as `-cp` or `-pnName`.
    pub(crate) fn unbundle(&self, mut word: String) -> (Vec<String>, String) {
        let mut switches = Vec::new();
        while let Some((first, rest)) = word
            .split_at_checked(2)
            .filter(|(first, rest)| is_among(self.switches, first) && !rest.is_empty())
        {
            switches.push(first.to_owned());
            word = format!("-{rest}");
        }
        (switches, word)
    }

    fn knows(&self, name: &str) -> bool {
        [self.switches, self.valued, self.optional, self.lists]
            .iter()
            .any(|names| is_among(names, name))
    }
}

impl Resuming {
    pub fn kept_flags(&self, arguments: &[String]) -> KeptFlags {
        let (mut flags, operands) = match self.syntax.parse(arguments) {
            Ok(parsed) => parsed,
            Err(error) => {
                return KeptFlags {
                    words: Vec::new(),
                    doubt: Some(format!("Its flags cannot be read: {error}.")),
                };
            }
        };
        flags.retain(|flag| !is_among(self.left_out, &flag.name));
        let unknown = flags
            .iter()
            .find(|flag| flag.words.len() > 1 && !self.syntax.knows(&flag.name));
        let doubt = match unknown {
            Some(flag) => Some(format!(
                "The word after {} may be its value or the first prompt.",
                flag.name
            )),
            // Some parsers let a switch be turned off in this way.
            None if operands.iter().any(|word| word == "false") => {
                Some("A flag of its may be followed by \"false\".".into())
            }
            None => None,
        };
        KeptFlags {
            words: flags.into_iter().flat_map(|flag| flag.words).collect(),
            doubt,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(line: &str) -> KeptFlags {
        let words = shlex::split(line).unwrap();
        let spec = crate::specs()
            .find(|spec| spec.program == words[0])
            .unwrap();
        spec.command_line.unwrap().kept_flags(&words[1..])
    }

    #[test]
    fn the_limits_stay_and_the_prompt_and_the_choice_of_conversation_go() {
        for (line, flags) in [
            (
                "claude 'Fix it' --disallowedTools Bash Edit -c",
                "--disallowedTools Bash Edit",
            ),
            (
                "claude -w fix --permission-mode plan --resume one --tools '' -- 'Fix it'",
                "--permission-mode plan --tools ''",
            ),
            (
                "codex resume one -s read-only -c a=b --search 'Fix it' -i one.png two.png",
                "-s read-only -c a=b --search",
            ),
            (
                "copilot --deny-tool shell write --available-tools -i 'Fix it' --resume=one",
                "--deny-tool shell write --available-tools",
            ),
            (
                "qwen -sy -i 'Fix it' --exclude-tools a b --continue",
                "-s -y --exclude-tools a b",
            ),
            (
                "opencode shop --agent plan --prompt 'Fix it' -s one",
                "--agent plan",
            ),
            (
                "claude --new-switch --new-value=1 'Fix it'",
                "--new-switch --new-value=1",
            ),
        ] {
            assert_eq!(
                kept(line),
                KeptFlags {
                    words: shlex::split(flags).unwrap(),
                    doubt: None
                },
                "{line}"
            );
        }
    }

    #[test]
    fn a_word_that_may_be_a_value_or_the_prompt_is_a_doubt() {
        for line in [
            "claude --new-flag 'Fix it'",
            "qwen --yolo false",
            "codex --model",
        ] {
            assert!(kept(line).doubt.is_some(), "{line}");
        }
    }
}
