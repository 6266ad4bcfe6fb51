//! Takes out the pairs of a call and a process that are certain.

use std::collections::BTreeMap;
use std::time::Duration;

use trueidle_lifecycle::{Process, Time};

use super::claims::{Asked, Claim, Shell, Suspect, Trust};

/// Every agent has recorded a call by the time that its process is this old.
pub const RECORDS_LAG_AT_MOST: Duration = Duration::from_secs(10);

/// Calls, and the processes that they may have started.
pub struct Case {
    pub claims: Vec<Claim>,
    pub suspects: Vec<Suspect>,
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
    pub(super) pairs: Vec<(&'a Claim, &'a Suspect)>,
    /// The claims whose output file has several writers, with those.
    pub(super) contested: Vec<(&'a Claim, Vec<&'a Suspect>)>,
    pub(super) claims: Vec<&'a Claim>,
    pub(super) suspects: Vec<&'a Suspect>,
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
                .filter(|writer| writer.is_a_shell_for(claim))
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
    pub(super) fn unexplained(&self) -> Vec<&'a Suspect> {
        let suspects = self.suspects.iter().copied();
        suspects
            .filter(|suspect| self.claimants(suspect).is_empty())
            .collect()
    }

    /// The calls that could have started a process. If it resembles some of them, only those count.
    pub(super) fn claimants(&self, suspect: &Suspect) -> Vec<&'a Claim> {
        let possible = self
            .claims
            .iter()
            .copied()
            .filter(|claim| claim.could_have_started(suspect));
        let (likely, others): (Vec<_>, Vec<_>) =
            possible.partition(|claim| suspect.resembles(claim));
        if likely.is_empty() { others } else { likely }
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
