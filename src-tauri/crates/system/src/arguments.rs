//! A process's arguments, from the bytes that the kernel gives for them.

use crate::Details;

impl Details {
    /// Each NUL ends one argument. A program that sets its title, as npm does, writes it over all
    /// of them and leaves the rest empty.
    pub fn of_command_line(bytes: &[u8]) -> Self {
        let line = String::from_utf8_lossy(bytes);
        let words: Vec<_> = line.split_terminator('\0').collect();
        match &words[..] {
            [title, padding @ ..]
                if !padding.is_empty() && padding.iter().all(|word| word.is_empty()) =>
            {
                let arguments = title.split_whitespace().map(str::to_owned).collect();
                Self {
                    arguments,
                    has_set_its_title: true,
                    ..Self::default()
                }
            }
            _ => Self {
                arguments: words.into_iter().map(str::to_owned).collect(),
                ..Self::default()
            },
        }
    }

    /// From macOS's `KERN_PROCARGS2`: the count of arguments, the program's path, padding, the
    /// arguments and then the environment. Only the count tells an argument from a variable. `None`
    /// if the bytes are cut short.
    pub fn of_procargs(bytes: &[u8], tags: &[&str]) -> Option<Self> {
        const ALIGNMENT: usize = 8;
        let (count, strings) = bytes.split_first_chunk()?;
        let count = usize::try_from(i32::from_ne_bytes(*count)).ok()?;
        // The padding is measured, since skipping NULs would also skip an empty first argument.
        let path_length = strings.iter().position(|byte| *byte == 0)? + 1;
        let strings = strings.get(path_length.next_multiple_of(ALIGNMENT)..)?;
        let (end_of_arguments, _) = strings
            .iter()
            .enumerate()
            .filter(|(_, byte)| **byte == 0)
            .nth(count.checked_sub(1)?)?;
        let (arguments, environment) = strings.split_at(end_of_arguments + 1);
        let environment = String::from_utf8_lossy(environment);
        // A title may leave more padding, and an empty string parts the environment from the
        // kernel's own notes.
        let variables = environment
            .trim_start_matches('\0')
            .split('\0')
            .take_while(|variable| !variable.is_empty());
        Some(Self::of_command_line(arguments).with_environment(variables, tags))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn procargs(count: i32, strings: &str) -> Details {
        let bytes = [
            &count.to_ne_bytes()[..],
            b"/bin/node\0\0\0\0\0\0\0",
            strings.as_bytes(),
        ]
        .concat();
        Details::of_procargs(&bytes, &["CLAUDE_PID"]).unwrap()
    }

    #[test]
    fn a_title_reads_as_its_words_and_an_empty_value_is_kept() {
        let titled = Details::of_command_line(b"npm run dev\0\0\0\0");
        assert!(titled.has_set_its_title && titled.arguments == ["npm", "run", "dev"]);
        let limited = Details::of_command_line(b"claude\0--tools\0\0");
        assert!(!limited.has_set_its_title && limited.arguments == ["claude", "--tools", ""]);
    }

    #[test]
    fn on_macos_a_variable_is_never_taken_for_an_argument() {
        let environment = "A_TOKEN=secret\0CLAUDE_PID=7\0\0CLAUDE_PID=8\0";
        let titled = procargs(4, &format!("npm run dev{}{environment}", "\0".repeat(20)));
        let limited = procargs(3, &format!("claude\0--setting-sources\0\0{environment}"));
        assert_eq!(titled.arguments, ["npm", "run", "dev"]);
        assert_eq!(limited.arguments, ["claude", "--setting-sources", ""]);
        for details in [titled, limited] {
            assert_eq!(details.tags, [("CLAUDE_PID".to_owned(), "7".to_owned())]);
        }
        assert!(procargs(1, "sh\0").hides_environment);
        assert!(Details::of_procargs(b"\x02\0\0\0/bin/sh\0sh\0", &[]).is_none());
    }
}
