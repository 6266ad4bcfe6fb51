//! Counts of what was played. A seed prints each as it happens, so a failing one is counted too.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

const MARK: &str = "counted: ";

/// With no runner to take them out, the counts would only bury the steps.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

pub fn start_counting() {
    IS_WANTED.store(true, Ordering::Relaxed);
}

pub fn count(group: &str, name: &str) {
    if IS_WANTED.load(Ordering::Relaxed) {
        println!("{MARK}{group}/{name}");
    }
}

#[derive(Default)]
pub struct Tally(BTreeMap<String, BTreeMap<String, usize>>);

impl Tally {
    /// Takes the counts out of what a seed printed, and returns the rest.
    pub fn absorb(&mut self, printed: &str) -> String {
        let mut rest = String::new();
        for line in printed.lines() {
            match line
                .strip_prefix(MARK)
                .and_then(|count| count.split_once('/'))
            {
                Some((group, name)) => self.add(group, name),
                None => rest += &format!("{line}\n"),
            }
        }
        rest
    }

    pub fn add(&mut self, group: &str, name: &str) {
        *self
            .0
            .entry(group.to_owned())
            .or_default()
            .entry(name.to_owned())
            .or_default() += 1;
    }

    pub fn total(&self, group: &str) -> usize {
        self.0.get(group).map_or(0, |names| names.values().sum())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(group, names)| {
            let counts: Vec<_> = names
                .iter()
                .map(|(name, count)| format!("{name} {count}"))
                .collect();
            writeln!(
                formatter,
                "{group}: {} ({})",
                self.total(group),
                counts.join(", ")
            )
        })
    }
}
