//! The CLI's command line, read as its own parser reads it.

use std::ffi::OsString;
use std::path::Path;

use trueidle_lifecycle::SessionId;

use crate::command_line::{Flag, Resuming, Syntax, is_among, is_flag};

/// The lists hold the flags that `--help` leaves out, too.
const SWITCHES: &str = "-c -d2e -h -p -v --allow-account-switch --allow-dangerously-skip-permissions \
    --ax-screen-reader --background --bare --bg --brief --chrome --continue --dangerously-skip-permissions \
    --debug-to-stderr --deep-link-origin --desktop --disable-slash-commands --enable-auth-status --enable-auto-mode \
    --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text --help --ide \
    --include-hook-events --include-partial-messages --init --init-only --maintenance --no-chrome \
    --no-session-persistence --plan-mode-required --print --replay-user-messages --reply-on-resume --restricted \
    --safe-mode --session-mirror --strict-mcp-config --tmux --verbose --version";
const VALUED: &str = "-n --advisor --agent --agents --append-subagent-system-prompt --append-system-prompt \
    --append-system-prompt-file --autocompact --debug-file --effort --environment --fallback-model --input-format \
    --json-schema --max-budget-usd --max-thinking-tokens --max-turns --model --name --output-format \
    --permission-mode --permission-prompt-tool --permission-prompts --plan-mode-instructions --plugin-dir \
    --plugin-url --remote-control-session-name-prefix --session-id --setting-sources --settings --system-prompt \
    --system-prompt-file --system-prompt-snapshot";
const OPTIONAL: &str = "-d --debug --prompt-suggestions --remote-control";
const LISTS: &str = "--add-dir --allowed-tools --allowedTools --betas --channels \
    --dangerously-load-development-channels --disallowed-tools --disallowedTools --file --mcp-config --tools";
const NEED_NO_PROMPT: &str = "-h -v --help --init-only --rewind-files --version";
const CHOOSE_A_CONVERSATION: &str = "-c -r --continue --fork-session --from-pr --resume --resume-drops-turn --resume-session-at --session-id";
const SET_BY_THE_HOST: &str = "-p --input-format --output-format --print --verbose";
const SCRIPT_EXTENSIONS: &str = "cjs js mjs py sh";

const SYNTAX: Syntax = Syntax {
    switches: SWITCHES,
    valued: VALUED,
    optional: OPTIONAL,
    lists: LISTS,
    lists_need_a_value: true,
};

pub const RESUMING: Resuming = Resuming {
    syntax: SYNTAX,
    left_out: "-c -p -r -w --background --bg --cloud --continue --file --fork-session --from-pr --input-format \
        --output-format --prefill --print --reply-on-resume --resume --resume-drops-turn --resume-session-at --session-id \
        --teleport --tmux --worktree",
    variables: &[
        "CLAUDE_CODE_SIMPLE",
        "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB",
        "CLAUDE_CODE_SHELL_PREFIX",
    ],
    private_variables: &[],
    is_listed_at_once: true,
};

/// Whether `flag`, which is `--input-format` or `--output-format`, is set to `stream-json`.
pub fn streams(flag: &str, arguments: &[OsString]) -> bool {
    arguments
        .windows(2)
        .any(|pair| pair[0] == flag && pair[1] == "stream-json")
        || arguments
            .iter()
            .any(|word| *word == *format!("{flag}=stream-json"))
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
    /// The words of a launcher such as `env` or `npx`, up to the agent's own arguments.
    launcher: Vec<String>,
    flags: Vec<Flag>,
}

impl OneShot {
    /// `program` may be the agent, or a launcher such as `npx`.
    pub fn of_program(program: &str, arguments: &[String]) -> Result<Self, String> {
        if names_the_agent(program) {
            Self::after(0, arguments)
        } else {
            Self::after(launcher_length(arguments), arguments)
        }
    }

    fn after(launcher_length: usize, arguments: &[String]) -> Result<Self, String> {
        let (launcher, own) = arguments.split_at(launcher_length);
        let (flags, operands) = SYNTAX.parse(own)?;
        let value_of = |name: &str| {
            flags
                .iter()
                .rfind(|flag| flag.name == name)
                .and_then(Flag::value)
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
                return Err(format!(
                    "--output-format is text, json or stream-json, not \"{other}\""
                ));
            }
        };
        // The agent ignores any further operands.
        Ok(Self {
            prompt: operands.into_iter().next(),
            format,
            launcher: launcher.to_vec(),
            flags,
        })
    }

    pub fn needs_a_prompt(&self) -> bool {
        !self
            .flags
            .iter()
            .any(|flag| is_among(NEED_NO_PROMPT, &flag.name))
    }

    /// With `--verbose`, the JSON is then an array of every message, and not the last result.
    pub fn is_verbose(&self) -> bool {
        self.flags.iter().any(|flag| flag.name == "--verbose")
    }

    /// The arguments that run it with its input held open, in a new conversation or in `resume`.
    pub fn hosted(&self, resume: Option<&SessionId>) -> Vec<String> {
        let is_replaced = |name| {
            is_among(SET_BY_THE_HOST, name)
                || (resume.is_some() && is_among(CHOOSE_A_CONVERSATION, name))
        };
        let kept = self
            .flags
            .iter()
            .filter(|flag| !is_replaced(&flag.name))
            .flat_map(|flag| &flag.words);
        let own = [
            "--print",
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
            "--verbose",
        ];
        let words = self
            .launcher
            .iter()
            .chain(kept)
            .map(String::as_str)
            .chain(own);
        words
            .chain(resume.into_iter().flat_map(|id| ["--resume", id.as_str()]))
            .map(str::to_owned)
            .collect()
    }
}

/// Whether `word` is the agent's program under any path, or its package or image in any version.
fn names_the_agent(word: &str) -> bool {
    let file = word.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = file.split(['.', '@', ':']).next().unwrap_or_default();
    is_among("claude claude-code trueidle-claude", name)
        && !is_flag(word)
        && !word.contains('=')
        && !file.contains(' ')
}

/// How many of the words come before the agent's own.
fn launcher_length(words: &[String]) -> usize {
    let is_print = |word: &String| {
        let (switches, last) = SYNTAX.unbundle(word.clone());
        switches
            .iter()
            .chain([&last])
            .any(|flag| is_among("-p --print", flag))
    };
    // A launcher may have a `-p` of its own, and may name the agent more than once, as `npx` does.
    let before_print = &words[..words.iter().rposition(is_print).unwrap_or(words.len())];
    if let Some(agent) = before_print.iter().rposition(|word| names_the_agent(word)) {
        return agent + 1;
    }
    // Nothing names the agent, so it may be the program itself, with the prompt before any flag.
    let leading = words.iter().take_while(|word| !is_flag(word)).count();
    let is_script = |word: &String| {
        let extension = Path::new(word)
            .extension()
            .and_then(|extension| extension.to_str());
        !word.contains(' ')
            && extension.is_some_and(|extension| is_among(SCRIPT_EXTENSIONS, extension))
    };
    let prompt_follows = OneShot::after(leading, words).is_ok_and(|rest| rest.prompt.is_some());
    match words[..leading].last() {
        Some(last) if !prompt_follows && !is_script(last) => leading - 1,
        _ => leading,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<OneShot, String> {
        let words = shlex::split(line).unwrap();
        OneShot::of_program(&words[0], &words[1..])
    }

    #[test]
    fn the_prompt_is_found_among_flags_of_every_shape() {
        for line in [
            "-p 'Fix it'",
            "--model opus --verbose -p 'Fix it' --max-turns 3",
            "'Fix it' --allowedTools Bash Read --print",
            "--allowedTools Bash Read -p --append-system-prompt '- be brief' --effort=low 'Fix it'",
            "-p --add-dir a b -- 'Fix it'",
            "-p --allowedTools=Bash 'Fix it' ignored -- 'ignored too'",
            "-cpn name 'Fix it' --add-dir claude",
            "-pnname -d2e 'Fix it'",
            "--debug --init -p 'Fix it'",
        ] {
            for program in ["claude", "./agent"] {
                let prompt = parse(&format!("{program} {line}")).unwrap().prompt;
                assert_eq!(prompt.as_deref(), Some("Fix it"), "{program} {line}");
            }
        }
        assert_eq!(
            parse("claude -p --allowedTools Bash Read").unwrap().prompt,
            None
        );
        assert_eq!(parse("claude -pd hooks").unwrap().prompt, None);
        assert_eq!(
            parse("env claude -p claude").unwrap().prompt.as_deref(),
            Some("claude")
        );
    }

    #[test]
    fn a_launchers_words_stay_as_they_are() {
        for launcher in [
            "env A=1 claude",
            "env -- /opt/my\\ tools/claude",
            "npx -y @anthropic-ai/claude-code@latest",
            "npx -p @anthropic-ai/claude-code claude",
            "docker run -i -p 80:80 -v claude:/data image claude",
            "node cli.js",
        ] {
            for (own, prompt) in [("-p", None), ("-p Go", Some("Go")), ("Go -p", Some("Go"))] {
                let command = parse(&format!("{launcher} {own}")).unwrap();
                assert_eq!(command.prompt.as_deref(), prompt, "{launcher} {own}");
                assert_eq!(
                    command.launcher,
                    shlex::split(launcher).unwrap()[1..],
                    "{launcher} {own}"
                );
            }
        }
    }

    #[test]
    fn a_resume_replaces_the_flags_that_chose_the_conversation() {
        let command =
            parse("claude -cp Go --session-id one --output-format=json -rone --model opus")
                .unwrap();
        let hosted = command.hosted(Some(&"two".into())).join(" ");
        assert_eq!(
            hosted,
            "--model opus --print --input-format stream-json --output-format stream-json --verbose --resume two"
        );
        assert_eq!(command.format, OutputFormat::Json);
    }

    #[test]
    fn commands_that_cannot_be_honoured_are_refused() {
        assert!(
            parse("claude -p --input-format stream-json")
                .unwrap_err()
                .contains("trueidle wrap")
        );
        assert!(
            parse("claude -p Go --output-format yaml")
                .unwrap_err()
                .contains("yaml")
        );
        assert!(
            parse("claude -p Go --model")
                .unwrap_err()
                .contains("--model needs a value")
        );
    }
}
