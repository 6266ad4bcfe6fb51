//! Runs each `#[sandboxed]` test in a sandbox of its own, or reports it as skipped if it cannot run
//! here.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::process::ExitCode;

pub use inventory::submit as register;
use libtest_mimic::{Arguments, Trial};

use crate::sandbox;

/// With this variable set, a test that cannot run fails.
const SKIP_NOTHING: &str = "TRUEIDLE_SKIP_NOTHING";

pub struct Test {
    path: &'static str,
    function: fn(),
    rig: &'static [&'static str],
    programs: &'static [&'static str],
    why_ignored: Option<&'static str>,
}

inventory::collect!(Test);

impl Test {
    pub const fn new(path: &'static str, function: fn()) -> Self {
        Self {
            path,
            function,
            rig: sandbox::PLAIN,
            programs: &[],
            why_ignored: None,
        }
    }

    /// The command under which it runs, such as one that starts a desktop.
    pub const fn rig(self, rig: &'static [&'static str]) -> Self {
        Self { rig, ..self }
    }

    /// Programs that a Linux system may lack.
    pub const fn needs(self, programs: &'static [&'static str]) -> Self {
        Self { programs, ..self }
    }

    /// The test runs only with `--ignored`.
    pub const fn ignored(self, reason: &'static str) -> Self {
        Self {
            why_ignored: Some(reason),
            ..self
        }
    }

    /// The test's path, without the name of its binary.
    fn name(&self) -> &'static str {
        self.path
            .split_once("::")
            .map_or(self.path, |(_, name)| name)
    }

    fn why_it_cannot_run(&self) -> Option<String> {
        let missing = self
            .programs
            .iter()
            .find(|program| !is_installed(program))?;
        Some(format!("{missing} is not installed"))
    }
}

fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| Path::new(&folder).join(program).exists())
}

/// If there is a `switch`, the tests run only while that variable is set.
pub fn main(switch: Option<&str>) -> ExitCode {
    if sandbox::is_inside() {
        let name = env::args().nth(1).expect("the test's name");
        let test = inventory::iter::<Test>()
            .find(|test| test.name() == name)
            .expect("no such test");
        (test.function)();
        println!("{}", sandbox::PASSED);
        return ExitCode::SUCCESS;
    }
    let why_none_can_run = match switch.filter(|switch| env::var_os(switch).is_none()) {
        Some(_) => {
            Some("they need the real agents and desktops; run scripts/test --all".to_owned())
        }
        None => sandbox::why_unavailable(),
    };
    let may_skip = env::var_os(SKIP_NOTHING).is_none();
    let mut reasons = BTreeSet::new();
    let mut trials = Vec::new();
    for test in inventory::iter::<Test>() {
        let obstacle = why_none_can_run
            .clone()
            .or_else(|| test.why_it_cannot_run());
        let reason = obstacle
            .clone()
            .filter(|_| may_skip)
            .or(test.why_ignored.map(str::to_owned));
        let trial = Trial::test(test.name(), move || match obstacle {
            Some(obstacle) => Err(obstacle.into()),
            None => Ok(sandbox::run_test(test.rig, test.name())?),
        });
        trials.push(trial.with_ignored_flag(reason.is_some()));
        reasons.extend(reason);
    }
    trials.sort_by(|one, other| one.name().cmp(other.name()));
    let arguments = Arguments::from_args();
    let conclusion = libtest_mimic::run(&arguments, trials);
    if conclusion.num_ignored > 0 {
        for reason in reasons {
            eprintln!("Some tests were skipped: {reason}");
        }
    }
    conclusion.exit_code()
}
