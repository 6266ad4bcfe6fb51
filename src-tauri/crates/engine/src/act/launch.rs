//! The command that picks a conversation up again. It must never let the agent do more than it
//! could before.

use std::path::Path;

use trueidle_agents::AgentSpec;
use trueidle_agents::command_line::Resuming;
use trueidle_agents::processes::ancestors;
use trueidle_lifecycle::{Process, Session};
use trueidle_system::{Details, Entry, ProcessTable, System, SystemTable, working_folder_of};

use crate::shell;

/// Between the process that the person started and the agent there may be this many of the agent's
/// own launchers.
const MOST_LAUNCHERS: usize = 3;
const INTERPRETERS: [&str; 6] = ["node", "nodejs", "bun", "sh", "bash", "dash"];
/// A terminal may cut a longer line short, and its last flags with it.
const LONGEST_TYPED_LINE: usize = 1000;

/// How an agent was started, less its first prompt.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    /// The process that the person started.
    pub pid: u32,
    /// The agent's program as it was called, if that was by a path.
    path: Option<String>,
    /// The program's name, the conversation and the flags.
    words: Vec<String>,
    variables: Vec<(String, String)>,
    cwd: Option<String>,
    /// Why it must not be typed for the person, as a sentence.
    doubt: Option<String>,
    pub is_listed_at_once: bool,
}

impl Launch {
    /// The agent must still live. `None` if nothing can be read of it.
    pub fn of(session: &Session, agent: Process, spec: &AgentSpec) -> Option<Self> {
        let resuming = spec.command_line?;
        let names = variables_of(spec, resuming);
        let own_session = SystemTable.find(agent.pid).ok()??.session;
        let lineage: Vec<(Entry, Details)> = ancestors(&SystemTable, agent.pid)
            .take(MOST_LAUNCHERS + 1)
            .map_while(|pid| {
                SystemTable
                    .find(pid)
                    .ok()?
                    .filter(|entry| entry.session == own_session)
            })
            .map_while(|entry| {
                SystemTable
                    .details(entry.id, &names)
                    .ok()?
                    .map(|details| (entry, details))
            })
            .collect();
        let is_the_agents = |(_, details): &&(Entry, Details)| {
            program_among(&details.arguments, spec.program).is_some()
        };
        let (entry, details) = lineage.iter().rfind(is_the_agents).or(lineage.first())?;
        let (private, variables) =
            details
                .tags
                .iter()
                .cloned()
                .partition::<Vec<_>, _>(|(name, _)| {
                    resuming.private_variables.contains(&name.as_str())
                });
        let mut launch = Self {
            pid: entry.id.pid,
            path: None,
            words: spec.resume_words(session.id()),
            variables,
            cwd: session.cwd().map(str::to_owned),
            doubt: None,
            is_listed_at_once: resuming.is_listed_at_once,
        };
        // The home is named only where it is not ours.
        launch
            .variables
            .retain(|(name, value)| name != "HOME" || std::env::var(name).as_ref() != Ok(value));
        let Some(index) =
            program_among(&details.arguments, spec.program).filter(|_| !details.has_set_its_title)
        else {
            launch.doubt = Some("The flags that it was started with cannot be read.".into());
            return Some(launch);
        };
        let program = Path::new(&details.arguments[index]);
        if program.components().count() > 1 {
            launch.path = Some(
                working_folder_of(entry.id.pid)
                    .unwrap_or_default()
                    .join(program)
                    .display()
                    .to_string(),
            );
        }
        let flags = resuming.kept_flags(&details.arguments[index + 1..]);
        launch.words.extend(flags.words);
        launch.doubt = match private.first() {
            _ if session.identity().headless => {
                Some("It ran headless, and would now run in a terminal.".into())
            }
            Some((name, _)) => Some(format!(
                "It had {name} set, which may hold a secret and is not typed."
            )),
            None => flags.doubt,
        };
        Some(launch)
    }

    /// For the person to read and paste.
    pub fn command(&self) -> String {
        shell::command(
            self.cwd.as_deref(),
            &self.variables,
            &self.words,
            System::THIS,
        )
    }

    /// The resume command, for TrueIdle to type. An error is a sentence that says why it must not
    /// be typed.
    pub fn line_to_type(&self) -> Result<String, String> {
        if let Some(doubt) = &self.doubt {
            return Err(doubt.clone());
        }
        // `env` passes over an alias or a function of that name, which could add flags of its own.
        let mut words = vec!["env".to_owned()];
        words.extend(
            self.variables
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        words.push(self.path.clone().unwrap_or_else(|| self.words[0].clone()));
        words.extend_from_slice(&self.words[1..]);
        let line = shell::command(self.cwd.as_deref(), &[], &words, System::THIS);
        if line.len() > LONGEST_TYPED_LINE
            || words
                .iter()
                .chain(&self.cwd)
                .any(|word| !shell::survives_quoting(word))
        {
            return Err("Its command is too long to type, or has several lines.".into());
        }
        Ok(line)
    }
}

fn variables_of(spec: &AgentSpec, resuming: &Resuming) -> Vec<&'static str> {
    [
        &["HOME", spec.roots.variable],
        resuming.variables,
        resuming.private_variables,
    ]
    .concat()
}

/// Where the agent's program is in a command line: first, or after an interpreter and its options.
fn program_among(arguments: &[String], program: &str) -> Option<usize> {
    let name_of = |word: &str| {
        word.rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(".exe")
            .to_owned()
    };
    let mut index = 0;
    if INTERPRETERS.contains(&name_of(arguments.first()?).as_str()) {
        index = 1 + arguments[1..]
            .iter()
            .position(|word| !word.starts_with("--"))?;
    }
    let name = name_of(&arguments[index]);
    (name == program || name.starts_with(&format!("{program}."))).then_some(index)
}
