//! The command that controls a terminal program.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use trueidle_system::output_within;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Tool {
    name: &'static str,
    /// For when it is not on our `PATH`, which lacks Homebrew's folders if the Finder has started
    /// us.
    elsewhere: Option<PathBuf>,
    /// The options say which instance is meant.
    options: Vec<String>,
    variables: Vec<(&'static str, String)>,
    patience: Duration,
}

impl Tool {
    pub fn new(name: &'static str, options: &[&str]) -> Self {
        let options = options.iter().map(|word| (*word).to_owned()).collect();
        Self {
            name,
            elsewhere: None,
            options,
            variables: Vec::new(),
            patience: PATIENCE,
        }
    }

    /// The program may also be found beside that process's program.
    pub fn beside(self, pid: u32) -> Self {
        Self {
            elsewhere: trueidle_system::program_of(pid)
                .map(|program| program.with_file_name(self.name)),
            ..self
        }
    }

    pub fn with_variable(mut self, name: &'static str, value: String) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// As the person would type it.
    pub fn line(&self, arguments: &[&str]) -> String {
        let words: Vec<_> = [self.name]
            .into_iter()
            .chain(self.options.iter().map(String::as_str))
            .chain(arguments.iter().copied())
            .collect();
        crate::shell::line(&words, trueidle_system::System::THIS)
    }

    /// What it printed. `None` if it failed, which is logged.
    pub fn run(&self, arguments: &[&str]) -> Option<String> {
        let run = |program: PathBuf| {
            let mut command = Command::new(program);
            command
                .args(&self.options)
                .args(arguments)
                .envs(self.variables.clone());
            output_within(command, self.patience)
        };
        let printed = match (run(self.name.into()), &self.elsewhere) {
            (Err(error), Some(program)) if error.kind() == ErrorKind::NotFound => {
                run(program.clone())
            }
            (printed, _) => printed,
        };
        printed
            .inspect_err(|error| tracing::warn!("{} failed: {error}", self.name))
            .ok()
    }

    pub fn ask(&self, arguments: &[&str]) -> Option<serde_json::Value> {
        serde_json::from_str(&self.run(arguments)?).ok()
    }
}
