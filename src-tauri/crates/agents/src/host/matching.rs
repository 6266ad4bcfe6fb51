//! Which of an agent's children each of its calls started, where no record names a pid.
//!
//! A call makes a [`Claim`], and a process is a [`Suspect`]. An output file proves a pair.
//! Otherwise a match by command and time counts only when it is the only one. Any doubt gives
//! [`Probe::Unclear`], which switches Stop off.

use std::collections::BTreeMap;
use std::time::Duration;

use trueidle_lifecycle::{Probe, Process, TaskFacts, TaskId, Time};

use crate::processes::TaggedProcess;

/// A process's start is known to a hundredth of a second.
pub const START_TIME_ERROR: Duration = Duration::from_millis(30);

/// Every agent has recorded a call by the time that its process is this old.
pub const RECORDS_LAG_AT_MOST: Duration = Duration::from_secs(10);

/// Calls, and the processes that they may have started.
pub struct Case {
    pub claims: Vec<Claim>,
    pub suspects: Vec<Suspect>,
}

/// A call that may have started a process.
#[derive(Clone, Debug)]
pub struct Claim {
    /// `None` for a call that has no row, such as one in the foreground. It is only a rival.
    pub task: Option<TaskId>,
    pub command: Asked,
    /// `None` if no record says when the call was made.
    pub span: Option<Span>,
    pub shell: Shell,
}

/// The command that a call asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Asked {
    Command(String),
    /// The call is a script that makes its commands up, so it may have started anything.
    Anything,
    /// Only its output file can show which process it started.
    Untold,
}

/// When a call can have started its process.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Time,
    /// `None` while the call is open.
    pub until: Option<Time>,
    /// How far outside the span the start of its process may seem to lie.
    pub error: Duration,
}

/// What becomes of the shell that runs a call's command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shell {
    /// The shell may replace itself with the command.
    MayExec,
    Stays,
    /// The shell stays, and keeps the task's output file open.
    HoldsOutput,
}

/// A process that leads some command.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub process: Process,
    pub started_at: Time,
    /// What its shell was given. `None` once the shell has replaced itself with the command.
    pub command: Option<String>,
    /// The words by which it is known once the shell has gone.
    pub arguments: Vec<String>,
    /// The tasks whose output files it writes.
    pub outputs: Vec<TaskId>,
    pub leads_session: bool,
    pub trust: Trust,
    /// Why it may be writing an output file that we cannot see.
    pub blind_spot: Option<&'static str>,
}

/// What it takes for a suspect to count as a call's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trust {
    /// The process is one of these calls' commands, so being the only one in the span is enough.
    ByTime,
    /// The process could be a hook or a server, so it must plainly run the command.
    ByWords,
    /// Nothing ties it to these calls, so it only casts doubt.
    Never,
}

impl Span {
    pub fn new(from: Time, until: Option<Time>) -> Self {
        Self {
            from,
            until,
            error: START_TIME_ERROR,
        }
    }

    pub fn contains(self, started_at: Time) -> bool {
        self.from <= started_at + self.error
            && self
                .until
                .is_none_or(|until| started_at <= until + self.error)
    }
}

impl Claim {
    pub fn of(facts: &TaskFacts) -> Self {
        Self {
            task: Some(facts.id.clone()),
            command: facts.command.clone().map_or(Asked::Untold, Asked::Command),
            span: facts
                .launch
                .map(|launch| Span::new(launch.called_at, Some(launch.answered_at))),
            shell: Shell::MayExec,
        }
    }

    /// A call that is still open.
    pub fn rival(command: String, called_at: Time) -> Self {
        Self {
            task: None,
            command: Asked::Command(command),
            span: Some(Span::new(called_at, None)),
            shell: Shell::MayExec,
        }
    }

    pub fn asks_for(&self, command: &str) -> bool {
        matches!(&self.command, Asked::Command(own) if own == command)
    }

    fn was_open_for(&self, suspect: &Suspect) -> bool {
        self.span
            .is_some_and(|span| span.contains(suspect.started_at))
    }

    pub fn could_have_started(&self, suspect: &Suspect) -> bool {
        match (&self.command, &suspect.command) {
            (Asked::Untold, _) => false,
            (Asked::Anything, _) => self.was_open_for(suspect),
            (Asked::Command(asked), Some(run)) => {
                asked == run && (self.span.is_none() || self.was_open_for(suspect))
            }
            (Asked::Command(_), None) => self.shell == Shell::MayExec && self.was_open_for(suspect),
        }
    }
}

impl Suspect {
    /// A process whose session tag is missing could be anyone's.
    pub fn of(process: &TaggedProcess) -> Self {
        let trust = if process.conversation.is_none() {
            Trust::Never
        } else if process.reads_a_pipe() {
            Trust::ByWords
        } else {
            Trust::ByTime
        };
        Self {
            process: process.entry.id,
            started_at: process.started_at(),
            command: process.command.clone(),
            arguments: process.details.arguments.clone(),
            outputs: Vec::new(),
            leads_session: process.entry.session == process.entry.id.pid,
            trust,
            blind_spot: None,
        }
    }

    /// Whether the process plainly runs the claim's command, or the last part of it.
    pub fn resembles(&self, claim: &Claim) -> bool {
        let Asked::Command(asked) = &claim.command else {
            return claim.command == Asked::Anything;
        };
        if let Some(command) = &self.command {
            return command == asked;
        }
        // A script shows as a path that follows its interpreter.
        let telling = match &self.arguments[..] {
            [_interpreter, script, ..] if script.contains(['/', '\\']) => &self.arguments[1..],
            all => all,
        };
        let mut own_words = telling
            .iter()
            .flat_map(|argument| words(argument))
            .peekable();
        own_words.peek().is_some() && own_words.all(|own| words(asked).any(|word| word == own))
    }

    fn may_count_for(&self, claim: &Claim, is_the_only_one: bool) -> bool {
        match self.trust {
            Trust::ByTime => is_the_only_one || self.resembles(claim),
            Trust::ByWords => self.resembles(claim),
            Trust::Never => false,
        }
    }
}

/// A command's words, with each path cut to its last part.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c));
    words
        .filter_map(|word| word.rsplit(['/', '\\']).next())
        .filter(|word| !word.is_empty())
}

impl Case {
    /// Takes out every pair that is certain.
    pub fn solve(&self) -> Matching<'_> {
        let mut matching = Matching {
            pairs: Vec::new(),
            contested: Vec::new(),
            claims: self.claims.iter().collect(),
            suspects: self.suspects.iter().collect(),
        };
        matching.pair_by_output_file();
        matching.pair_twins_in_order();
        while matching.pair_by_elimination() {}
        matching
    }
}

/// The pairs that are certain, and the claims and suspects that are left.
pub struct Matching<'a> {
    pairs: Vec<(&'a Claim, &'a Suspect)>,
    /// The claims whose output file has several writers, with those.
    contested: Vec<(&'a Claim, Vec<&'a Suspect>)>,
    claims: Vec<&'a Claim>,
    suspects: Vec<&'a Suspect>,
}

impl<'a> Matching<'a> {
    fn pair(&mut self, claim: &'a Claim, suspect: &'a Suspect) {
        self.claims.retain(|other| !std::ptr::eq(*other, claim));
        self.suspects
            .retain(|other| other.process != suspect.process);
        self.pairs.push((claim, suspect));
    }

    fn pair_by_output_file(&mut self) {
        for claim in self.claims.clone() {
            let Some(task) = &claim.task else { continue };
            let writers = || {
                self.suspects
                    .iter()
                    .copied()
                    .filter(|suspect| suspect.outputs.contains(task))
            };
            let mut best: Vec<_> = writers()
                .filter(|writer| {
                    writer
                        .command
                        .as_ref()
                        .is_some_and(|run| claim.asks_for(run))
                })
                .collect();
            // What a shell has started writes the file too, so those count only where no shell
            // does.
            if best.is_empty() {
                best = writers()
                    .filter(|writer| writer.outputs.iter().all(|output| output == task))
                    .collect();
            }
            match best[..] {
                [] => {}
                [writer] => self.pair(claim, writer),
                _ => {
                    self.claims.retain(|other| !std::ptr::eq(*other, claim));
                    self.contested.push((claim, best));
                }
            }
        }
        // The other writers lead commands that are not in question.
        self.suspects.retain(|suspect| suspect.outputs.is_empty());
    }

    /// Calls that overlap may start their processes in any order. One that was made only after the
    /// last had been answered cannot have, so if all of them still run there is just one way to
    /// match them.
    fn pair_twins_in_order(&mut self) {
        let mut shells_by_command = BTreeMap::<_, Vec<_>>::new();
        for suspect in self.suspects.iter().copied() {
            if let Some(command) = &suspect.command {
                shells_by_command.entry(command).or_default().push(suspect);
            }
        }
        for (command, mut shells) in shells_by_command {
            let mut twins: Vec<_> = self
                .claims
                .iter()
                .copied()
                .filter(|claim| claim.asks_for(command))
                .collect();
            twins.sort_by_key(|twin| twin.span.map(|span| span.from));
            shells.sort_by_key(|shell| shell.process.start);
            let follows = |first: &&Claim, next: &&Claim| {
                let answered_at = first.span.and_then(|span| span.until);
                answered_at
                    .zip(next.span)
                    .is_some_and(|(answered_at, next)| answered_at < next.from)
            };
            let fits = |(twin, shell): (&&Claim, &&Suspect)| {
                let may_be_a_scripts = self
                    .claims
                    .iter()
                    .any(|any| any.command == Asked::Anything && any.was_open_for(shell));
                twin.could_have_started(shell) && shell.trust != Trust::Never && !may_be_a_scripts
            };
            let are_in_order = twins.len() == shells.len()
                && twins.is_sorted_by(follows)
                && shells.is_sorted_by(|first, next| first.process.start < next.process.start)
                && twins.iter().zip(&shells).all(fits);
            if are_in_order {
                for (twin, shell) in twins.into_iter().zip(shells) {
                    self.pair(twin, shell);
                }
            }
        }
    }

    /// A process is a call's if no other call can have started it, and that is true of no other
    /// process. Returns whether it found a pair.
    fn pair_by_elimination(&mut self) -> bool {
        let with_one_claimant: Vec<_> = self
            .suspects
            .iter()
            .filter_map(|suspect| match self.claimants(suspect)[..] {
                [claim] => Some((claim, *suspect)),
                _ => None,
            })
            .collect();
        let pairs_before = self.pairs.len();
        for (claim, suspect) in with_one_claimant.iter().copied() {
            let candidates = with_one_claimant
                .iter()
                .filter(|(other, _)| std::ptr::eq(*other, claim))
                .count();
            let in_its_span = self
                .suspects
                .iter()
                .filter(|other| claim.could_have_started(other))
                .count();
            if candidates == 1 && suspect.may_count_for(claim, in_its_span == 1) {
                self.pair(claim, suspect);
            }
        }
        self.pairs.len() > pairs_before
    }

    /// A step of the clock moves the start of every process, and of no call. So a process that no
    /// call's time explains is a call's if it plainly runs that command, and each is the other's
    /// only match.
    pub fn pair_across_a_clock_step(&mut self, now: Time) {
        for suspect in self.unexplained() {
            let mut alike = self
                .claims
                .iter()
                .copied()
                .filter(|claim| suspect.resembles(claim));
            let (Some(claim), None) = (alike.next(), alike.next()) else {
                continue;
            };
            let rivals = self.suspects.iter().filter(|other| other.resembles(claim));
            if rivals.count() == 1
                && claim.shell != Shell::HoldsOutput
                && suspect.trust != Trust::Never
                && now.since(suspect.started_at) >= RECORDS_LAG_AT_MOST
            {
                self.pair(claim, suspect);
            }
        }
    }

    /// The processes that no call was open for.
    fn unexplained(&self) -> Vec<&'a Suspect> {
        let suspects = self.suspects.iter().copied();
        suspects
            .filter(|suspect| self.claimants(suspect).is_empty())
            .collect()
    }

    /// The calls that could have started a process. If it resembles some of them, only those count.
    fn claimants(&self, suspect: &Suspect) -> Vec<&'a Claim> {
        let possible = self
            .claims
            .iter()
            .copied()
            .filter(|claim| claim.could_have_started(suspect));
        let (likely, others): (Vec<_>, Vec<_>) =
            possible.partition(|claim| suspect.resembles(claim));
        if likely.is_empty() { others } else { likely }
    }

    /// What the process table says of each task.
    pub fn answers(&self) -> Vec<(TaskId, Probe)> {
        let unclear = |reason: &str| Probe::Unclear(reason.into());
        let mut answers = Vec::new();
        for (claim, suspect) in &self.pairs {
            let found = if suspect.leads_session {
                Probe::Found(suspect.process)
            } else {
                unclear(
                    "Its process shares the agent's own session, so it cannot be signalled alone.",
                )
            };
            answers.push((*claim, found));
        }
        for (claim, _) in &self.contested {
            answers.push((
                claim,
                unclear("More than one process writes its output file."),
            ));
        }
        for claim in &self.claims {
            answers.push((
                claim,
                self.doubt_about(claim).map_or(Probe::Absent, unclear),
            ));
        }
        answers
            .into_iter()
            .filter_map(|(claim, found)| Some((claim.task.clone()?, found)))
            .collect()
    }

    /// Why a call with no match may still have a process. `None` if it has none.
    fn doubt_about(&self, claim: &Claim) -> Option<&'static str> {
        if claim.command == Asked::Untold && claim.shell != Shell::HoldsOutput {
            return Some(
                "It has no process of its own. Stop it in the agent, or reset the session.",
            );
        }
        let runs_its_command = |suspect: &&Suspect| {
            suspect
                .command
                .as_ref()
                .is_some_and(|command| claim.asks_for(command))
        };
        let may_be_its = |suspect: &&Suspect| {
            // The clock may have been set since the call, or the command may show in a way that we
            // do not know.
            let may_be_what_it_became = claim.shell == Shell::MayExec
                && suspect.command.is_none()
                && suspect.trust == Trust::ByTime;
            let runs_it = runs_its_command(suspect) || may_be_what_it_became;
            let fits_its_time = claim.was_open_for(suspect) && claim.shell != Shell::HoldsOutput;
            claim.could_have_started(suspect)
                || ((runs_it || fits_its_time) && self.claimants(suspect).is_empty())
        };
        if !self.suspects.iter().any(may_be_its) || self.twins_explain_every_process(claim) {
            return self.blind_spot_of(claim);
        }
        let twins = self
            .claims
            .iter()
            .filter(|other| other.task.is_some() && other.command == claim.command);
        if twins.count() > 1 {
            Some(
                "It cannot be told from another task with the same command. Stop all ends them together.",
            )
        } else if self.suspects.iter().any(runs_its_command) {
            Some("Another process runs the same command, and they cannot be told apart.")
        } else {
            Some("Its process cannot be told from a hook or another command.")
        }
    }

    /// A shell whose output file nobody holds has ended, if its twins that hold no such file are
    /// enough to explain each process with its command.
    fn twins_explain_every_process(&self, claim: &Claim) -> bool {
        let twins = self
            .claims
            .iter()
            .filter(|other| other.command == claim.command && other.shell == Shell::Stays);
        let processes = self.suspects.iter().filter(|suspect| {
            suspect
                .command
                .as_ref()
                .is_some_and(|run| claim.asks_for(run))
        });
        claim.shell == Shell::HoldsOutput && processes.count() <= twins.count()
    }

    fn blind_spot_of(&self, claim: &Claim) -> Option<&'static str> {
        self.suspects
            .iter()
            .filter(|suspect| claim.was_open_for(suspect))
            .find_map(|suspect| suspect.blind_spot)
    }

    /// Whether some doubt comes from a process that could not be read, or whose call may not have
    /// been recorded yet.
    pub fn may_clear_up(&self, now: Time) -> bool {
        let mut young = self.unexplained();
        young.retain(|suspect| now.since(suspect.started_at) < RECORDS_LAG_AT_MOST);
        let mut of_tasks = self.claims.iter().filter(|claim| claim.task.is_some());
        of_tasks.any(|claim| {
            self.blind_spot_of(claim).is_some()
                || young.iter().any(|suspect| suspect.resembles(claim))
        })
    }

    /// The processes whose exits may settle a doubt.
    pub fn undecided(&self) -> Vec<Process> {
        let mut suspects: Vec<_> = self
            .contested
            .iter()
            .flat_map(|(_, writers)| writers)
            .collect();
        if self
            .claims
            .iter()
            .any(|claim| claim.task.is_some() && self.doubt_about(claim).is_some())
        {
            suspects.extend(&self.suspects);
        }
        let unsignallable = self
            .pairs
            .iter()
            .map(|(_, suspect)| suspect)
            .filter(|suspect| !suspect.leads_session);
        suspects
            .into_iter()
            .chain(unsignallable)
            .map(|suspect| suspect.process)
            .collect()
    }

    /// The processes of all the calls for this command that `is_twin` chooses, unless any could be
    /// something else's.
    pub fn leaders_of_twins(
        &self,
        command: &str,
        is_twin: impl Fn(&Claim) -> bool,
    ) -> Option<Vec<Process>> {
        let is_twin = |claim: &&Claim| claim.asks_for(command) && is_twin(claim);
        let mut leaders = Vec::new();
        for suspect in &self.suspects {
            let claimants = self.claimants(suspect);
            if claimants.is_empty() && suspect.command.as_deref() == Some(command) {
                return None;
            }
            if !claimants.iter().any(is_twin) {
                continue;
            }
            let is_surely_theirs =
                |claim: &&Claim| is_twin(claim) && suspect.may_count_for(claim, true);
            if !suspect.leads_session || !claimants.iter().all(is_surely_theirs) {
                return None;
            }
            leaders.push(suspect.process);
        }
        if leaders.len() > self.claims.iter().copied().filter(is_twin).count() {
            return None;
        }
        let paired = self
            .pairs
            .iter()
            .filter(|(claim, suspect)| is_twin(claim) && suspect.leads_session);
        leaders.extend(paired.map(|(_, suspect)| suspect.process));
        Some(leaders)
    }
}

#[cfg(test)]
mod tests;
