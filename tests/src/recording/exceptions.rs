//! Where a playback may part from its recording's expectation.
//!
//! Each file in `tests/exceptions` serves one check. A paragraph gives a reason, in lines that
//! begin with `#`, and then its cases, as `RECORDING MILLISECONDS WHAT IS SHOWN`. A case excuses
//! that very difference, once.

use super::Recording;

/// What was shown at a step of a recording, where something else was expected.
pub struct Difference {
    pub at_ms: i64,
    pub shown: String,
    pub expected: String,
}

impl Difference {
    pub fn new(at_ms: i64, shown: impl Into<String>, expected: impl Into<String>) -> Self {
        Self {
            at_ms,
            shown: shown.into(),
            expected: expected.into(),
        }
    }
}

/// Fails on a difference that is no exception, and on an exception that is no difference.
#[track_caller]
pub fn check(
    recordings: &[Recording],
    exceptions: &str,
    compare: impl Fn(&Recording) -> Vec<Difference>,
) {
    assert!(!recordings.is_empty());
    let differences = recordings.iter().flat_map(|recording| {
        compare(recording)
            .into_iter()
            .map(|difference| (recording.name.as_str(), difference))
    });
    let faults = faults(differences, exceptions);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

pub fn faults<'a>(
    differences: impl IntoIterator<Item = (&'a str, Difference)>,
    exceptions: &str,
) -> Vec<String> {
    let mut unused = Vec::new();
    let mut faults = Vec::new();
    for paragraph in exceptions.split("\n\n") {
        let cases = paragraph.lines().filter(|line| !line.starts_with('#'));
        if paragraph.starts_with("# ") {
            unused.extend(cases);
        } else {
            faults.extend(cases.map(|case| format!("this exception has no reason: {case}")));
        }
    }
    for (
        recording,
        Difference {
            at_ms,
            shown,
            expected,
        },
    ) in differences
    {
        let case = format!("{recording} {at_ms} {shown}");
        match unused.iter().position(|exception| *exception == case) {
            Some(index) => _ = unused.remove(index),
            None => faults.push(format!("{case}\n    expected: {expected}")),
        }
    }
    faults.extend(
        unused
            .iter()
            .map(|case| format!("this exception is not needed: {case}")),
    );
    faults
}
