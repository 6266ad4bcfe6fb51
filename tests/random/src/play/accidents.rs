//! Things that go wrong beside a step, and must change nothing.

use std::fs;

use rustix::process::Signal;
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::{output_of, signal};
use trueidle_harness::until;

use super::World;
use crate::check::fault;
use crate::product;
use crate::step::Accident;
use crate::truth::OpenTurn;

const STATE: &str = "/tmp/home/.local/state/trueidle";
const FILLER: &str = "/tmp/home/.local/state/trueidle/filler";
const SETTINGS: &str = "/tmp/home/.config/trueidle/settings.toml";
/// Nothing here notifies, so this setting serves only to show which settings are in force.
const GOOD_SETTINGS: &str = "[notifications]\npaused = true\n";

pub(super) fn prepare() {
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

impl Accident {
    /// Some words of the problem that TrueIdle may report meanwhile.
    pub fn problem(self) -> &'static str {
        match self {
            Self::FullDisk => "no storage space",
            Self::BrokenSettings => "The last good settings stay in force",
        }
    }

    pub(super) fn begin(self) {
        match self {
            Self::FullDisk => _ = fs::write(FILLER, vec![0; 4 << 20]).unwrap_err(),
            Self::BrokenSettings => fs::write(SETTINGS, "[notifications]\npaused = \n").unwrap(),
        }
    }

    pub(super) fn end(self) {
        match self {
            Self::FullDisk => fs::remove_file(FILLER).unwrap(),
            Self::BrokenSettings => fs::write(SETTINGS, GOOD_SETTINGS).unwrap(),
        }
    }
}

impl World {
    pub(super) fn check_settings(&self) {
        let watched = self.watch.as_ref().map(|watch| watch.snapshot());
        if watched
            .iter()
            .chain([&self.listed])
            .any(|snapshot| snapshot["notifications_paused"] != true)
        {
            fault("the default settings took the place of the person's".into());
        }
    }

    pub(super) fn fail_to_stop(&mut self, subagent: usize) {
        let session = self.truth.subagents[subagent].session;
        let (_, description) = self.truth.subagents[subagent].kind_and_description(subagent);
        let its_helper = format!("trueidle helper {}", self.truth.sessions[session].host.pid);
        let helpers: Vec<_> = Process::all()
            .into_iter()
            .filter(|process| process.command.ends_with(&its_helper))
            .collect();
        for helper in &helpers {
            signal(helper.pid, Signal::STOP);
        }
        let outcome = product::run(&["stop", &self.row_in(session, &description)]);
        for helper in &helpers {
            signal(helper.pid, Signal::CONT);
        }
        if outcome.is_ok() {
            fault("Stop reported success, and the plugin never heard of it".into());
        }
        self.end_subagent(subagent);
    }

    pub(super) fn stop_during_a_wake(&mut self, ended: usize, stopped: usize) {
        let session = self.truth.jobs[ended].session;
        let reply = self.script.add(
            &format!("<task-id>{}", self.truth.jobs[ended].id),
            Vec::new(),
            true,
        );
        self.let_end(ended, 0);
        self.truth.jobs[ended].is_task = false;
        until("the wake", || self.script.is_awaited(reply));
        self.truth.sessions[session].turn = Some(OpenTurn::Thinking(reply));
        self.stop(stopped);
        self.end_turn(session);
    }
}
