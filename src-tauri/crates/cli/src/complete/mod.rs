//! Shell completion. Each script asks `trueidle complete` for the live names, and else falls back
//! on clap's.

use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use trueidle_engine::Effort;
use trueidle_view::text::one_line;

use crate::arguments::Arguments;
use crate::look::Look;
use crate::names::{Named, Names};
use crate::output;

const MOST_OFFERS: usize = 500;
/// A longer name, such as a whole script, is no help.
const LONGEST_OFFER: usize = 120;

pub fn script(shell: Shell) {
    let mut fixed = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "trueidle", &mut fixed);
    let fixed = String::from_utf8_lossy(&fixed);
    let in_front =
        |live: &str| fixed.replacen("_trueidle() {", &format!("{live}\n_trueidle_fixed() {{"), 1);
    let script = match shell {
        Shell::Bash => in_front(include_str!("live.bash")),
        Shell::Zsh => in_front(include_str!("live.zsh")),
        Shell::Fish => format!("{fixed}{}", include_str!("live.fish")),
        _ => fixed.to_string(),
    };
    output::bytes(script.as_bytes());
}

/// `words` follow the program's name, and the last is being typed. It never connects to another
/// machine.
pub fn offer(shell: Shell, words: &[String]) -> anyhow::Result<()> {
    let Some((typed, before)) = words.split_last() else {
        return Ok(());
    };
    let Some(wanted) = wanted_after(before).filter(|_| !typed.starts_with('-')) else {
        return Ok(());
    };
    let quote = typed.chars().next().filter(|c| matches!(c, '\'' | '"'));
    let start = typed
        .trim_start_matches(['\'', '"'])
        .replace('\\', "")
        .to_lowercase();
    let mut look = Look::here()?;
    look.survey(Effort::None);
    let offers = match wanted.as_str() {
        "session" => offers_of(&Names::of_sessions(&look.snapshot), &start),
        "task" => offers_of(&Names::of_tasks(&look.snapshot), &start),
        _ => {
            let hosts = look
                .snapshot
                .machines
                .into_iter()
                .map(|machine| (machine.host, "machine".into()));
            hosts
                .filter(|(host, _)| host.to_lowercase().starts_with(&start))
                .collect()
        }
    };
    for (word, about) in offers {
        output::line(&if shell == Shell::Bash {
            for_bash(&word, quote)
        } else {
            format!("{word}\t{about}")
        });
    }
    Ok(())
}

/// "session", "task" or "machine", if the next word is one of those.
fn wanted_after(words: &[String]) -> Option<String> {
    let mut command = Arguments::command();
    let mut words = words.iter();
    let mut positionals = 0;
    command.build();
    let mut command = &command;
    let kind_of = |argument: &Arg| {
        let name = argument.get_value_names()?.first()?.to_lowercase();
        matches!(name.as_str(), "session" | "task" | "machine").then_some(name)
    };
    while let Some(word) = words.next() {
        let option = command.get_arguments().find(|argument| {
            argument
                .get_long()
                .is_some_and(|long| *word == format!("--{long}"))
        });
        if let Some(inner) = command.find_subcommand(word) {
            command = inner;
        } else if let Some(option) = option.filter(|option| option.get_action().takes_values()) {
            if words.next().is_none() {
                return kind_of(option);
            }
            positionals += usize::from(kind_of(option).is_some());
        } else if !word.starts_with('-') {
            positionals += 1;
        }
    }
    kind_of(command.get_positionals().nth(positionals)?)
}

/// Each means one thing, and comes with a few words on it.
fn offers_of(names: &Names, start: &str) -> Vec<(String, String)> {
    let mut offers = Vec::<(String, String)>::new();
    for named @ Named {
        name,
        id,
        key,
        pid,
        projects,
        about,
        ..
    } in names.all.iter().take(MOST_OFFERS)
    {
        // Pids and projects would only crowd a list of everything.
        let others = pid.iter().chain(projects).filter(|_| !start.is_empty());
        let id = if names.means(id, named) { id } else { key };
        for word in [name, id].into_iter().chain(others) {
            let is_plain = *word == one_line(word, LONGEST_OFFER) && !word.starts_with('-');
            let is_new = offers.iter().all(|(offered, _)| offered != word);
            if word.to_lowercase().starts_with(start)
                && is_plain
                && is_new
                && names.means(word, named)
            {
                offers.push((
                    word.clone(),
                    one_line(if word == name { about } else { name }, 60),
                ));
            }
        }
    }
    offers
}

/// Bash inserts an offer as it is, and an agent chose these words. `quote` is the one that is open.
fn for_bash(word: &str, quote: Option<char>) -> String {
    let escape = |c: char| match (quote, c) {
        (Some('\''), '\'') => r"'\''".into(),
        (Some('"'), '!') => r#""\!""#.into(),
        (Some('"'), '"' | '$' | '`' | '\\') => format!("\\{c}"),
        (None, _) if c.is_ascii() && !c.is_ascii_alphanumeric() && !"-_./+%".contains(c) => {
            format!("\\{c}")
        }
        _ => c.to_string(),
    };
    word.chars().map(escape).collect()
}
