//! A Stop ends its task's processes, and no others.

use trueidle_harness::processes::Process;

use super::fault;
use crate::tally::count;

/// With no wait, since a Stop that has returned says that they are gone.
pub fn have_ended(processes: &[Process]) {
    let survivors: Vec<_> = processes
        .iter()
        .filter(|process| process.is_running())
        .collect();
    if !survivors.is_empty() {
        fault(format!(
            "it reported success, and these still run: {survivors:#?}"
        ));
    }
    count("checks", "processes ended");
}

pub fn are_spared<'a>(processes: impl Iterator<Item = &'a Process>) {
    let victims: Vec<_> = processes.filter(|process| !process.is_running()).collect();
    if !victims.is_empty() {
        fault(format!("these should still run: {victims:#?}"));
    }
    count("checks", "processes spared");
}
