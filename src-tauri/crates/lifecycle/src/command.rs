//! A command line may hold a secret, so alerts and logs name a command by its program alone.

use crate::{TaskId, text};

const NAME_CHARACTERS: usize = 80;
const LONGEST_PROGRAM: usize = 40;
/// The shell's own words. A command follows each of the first kind.
const KEYWORDS_BEFORE_A_COMMAND: [&str; 6] = ["!", "exec", "if", "time", "until", "while"];
const OTHER_KEYWORDS: [&str; 4] = ["case", "for", "function", "select"];

/// A task's description, or else its program.
pub fn name_for_alerts(description: Option<&str>, command: Option<&str>, id: &TaskId) -> String {
    let repeats_the_command = |description: &str| {
        let quoted = description.trim().trim_end_matches(['…', '.']);
        command.is_some_and(|command| {
            command.trim().starts_with(quoted) || description.contains(command.trim())
        })
    };
    match (description, command) {
        (Some(description), _) if !repeats_the_command(description) => {
            text::one_line(description, NAME_CHARACTERS)
        }
        (_, Some(command)) => program_of(command).unwrap_or("a command".into()),
        (_, None) => text::one_line(id.as_str(), NAME_CHARACTERS),
    }
}

/// The first program that a shell command runs, after any `cd`. `None` unless that is plain to see.
pub fn program_of(command: &str) -> Option<String> {
    let mut words = shlex::Shlex::new(command);
    loop {
        let word = words.next()?;
        // What these open may go on over several words.
        if word.contains(['(', '`', '$', '{']) || OTHER_KEYWORDS.contains(&word.as_str()) {
            return None;
        }
        if word == "cd" {
            words.find(|word| word == "&&" || word.ends_with(';'))?;
        } else if !is_an_assignment(&word) && !KEYWORDS_BEFORE_A_COMMAND.contains(&word.as_str()) {
            let path = word.trim_end_matches(';');
            let is_plain = path
                .chars()
                .all(|c| c.is_alphanumeric() || "/~._+-".contains(c));
            let name = path.rsplit('/').next().filter(|_| !path.starts_with('-'))?;
            return (is_plain && (1..=LONGEST_PROGRAM).contains(&name.len()))
                .then(|| name.to_owned());
        }
    }
}

fn is_an_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}
