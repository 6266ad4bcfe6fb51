//! What a session has spent, in the order of time. A late start reads each file from its beginning,
//! so charges arrive in any order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{TaskId, Time, Usage};

/// Beyond this many, the older charges are merged.
const MOST_CHARGES: usize = 2048;
const KEPT_APART: usize = 512;
/// Merged charges keep their place in time to one part in this many.
const MERGED_SPANS: i64 = 48;
/// Of the merged charges, only those of the costliest accounts stay known as theirs.
const MERGED_ACCOUNTS: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Charge {
    pub at: Time,
    pub usage: Usage,
    pub kind: ChargeKind,
    /// They share it equally.
    pub accounts: Vec<TaskId>,
    /// An entry of the history has it.
    pub is_billed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ChargeKind {
    Prompt {
        typed_at: Time,
    },
    Wake {
        began_at: Time,
    },
    Subagent,
    Background,
    /// The price of a turn whose calls have not been read yet.
    UnplacedPrice {
        turn_began_at: Time,
    },
}

impl Charge {
    pub fn new(at: Time, usage: Usage, kind: ChargeKind, accounts: Vec<TaskId>) -> Self {
        Self {
            at,
            usage,
            kind,
            accounts,
            is_billed: false,
        }
    }

    pub fn shares(&self) -> impl Iterator<Item = (&TaskId, Usage)> {
        let count = self.accounts.len();
        let numbered = self.accounts.iter().enumerate();
        numbered.map(move |(index, account)| (account, self.usage.share(index, count)))
    }

    /// `None` if it is not of one of the session's own turns.
    pub fn turn_began_at(&self) -> Option<Time> {
        match self.kind {
            ChargeKind::Prompt { typed_at } => Some(typed_at),
            ChargeKind::Wake { began_at } => Some(began_at),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Charges {
    log: Vec<Charge>,
    has_unplaced_prices: bool,
}

impl Charges {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Charge> {
        self.log.iter()
    }

    pub fn since(&self, time: Time) -> &[Charge] {
        &self.log[self.log.partition_point(|charge| charge.at < time)..]
    }

    pub fn insert(&mut self, charge: Charge) {
        self.has_unplaced_prices |= matches!(charge.kind, ChargeKind::UnplacedPrice { .. });
        let place = self.log.partition_point(|other| other.at <= charge.at);
        self.log.insert(place, charge);
        if self.log.len() > MOST_CHARGES {
            self.merge_older();
        }
    }

    /// Gives each price to the payers of its turn, once that is known. Returns those prices.
    pub fn place_prices(&mut self) -> Vec<Charge> {
        let mut placed = Vec::new();
        if !std::mem::take(&mut self.has_unplaced_prices) {
            return placed;
        }
        for index in 0..self.log.len() {
            let ChargeKind::UnplacedPrice { turn_began_at } = self.log[index].kind else {
                continue;
            };
            let is_a_turns_call = |charge: &&Charge| {
                charge.turn_began_at().is_some() && charge.usage.tokens.is_some()
            };
            let first_call = self.since(turn_began_at).iter().find(is_a_turns_call);
            if let Some(Charge { kind, accounts, .. }) = first_call.cloned() {
                let price = &mut self.log[index];
                price.kind = kind;
                price.accounts = accounts;
                placed.push(price.clone());
            } else {
                self.has_unplaced_prices = true;
            }
        }
        placed
    }

    pub fn remove_where(&mut self, pick: impl Fn(&Charge) -> bool) {
        self.log.retain(|charge| !pick(charge));
    }

    /// Marks the charges from before that time as billed, and the others as not.
    pub fn set_billed_before(&mut self, time: Time) {
        for charge in &mut self.log {
            charge.is_billed = charge.at < time;
        }
    }

    pub fn set_all_billed(&mut self) {
        self.set_billed_before(Time::from_millis(i64::MAX));
    }

    /// After the clock is set back, old charges must not pass for those of the next prompt.
    pub fn rewind(&mut self, now: Time) {
        for charge in &mut self.log {
            charge.at = charge.at.min(now);
        }
    }

    /// Nothing is merged across the latest prompt, from which a budget counts.
    fn merge_older(&mut self) {
        let prompts = self.log.iter().filter_map(|charge| match charge.kind {
            ChargeKind::Prompt { typed_at } => Some(typed_at),
            _ => None,
        });
        let latest_prompt_at = prompts.max().unwrap_or_default();
        let recent = self.log.split_off(self.log.len() - KEPT_APART);
        let older = std::mem::take(&mut self.log);
        let first = older[0].at.as_millis();
        let span = (older[older.len() - 1].at.as_millis() - first) / MERGED_SPANS + 1;
        let costliest = costliest_accounts(&older);

        let mut merged = BTreeMap::<_, Charge>::new();
        for charge in &older {
            let mut parts: Vec<_> = charge
                .shares()
                .map(|(account, share)| (Some(account), share))
                .collect();
            if parts.is_empty() {
                parts.push((None, charge.usage));
            }
            for (account, usage) in parts {
                let account = account.filter(|account| costliest.contains(account));
                let is_typed = matches!(charge.kind, ChargeKind::Prompt { .. });
                let group = (
                    charge.at >= latest_prompt_at,
                    (charge.at.as_millis() - first) / span,
                    charge.is_billed,
                    is_typed,
                    account,
                );
                let empty = || Charge {
                    usage: Usage::default(),
                    kind: if is_typed {
                        charge.kind
                    } else {
                        ChargeKind::Background
                    },
                    accounts: Vec::from_iter(account.cloned()),
                    ..*charge
                };
                merged.entry(group).or_insert_with(empty).usage += usage;
            }
        }
        self.log = merged.into_values().collect();
        self.log.sort_by_key(|charge| charge.at);
        self.log.extend(recent);
    }
}

fn costliest_accounts(charges: &[Charge]) -> Vec<&TaskId> {
    let mut totals = BTreeMap::<_, Usage>::new();
    for (account, share) in charges.iter().flat_map(Charge::shares) {
        *totals.entry(account).or_default() += share;
    }
    let mut accounts: Vec<_> = totals.keys().copied().collect();
    accounts.sort_by_key(|account| Reverse(totals[account].total_tokens()));
    accounts.truncate(MERGED_ACCOUNTS);
    accounts
}
