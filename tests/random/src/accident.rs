//! Things that go wrong beside a step, and must change nothing.

use std::fs;

use serde_json::Value;
use trueidle_harness::sandbox::output_of;

use crate::check::fault;
use crate::dice::Dice;
use crate::product::{self, items, text};
use crate::step::kind_of;
use crate::tally::count;

const STATE: &str = "/tmp/home/.local/state/trueidle";
const FILLER: &str = "/tmp/home/.local/state/trueidle/filler";
const SETTINGS: &str = "/tmp/home/.config/trueidle/settings.toml";
/// Nothing here notifies, so this setting serves only to show which settings are in force.
const GOOD_SETTINGS: &str = "[notifications]\npaused = true\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accident {
    /// The one that holds TrueIdle's history.
    FullDisk,
    BrokenSettings,
}

pub fn prepare() {
    fs::create_dir_all(STATE).unwrap();
    output_of(&[
        "mount",
        "-t",
        "tmpfs",
        "-o",
        "size=2m,mode=700",
        "tmpfs",
        STATE,
    ]);
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(SETTINGS, GOOD_SETTINGS).unwrap();
    product::status();
}

pub fn draw(dice: &mut Dice) -> Option<Accident> {
    dice.pick([
        (12, None),
        (1, Some(Accident::FullDisk)),
        (1, Some(Accident::BrokenSettings)),
    ])
}

/// The snapshot's problems, apart from the one that the accident is.
pub fn other_problems(snapshot: &Value, accident: Option<Accident>) -> Vec<String> {
    let is_expected = |problem: &&Value| {
        accident.is_some_and(|accident| text(problem).contains(accident.problem()))
    };
    items(&snapshot["problems"])
        .iter()
        .filter(|problem| !is_expected(problem))
        .map(|problem| format!("it reports {problem}"))
        .collect()
}

pub fn check_settings(snapshot: &Value) {
    if snapshot["notifications_paused"] != true {
        fault("the default settings took the place of the person's".into());
    }
}

impl Accident {
    /// Some words of the problem that TrueIdle may report meanwhile.
    fn problem(self) -> &'static str {
        match self {
            Self::FullDisk => "no storage space",
            Self::BrokenSettings => "The last good settings stay in force",
        }
    }

    pub fn begin(self) {
        count("accidents", &kind_of(&self));
        match self {
            Self::FullDisk => _ = fs::write(FILLER, vec![0; 4 << 20]).unwrap_err(),
            Self::BrokenSettings => fs::write(SETTINGS, "[notifications]\npaused = \n").unwrap(),
        }
    }

    pub fn end(self) {
        match self {
            Self::FullDisk => fs::remove_file(FILLER).unwrap(),
            Self::BrokenSettings => fs::write(SETTINGS, GOOD_SETTINGS).unwrap(),
        }
    }
}
