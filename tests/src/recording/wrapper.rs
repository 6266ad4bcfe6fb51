//! A recorded stream goes the way that `wrap` sends a live one: through a recorder, into the
//! journal.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use trueidle_engine::{Input, Places, Recorder, Subject, Surroundings};
use trueidle_lifecycle::Time;

use super::{Recorded, RecordedTable};

/// No recording holds a pid this high.
const FIRST_PID: u32 = 4_000_000;

pub(super) struct Wrapper {
    pub agent: u32,
    recorder: Recorder,
    clock: Arc<Mutex<Time>>,
}

impl Wrapper {
    pub fn around(
        agent: &Recorded,
        is_hosted: bool,
        places: Places,
        table: &RecordedTable,
        now: SystemTime,
    ) -> Self {
        let own_pid = FIRST_PID + agent.pid;
        let clock = Arc::new(Mutex::new(Time::from(now)));
        let parent = agent.parent;
        let session = agent.session;
        let start = agent.start;
        table.add(
            &Recorded {
                pid: own_pid,
                parent,
                session,
                start,
                ..Recorded::default()
            },
            now,
        );
        let time = clock.clone();
        let around = Surroundings {
            table: Box::new(table.clone()),
            clock: Box::new(move || *time.lock().unwrap()),
            own_pid,
        };
        let subject = Subject::Child {
            pid: agent.pid,
            input: is_hosted.then(|| Input::new(&trueidle_agents::claude_sdk::CONTROL, None)),
        };
        Self {
            agent: agent.pid,
            recorder: Recorder::new(around, Some(places), subject),
            clock,
        }
    }

    /// Returns the journal's file, once there is one.
    pub fn pass_output(&self, bytes: &[u8], now: Time) -> Option<PathBuf> {
        self.pass(bytes, now, Recorder::hear_agent)
    }

    pub fn pass_input(&self, bytes: &[u8], now: Time) -> Option<PathBuf> {
        self.pass(bytes, now, Recorder::hear_host)
    }

    fn pass(&self, bytes: &[u8], now: Time, hear: fn(&Recorder, &[u8])) -> Option<PathBuf> {
        *self.clock.lock().unwrap() = now;
        self.recorder.tap(hear)(bytes);
        self.recorder.flush()
    }

    /// Returns its own pid.
    pub fn finish(self) -> u32 {
        self.recorder.finish();
        FIRST_PID + self.agent
    }
}
