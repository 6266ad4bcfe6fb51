//! The CLI's command line.

use std::ffi::OsString;

use trueidle_lifecycle::SessionId;

/// Any other flag takes a value, unless the next word is a flag.
const SWITCHES: &str = "-c -h -p -v --allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader \
    --background --bare --bg --brief --chrome --continue --dangerously-skip-permissions --desktop \
    --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text --help \
    --ide --include-hook-events --include-partial-messages --no-chrome --no-session-persistence --print \
    --replay-user-messages --restricted --safe-mode --strict-mcp-config --tmux --verbose --version";
/// These take every word up to the next flag.
const LISTS: &str = "--add-dir --allowed-tools --allowedTools --betas --disallowed-tools --disallowedTools --file \
    --mcp-config --tools";
const CHOOSE_A_CONVERSATION: &str = "-c -r --continue --fork-session --from-pr --resume --session-id";
const SET_BY_THE_HOST: &str = "-p --input-format --output-format --print --verbose";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Whether `flag`, which is `--input-format` or `--output-format`, is set to `stream-json`.
pub fn streams(flag: &str, arguments: &[OsString]) -> bool {
    arguments.windows(2).any(|pair| pair[0] == flag && pair[1] == "stream-json")
        || arguments.iter().any(|word| *word == *format!("{flag}=stream-json"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Json,
    Stream,
}

/// The arguments of a `claude -p` command, taken apart so that a host can run it instead.
#[derive(Debug, PartialEq)]
pub struct OneShot {
    pub prompt: Option<String>,
    pub format: OutputFormat,
    /// Each flag with its values, and the words of a launcher such as `npx`.
    groups: Vec<Vec<String>>,
}

fn name_of(group: &[String]) -> &str {
    group[0].split('=').next().unwrap_or_default()
}

impl OneShot {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let is_flag = |word: &str| word.starts_with('-') && word.len() > 1;
        let mut parts = arguments.splitn(2, |word| word == "--");
        let (mut words, mut groups) = (parts.next().unwrap_or_default().iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            let most_values = match word {
                _ if !is_flag(word) || word.contains('=') || is_among(SWITCHES, word) => 0,
                _ if is_among(LISTS, word) => usize::MAX,
                _ => 1,
            };
            // A system prompt may well begin with a dash.
            let is_text = word.ends_with("system-prompt");
            let values =
                std::iter::from_fn(|| words.next_if(|next| is_text || !is_flag(next))).take(most_values);
            groups.push([word].into_iter().chain(values).cloned().collect::<Vec<_>>());
        }
        let value_of = |flag: &str| {
            let group = groups.iter().rfind(|group| name_of(group) == flag)?;
            group[0].split_once('=').map(|(_, value)| value).or(group.get(1).map(String::as_str))
        };
        if value_of("--input-format").is_some_and(|format| format != "text") {
            return Err(
                "`run` writes the agent's input itself; for a host of your own, use `trueidle wrap`".into()
            );
        }
        let format = match value_of("--output-format") {
            None | Some("text") => OutputFormat::Text,
            Some("json") => OutputFormat::Json,
            Some("stream-json") => OutputFormat::Stream,
            Some(other) => {
                return Err(format!("--output-format is text, json or stream-json, not \"{other}\""));
            }
        };
        let prompt = match parts.next().and_then(<[String]>::first) {
            Some(prompt) => Some(prompt.clone()),
            None => groups
                .iter()
                .rposition(|group| !is_flag(&group[0]))
                .map(|index| groups.remove(index).remove(0)),
        };
        Ok(Self { prompt, format, groups })
    }

    /// The arguments that run it with its input held open, in a new conversation or in `resume`.
    pub fn hosted(&self, resume: Option<&SessionId>) -> Vec<String> {
        let is_replaced = |name| {
            is_among(SET_BY_THE_HOST, name) || (resume.is_some() && is_among(CHOOSE_A_CONVERSATION, name))
        };
        let kept =
            self.groups.iter().filter(|group| !is_replaced(name_of(group))).flatten().map(String::as_str);
        let own = ["--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
        kept.chain(own)
            .chain(resume.into_iter().flat_map(|id| ["--resume", id.as_str()]))
            .map(str::to_owned)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<OneShot, String> {
        OneShot::parse(&shlex::split(line).unwrap())
    }

    #[test]
    fn the_prompt_is_found_among_flags_of_every_shape() {
        for line in [
            "-p 'Fix it'",
            "--model opus --verbose -p 'Fix it' --max-turns 3",
            "'Fix it' --allowedTools Bash Read --print",
            "--allowedTools Bash Read -p --append-system-prompt '- be brief' --effort=low 'Fix it'",
            "-p --add-dir a b -- 'Fix it'",
        ] {
            assert_eq!(parse(line).unwrap().prompt.as_deref(), Some("Fix it"), "{line}");
        }
        assert_eq!(parse("-p --allowedTools Bash Read").unwrap().prompt, None);
    }

    #[test]
    fn a_resume_replaces_the_flags_that_chose_the_conversation() {
        let command = parse("-p Go --session-id one --output-format=json --model opus").unwrap();
        let hosted = command.hosted(Some(&"two".into())).join(" ");
        assert_eq!(
            hosted,
            "--model opus --print --input-format stream-json --output-format stream-json --verbose --resume two"
        );
        assert_eq!(command.format, OutputFormat::Json);
    }

    #[test]
    fn formats_that_cannot_be_honoured_are_refused() {
        assert!(parse("-p --input-format stream-json").unwrap_err().contains("trueidle wrap"));
        assert!(parse("-p Go --output-format yaml").unwrap_err().contains("yaml"));
    }
}
