//! Which of an agent's children leads which task. Hooks, foreground commands and the agent's
//! helpers are its children too, so any doubt gives [`Probe::Unclear`], which switches Stop off.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use trueidle_lifecycle::{Launch, Probe, Process, TaskFacts, TaskId, TaskKind, Time};

use super::layout::{conversation_of_output, task_of_output};

pub const AGENT_PID_TAG: &str = "CLAUDE_PID";
pub const SESSION_TAG: &str = "CLAUDE_CODE_SESSION_ID";
/// Hooks have it, and tools do not.
pub const HOOK_TAG: &str = "CLAUDE_PROJECT_DIR";
/// The only variables that are read from a process's environment, which also holds API keys.
pub const TAGS: [&str; 3] = [AGENT_PID_TAG, SESSION_TAG, HOOK_TAG];

const WRAPPERS_END: &str = " && pwd -P";
/// On Windows the `eval` is in a brace group, and so is what follows it.
const BETWEEN_GROUPS: &str = "; } && { ";
/// Covers the rounding of a process's start time and of the boot time that it counts from.
const CLOCK_SLACK: Duration = Duration::from_millis(1500);

/// A child of the agent that is not known to lead a task.
#[derive(Clone, Debug)]
pub struct Child {
    pub process: Process,
    pub started_at: Time,
    pub leads_session: bool,
    pub arguments: Vec<String>,
    /// The files that it has open for writing.
    pub writes: Vec<String>,
    /// Its standard input is the null device, as a tool's is. A hook's carries the hook's input.
    pub reads_nothing: bool,
    pub tags: Vec<(String, String)>,
}

impl Child {
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The tasks whose output files it writes.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.writes.iter().filter_map(|path| task_of_output(path))
    }

    /// The conversation in which it was started.
    pub fn conversation(&self) -> Option<&str> {
        self.tag(SESSION_TAG).or_else(|| self.writes.iter().find_map(|path| conversation_of_output(path)))
    }

    /// The command that the agent's wrapper script runs: `… && eval 'COMMAND' < /dev/null && pwd -P >| FILE`.
    /// The Bash sandbox quotes that script once for each of its stages, each time as the last word.
    pub fn wrapped_command(&self) -> Option<String> {
        const MOST_STAGES: usize = 8;
        let unquote = |script: &String| shlex::split(script).filter(|_| script.contains(WRAPPERS_END))?.pop();
        let scripts = std::iter::successors(self.arguments.last().cloned(), unquote);
        scripts.take(MOST_STAGES).find_map(|script| command_in(&script))
    }

    /// It runs a tool's command, in the foreground or the background.
    pub fn is_tool(&self) -> bool {
        self.leads_session && (self.outputs().next().is_some() || self.wrapped_command().is_some())
    }

    pub fn started_with(&self, launch: Option<Launch>) -> bool {
        launch.is_some_and(|launch| {
            (launch.called_at - CLOCK_SLACK..=launch.answered_at + CLOCK_SLACK).contains(&self.started_at)
        })
    }

    /// It runs the program that `command` replaces its shell with.
    pub(super) fn has_replaced_the_shell_of(&self, command: &str) -> bool {
        let words: Vec<_> = command
            .split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
            .filter(|it| !it.is_empty())
            .collect();
        let mut programs =
            words.windows(2).filter(|pair| pair[0] == "exec").filter_map(|pair| pair[1].rsplit('/').next());
        // The second is the script, if the first is its interpreter.
        programs.any(|program| self.arguments.iter().take(2).any(|word| word.contains(program)))
    }

    /// One of macOS's own programs shows no tag, and must then be the one that `command` names.
    fn could_be_a_hook(&self, command: &str) -> bool {
        let is_known = self.tag(AGENT_PID_TAG).is_some() || self.has_replaced_the_shell_of(command);
        !self.reads_nothing || self.tag(HOOK_TAG).is_some() || !is_known
    }
}

fn command_in(script: &str) -> Option<String> {
    let before = |end| {
        let words = shlex::split(script.rsplit_once(end)?.0)?;
        match words.strip_suffix(&["<".to_owned(), "/dev/null".to_owned()]).unwrap_or(&words) {
            [.., eval, command] if eval == "eval" => Some(command.clone()),
            _ => None,
        }
    };
    before(WRAPPERS_END).or_else(|| before(BETWEEN_GROUPS).filter(|_| script.contains(WRAPPERS_END)))
}

/// PowerShell runs under `cmd.exe /c "… > "FILE" 2>&1"`, whose quotes no splitter keeps.
pub(super) fn output_named_in(arguments: &[String]) -> Option<String> {
    let line =
        arguments.first().filter(|it| it.to_lowercase().ends_with("cmd.exe")).map(|_| arguments.join(" "))?;
    let (_, file) = line.strip_suffix(" 2>&1")?.rsplit_once(" > ")?;
    task_of_output(file).map(|_| file.to_owned())
}

/// Binds all of a session's unbound tasks at once, by each test in turn. A shell with no command
/// is matched by its output file alone.
pub fn bind(tasks: &[&TaskFacts], children: &[Child]) -> Vec<(TaskId, Probe)> {
    let children = children.iter().map(|child| (child.process, (child, child.wrapped_command()))).collect();
    let mut search = Search { children, answers: Vec::new() };
    let tasks = search.by_output_file(tasks);
    let tasks = search.by_command(&tasks);
    search.by_start_time(&tasks);
    search.answers
}

/// Each test returns the tasks that it has no answer for.
struct Search<'a> {
    /// Each with the command in its wrapper.
    children: BTreeMap<Process, (&'a Child, Option<String>)>,
    answers: Vec<(TaskId, Probe)>,
}

impl<'a> Search<'a> {
    fn answer(&mut self, task: &TaskFacts, probe: Probe) {
        self.answers.push((task.id.clone(), probe));
    }

    fn found(&mut self, task: &TaskFacts, child: &Child) {
        self.children.remove(&child.process);
        if child.leads_session {
            self.answer(task, Probe::Found(child.process));
        } else {
            self.unclear(
                task,
                "Its process shares the agent's own session, so it cannot be signalled alone.",
            );
        }
    }

    fn unclear(&mut self, task: &TaskFacts, reason: &str) {
        self.answer(task, Probe::Unclear(reason.into()));
    }

    fn children_where(&self, pick: impl Fn(&Child, Option<&str>) -> bool) -> Vec<&'a Child> {
        let picked = self.children.values().filter(|(child, command)| pick(child, command.as_deref()));
        picked.map(|(child, _)| *child).collect()
    }

    fn by_output_file<'t>(&mut self, tasks: &[&'t TaskFacts]) -> Vec<&'t TaskFacts> {
        let mut writers_of = BTreeMap::<_, BTreeSet<_>>::new();
        for (child, _) in self.children.values() {
            child
                .outputs()
                .for_each(|output| _ = writers_of.entry(output).or_default().insert(child.process));
        }
        let mut left = Vec::new();
        for task in tasks {
            let all = || {
                writers_of.get(task.id.as_str()).into_iter().flatten().filter_map(|it| self.children.get(it))
            };
            let mut writers: Vec<_> =
                all().filter(|(_, command)| command.is_some() && *command == task.command).collect();
            // What it has started writes the file too, so these count only where no wrapper does.
            if writers.is_empty() {
                writers =
                    all().filter(|(child, _)| child.outputs().all(|it| it == task.id.as_str())).collect();
            }
            match writers[..] {
                [] => left.push(*task),
                [(child, _)] => self.found(task, child),
                _ => self.unclear(task, "More than one process writes its output file."),
            }
        }
        self.children.retain(|_, (child, _)| child.outputs().next().is_none());
        left
    }

    fn by_command<'t>(&mut self, tasks: &[&'t TaskFacts]) -> Vec<&'t TaskFacts> {
        let mut rivals = BTreeMap::<_, (Vec<&TaskFacts>, Vec<&Child>)>::new();
        for (child, command) in self.children.values().filter(|(_, command)| command.is_some()) {
            rivals.entry(command.clone()).or_default().1.push(child);
        }
        let mut left = Vec::new();
        for task in tasks {
            rivals.get_mut(&task.command).map_or(&mut left, |(twins, _)| twins).push(*task);
        }
        for (mut twins, mut runners) in rivals.into_values() {
            twins.sort_by_key(|twin| twin.launch);
            runners.sort_by_key(|runner| (runner.process.start, runner.process.pid));
            if twins.len() == runners.len()
                && ran_one_after_another(&twins, &runners)
                && pair_up(&twins, &runners)
            {
                twins.into_iter().zip(runners).for_each(|(twin, runner)| self.found(twin, runner));
            } else {
                self.tell_twins_apart(&twins, &runners);
            }
        }
        left
    }

    /// Order proves nothing. Start times may still single out a pair.
    fn tell_twins_apart(&mut self, twins: &[&TaskFacts], runners: &[&Child]) {
        let claimants = |runner: &Child| twins.iter().filter(|twin| runner.started_with(twin.launch)).count();
        let runners: Vec<_> = runners.iter().map(|runner| (*runner, claimants(runner))).collect();
        let all_claimed = runners.iter().all(|(_, claimants)| *claimants > 0);
        for twin in twins {
            let near: Vec<_> =
                runners.iter().filter(|(runner, _)| runner.started_with(twin.launch)).take(2).collect();
            match near[..] {
                [(runner, 1)] => self.found(twin, runner),
                [] if all_claimed && twin.launch.is_some() => self.answer(twin, Probe::Absent),
                _ if twins.len() > 1 => self.unclear(
                    twin,
                    "It cannot be told from another task with the same command. Stop all ends them together.",
                ),
                _ => self
                    .unclear(twin, "Another process runs the same command, and they cannot be told apart."),
            }
        }
    }

    fn by_start_time(&mut self, tasks: &[&TaskFacts]) {
        let uses_exec =
            |command: &str| command.split(|c: char| !c.is_alphanumeric()).any(|word| word == "exec");
        let is_sole_claimant = |child: &Child| {
            let could_be = |rival: &&&TaskFacts| {
                child.started_with(rival.launch) && rival.command.as_deref().is_some_and(uses_exec)
            };
            tasks.iter().filter(could_be).take(2).count() == 1
        };
        for task in tasks {
            let Some(command) = task.command.as_deref() else {
                match task.kind {
                    TaskKind::Shell => self.answer(task, Probe::Absent),
                    _ => self.unclear(
                        task,
                        "It has no process of its own. Stop it with /tasks, or reset the session.",
                    ),
                }
                continue;
            };
            let near = self.children_where(|child, _| child.started_with(task.launch));
            let bare =
                self.children_where(|child, wrapped| wrapped.is_none() && child.started_with(task.launch));
            match bare[..] {
                [child]
                    if uses_exec(command) && !child.could_be_a_hook(command) && is_sole_claimant(child) =>
                {
                    self.found(task, child);
                }
                // Unless it replaced its shell, a live shell task holds its output file.
                _ if near.is_empty() || (task.kind == TaskKind::Shell && !uses_exec(command)) => {
                    self.answer(task, Probe::Absent);
                }
                _ => self.unclear(task, "Its process cannot be told from a hook or another command."),
            }
        }
    }
}

/// Calls that overlap may start their processes in any order. One that was made only after the last had
/// been answered cannot have, so then there is just one way to match them.
fn ran_one_after_another(twins: &[&TaskFacts], runners: &[&Child]) -> bool {
    let follows = |pair: &[&TaskFacts]| {
        pair[0].launch.zip(pair[1].launch).is_some_and(|(first, next)| first.answered_at < next.called_at)
    };
    twins.windows(2).all(follows)
        && runners.is_sorted_by(|first, next| first.process.start < next.process.start)
}

/// A process cannot be older than the call that started it.
fn pair_up(twins: &[&TaskFacts], runners: &[&Child]) -> bool {
    twins.iter().zip(runners).all(|(twin, runner)| twin.launch.is_none() || runner.started_with(twin.launch))
}

#[cfg(test)]
mod tests;
