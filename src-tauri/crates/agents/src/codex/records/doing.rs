//! What a call does. In code mode every call is a script named `exec`, which calls the real tools.

use serde::de::DeserializeOwned;
use trueidle_lifecycle::{Doing, Verb};

const PATCH_HEADINGS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];

/// The tool that a script calls first, and the script from its arguments on. Any other call stays
/// as it is.
pub fn unwrap<'a>(tool: &'a str, input: &'a str) -> (&'a str, &'a str) {
    let inner = input.split("tools.").skip(1).find_map(|rest| {
        let (name, arguments) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
        arguments.starts_with('(').then_some((name, arguments))
    });
    inner.filter(|_| tool == "exec").unwrap_or((tool, input))
}

/// `input` is JSON, a patch or a script.
pub fn doing_of(tool: &str, input: &str) -> Doing {
    let (tool, arguments) = unwrap(tool, input);
    let (verb, subject) = match tool {
        "exec_command" => (Verb::Run, text_named("cmd", arguments)),
        // A script may set its patch up before the call.
        "apply_patch" => (Verb::Edit, first_file_of(input)),
        "spawn_agent" => (Verb::Delegate, text_named("task_name", arguments)),
        "request_user_input" => (Verb::Ask, text_named("question", arguments)),
        _ => (Verb::Use, None),
    };
    subject.map_or_else(
        || Doing::new(Verb::Use, tool),
        |subject| Doing::new(verb, &subject),
    )
}

fn text_named(key: &str, source: &str) -> Option<String> {
    values_named(key, source).next()
}

pub fn number_named(key: &str, source: &str) -> Option<u64> {
    values_named(key, source).next()
}

/// The values of a key, quoted or bare, that are written as in JSON.
fn values_named<T: DeserializeOwned>(key: &str, source: &str) -> impl Iterator<Item = T> {
    source.match_indices(key).filter_map(move |(start, _)| {
        let value = source[start + key.len()..]
            .trim_start_matches('"')
            .trim_start()
            .strip_prefix(':')?;
        serde_json::Deserializer::from_str(value)
            .into_iter()
            .next()?
            .ok()
    })
}

/// The commands that a call may run. `None` if its script makes one up as it goes.
pub fn commands_in(tool: &str, input: &str) -> Option<Vec<String>> {
    let starts = if tool == "exec" {
        input.matches("exec_command").count()
    } else {
        usize::from(tool == "exec_command")
    };
    let commands: Vec<String> = values_named("cmd", input).filter(|_| starts > 0).collect();
    (commands.len() >= starts).then_some(commands)
}

fn first_file_of(patch: &str) -> Option<String> {
    let start = PATCH_HEADINGS
        .iter()
        .filter_map(|heading| Some(patch.find(heading)? + heading.len()))
        .min()?;
    // Inside a script's string, a line ends with an escape.
    Some(
        patch[start..]
            .lines()
            .next()?
            .split("\\n")
            .next()?
            .to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_by_the_tool_that_it_calls() {
        for (script, verb, subject) in [
            (
                r#"text(await tools.exec_command({"yield_time_ms": 8, "cmd": "echo \"a\""}));"#,
                Verb::Run,
                "echo \"a\"",
            ),
            (
                r#"await tools.exec_command({cmd: "cargo test"})"#,
                Verb::Run,
                "cargo test",
            ),
            (
                "await tools.exec_command({cmd: name})",
                Verb::Use,
                "exec_command",
            ),
            (
                r#"const p = "*** Begin Patch\n*** Add File: tools.md\n+x"; await tools.apply_patch(p)"#,
                Verb::Edit,
                "tools.md",
            ),
            ("text(1 + 1)", Verb::Use, "exec"),
        ] {
            assert_eq!(
                doing_of("exec", script),
                Doing::new(verb, subject),
                "{script}"
            );
        }
    }
}
