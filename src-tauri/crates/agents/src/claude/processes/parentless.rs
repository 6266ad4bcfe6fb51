//! Whose each parentless process is, on a system with no process sessions. In Git Bash, the process
//! between a shell and its command exits at once, so that is the usual state of a task's children
//! there.

use std::io;
use std::time::Duration;

use trueidle_lifecycle::{Process, Reach, Session};
use trueidle_system::{Entry, ProcessTable};

use crate::claude::processes::child::{Child, inspect_all};
use crate::host::matching::words;
use crate::processes::leader_of;

/// A login shell reads the person's profile before it starts the command.
const STARTING_TAKES: Duration = Duration::from_secs(30);

/// The leaders of a session's commands, in the foreground too.
pub struct Shells(Vec<Shell>);

struct Shell {
    leader: Child,
    command: Option<String>,
    holders: io::Result<Vec<Process>>,
}

impl Shells {
    /// There are none where process sessions tell whose a process is.
    pub fn of(session: &Session, table: &dyn ProcessTable, entries: &[Entry]) -> Self {
        let (Reach::Local(agent), false) = (
            session.identity().reach,
            table.system().has_process_sessions(),
        ) else {
            return Self(Vec::new());
        };
        let task_of = |process| {
            session
                .tasks()
                .find(|task| !task.is_leftover() && leader_of(task) == Some(process))
        };
        let is_alive = entries.iter().any(|entry| entry.id == agent);
        let may_lead =
            |entry: &&Entry| (is_alive && entry.parent == agent.pid) || task_of(entry.id).is_some();
        let shell = |leader: Child| {
            let task = task_of(leader.process);
            let output = task
                .and_then(|task| task.facts.output.as_ref())
                .or(leader.writes.first());
            let holders = output.map_or(Ok(Vec::new()), |file| table.holders(file.as_ref()));
            let command = task
                .and_then(|task| task.facts.command.clone())
                .or_else(|| leader.wrapped_command());
            (task.is_some() || leader.is_tool()).then_some(Shell {
                leader,
                command,
                holders,
            })
        };
        Self(
            inspect_all(table, entries.iter().filter(may_lead))
                .0
                .into_iter()
                .filter_map(shell)
                .collect(),
        )
    }

    /// The leaders that can have started it: by their output files, or else by their commands and
    /// its time.
    pub fn claiming(&self, orphan: &Child) -> Vec<Process> {
        let holds = |shell: &Shell| {
            shell
                .holders
                .as_ref()
                .is_ok_and(|all| all.contains(&orphan.process))
        };
        let names = |shell: &Shell, test: fn(&str, &[String]) -> bool| {
            orphan.started_at <= shell.leader.started_at + STARTING_TAKES
                && shell
                    .command
                    .as_ref()
                    .is_some_and(|command| test(command, &orphan.arguments))
        };
        let tests: [&dyn Fn(&Shell) -> bool; 3] = [
            &holds,
            &|shell| names(shell, names_the_program) && names(shell, has_the_arguments),
            &|shell| names(shell, names_the_program),
        ];
        let passing = |test: &dyn Fn(&Shell) -> bool| {
            self.older_than(orphan)
                .filter(|shell| test(shell))
                .map(|shell| shell.leader.process)
                .collect::<Vec<_>>()
        };
        tests
            .into_iter()
            .map(passing)
            .find(|leaders| !leaders.is_empty())
            .unwrap_or_default()
    }

    /// Whether the orphan is a running command's, or the system has failed to say.
    pub fn may_have_started(&self, orphan: &Child) -> bool {
        !self.claiming(orphan).is_empty()
            || self.older_than(orphan).any(|shell| shell.holders.is_err())
    }

    fn older_than(&self, orphan: &Child) -> impl Iterator<Item = &Shell> {
        self.0
            .iter()
            .filter(|shell| shell.leader.process.start <= orphan.process.start)
    }
}

fn bare_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.strip_suffix(".exe").unwrap_or(name)
}

/// A script such as `npx` shows as the first argument of its shell.
fn names_the_program(command: &str, arguments: &[String]) -> bool {
    let program = match arguments {
        [shell, script, ..] if matches!(bare_name(shell), "sh" | "bash" | "env") => script,
        [program, ..] => program,
        [] => return false,
    };
    words(command).any(|word| bare_name(word) == bare_name(program))
}

fn has_the_arguments(command: &str, arguments: &[String]) -> bool {
    arguments
        .iter()
        .skip(1)
        .all(|argument| command.contains(bare_name(argument)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_program_is_known_by_its_bare_name_and_a_script_by_its_own() {
        let names = |command, arguments: &[&str]| {
            super::names_the_program(
                command,
                &arguments
                    .iter()
                    .map(|argument| argument.to_string())
                    .collect::<Vec<_>>(),
            )
        };
        assert!(names(
            "tail -f log|grep x",
            &[r"C:\Program Files\Git\usr\bin\grep.exe", "x"]
        ));
        assert!(names(
            "cd web && npx vite",
            &[
                r"C:\Git\usr\bin\bash.exe",
                "/c/Program Files/nodejs/npx",
                "vite"
            ]
        ));
        assert!(!names(
            "bash run.sh",
            &[r"C:\Git\usr\bin\bash.exe", "other.sh"]
        ));
        assert!(!names("retail -f log", &["tail.exe", "-f", "log"]));
    }
}
