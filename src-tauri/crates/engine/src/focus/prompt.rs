//! Typing a command at the prompt of the tmux pane that an agent ran in. Keys go to whatever reads
//! the terminal, so each step needs proof that this is the pane's own shell, and that its line is
//! empty.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trueidle_agents::processes::ancestors;
use trueidle_lifecycle::Process;
use trueidle_system::{ProcessTable, SystemTable, is_confined_unlike, is_in_the_foreground};

use super::location::TerminalLocation;
use super::tmux::Tmux;

/// These shells all read the resume command's quotes and its `&&` alike.
const SHELLS: [&str; 8] = ["ash", "bash", "dash", "fish", "ksh", "mksh", "sh", "zsh"];
const LOOK_INTERVAL: Duration = Duration::from_millis(120);
const LONGEST_REDRAW: Duration = Duration::from_secs(3);

const NOT_THE_SHELL: &str = "Something other than the shell has its tmux pane.";
const GONE: &str = "Its tmux pane has closed.";

/// A pane whose first process is an interactive shell.
#[derive(Debug)]
pub(crate) struct Pane {
    tmux: Tmux,
    id: String,
    shell: Process,
    /// `exec` puts another program in the shell's place, under the same pid.
    shell_arguments: Vec<String>,
}

/// A pane as its shell left it once the agent had gone.
#[derive(Debug)]
pub(crate) struct Prompt {
    pane: Pane,
    line: Line,
}

/// The line that the cursor is on.
#[derive(Debug, PartialEq)]
struct Line {
    text: String,
    column: u32,
}

fn arguments_of(process: Process) -> Option<Vec<String>> {
    Some(SystemTable.details(process, &[]).ok()??.arguments)
}

/// A script, or the command of `-c`, would take our keys as its own input.
fn is_interactive_shell(arguments: &[String]) -> bool {
    let Some((program, options)) = arguments.split_first() else {
        return false;
    };
    let name = program
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_start_matches('-');
    let keeps_the_prompt = |option: &String| match option.strip_prefix("--") {
        Some(word) => matches!(
            word,
            "login" | "interactive" | "norc" | "noprofile" | "no-config" | "posix"
        ),
        None => option
            .strip_prefix('-')
            .is_some_and(|letters| letters.chars().all(|letter| "fil".contains(letter))),
    };
    SHELLS.contains(&name) && options.iter().all(keeps_the_prompt)
}

impl Pane {
    /// The agent must still live. An editor's terminal inherits the pane's variables, but not its
    /// process session.
    pub fn of(agent: Process) -> Option<Self> {
        let leader = SystemTable
            .find(agent.pid)
            .ok()?
            .filter(|process| process.id == agent)?
            .session;
        let shell = SystemTable.find(leader).ok()??.id;
        let shell_arguments = arguments_of(shell)?;
        if !is_interactive_shell(&shell_arguments) {
            return None;
        }
        let tmux = Tmux::around(&TerminalLocation::of(agent.pid, &SystemTable.list().ok()?))?;
        Some(Self {
            id: tmux.pane_among(&[leader])?,
            tmux,
            shell,
            shell_arguments,
        })
    }

    /// Fails unless the shell itself started this process, with nothing around it that could be
    /// limiting it.
    pub fn require_plain_launch(&self, pid: u32) -> Result<(), &'static str> {
        let is_a_subshell = |pid: u32| {
            let entry = SystemTable.find(pid).ok().flatten();
            entry.and_then(|entry| arguments_of(entry.id)).as_ref() == Some(&self.shell_arguments)
        };
        let mut between = ancestors(&SystemTable, pid)
            .skip(1)
            .take_while(|pid| *pid != self.shell.pid);
        if between.all(is_a_subshell) && !is_confined_unlike(pid, self.shell.pid) {
            Ok(())
        } else {
            Err("Another program had started it, and may have been limiting it.")
        }
    }

    fn has_the_shell_in_front(&self) -> bool {
        is_in_the_foreground(self.shell)
            && arguments_of(self.shell).as_ref() == Some(&self.shell_arguments)
    }

    /// Waits for the shell to draw its prompt.
    pub fn prompt(self) -> Result<Prompt, &'static str> {
        Ok(Prompt {
            line: self.settled_line()?,
            pane: self,
        })
    }

    fn settled_line(&self) -> Result<Line, &'static str> {
        let began = Instant::now();
        let mut last = self.line();
        while began.elapsed() < LONGEST_REDRAW {
            sleep(LOOK_INTERVAL);
            match self.line() {
                Ok(line) if line.column > 0 && last.as_ref() == Ok(&line) => return Ok(line),
                line => last = line,
            }
        }
        last.and(Err("Its shell shows no prompt."))
    }

    fn line(&self) -> Result<Line, &'static str> {
        let format = "#{pane_pid} #{cursor_x} #{cursor_y} #{pane_in_mode}#{pane_input_off}#{pane_synchronized}";
        let look = [
            "display-message",
            "-p",
            "-t",
            &self.id,
            format,
            ";",
            "capture-pane",
            "-p",
            "-t",
            &self.id,
        ];
        let screen = self.tmux.run(&look).ok_or(GONE)?;
        let mut lines = screen.lines();
        let facts: Vec<_> = lines
            .next()
            .ok_or(GONE)?
            .split(' ')
            .map_while(|word| word.parse::<u32>().ok())
            .collect();
        match facts[..] {
            [pid, ..] if pid != self.shell.pid => Err(GONE),
            _ if !self.has_the_shell_in_front() => Err(NOT_THE_SHELL),
            [_, column, row, 0] => Ok(Line {
                text: lines.nth(row as usize).unwrap_or_default().into(),
                column,
            }),
            _ => Err(
                "Its tmux pane is in copy mode, takes no keys, or shares them with other panes.",
            ),
        }
    }

    fn send(&self, keys: &[&str]) -> Result<(), &'static str> {
        self.tmux
            .run(&[&["send-keys", "-t", &self.id], keys].concat())
            .map(drop)
            .ok_or(GONE)
    }
}

impl Prompt {
    /// Fails with a sentence that says why nothing was run.
    pub fn run(&self, command: &str) -> Result<(), &'static str> {
        if self.pane.line()? != self.line {
            return Err("Something has been typed in its tmux pane.");
        }
        // What was typed while the agent exited would have passed for part of the prompt.
        self.pane.send(&["C-c"])?;
        self.pane.settled_line()?;
        self.pane.send(&["-l", "--", &format!("{command}\r")])
    }

    /// Whether a command of the shell's has the pane.
    pub fn runs_a_command(&self) -> bool {
        self.pane.line() == Err(NOT_THE_SHELL)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_known_shell_with_nothing_to_run_is_interactive() {
        let is = |line: &str| {
            super::is_interactive_shell(&line.split(' ').map(Into::into).collect::<Vec<_>>())
        };
        for line in [
            "-bash",
            "/usr/bin/zsh -l",
            "fish --login",
            "bash --norc -i",
            "-/bin/sh",
        ] {
            assert!(is(line), "{line}");
        }
        for line in [
            "bash -c claude",
            "sh -lc x",
            "bash run.sh",
            "fish --command=x",
            "python3",
            "nu",
            "ssh",
        ] {
            assert!(!is(line), "{line}");
        }
    }
}
