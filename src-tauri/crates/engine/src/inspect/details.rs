//! A task's processes, ports and latest output.

use serde::{Deserialize, Serialize};
use trueidle_agents::processes::is_alive;
use trueidle_lifecycle::{TaskRef, Time};
use trueidle_system::{Listeners, Process, cpu_and_memory};
use trueidle_view::text::{ago, counted, size};

use crate::act::safety::family_of;
use crate::error::ActionError;
use crate::observe::Sessions;
use crate::output_file::{Excerpt, OutputFile};

const OUTPUT_BYTES: u64 = 8 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TaskDetails {
    /// The end of it.
    pub output: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "number | null"))]
    pub output_bytes: Option<u64>,
    pub printed_at: Option<Time>,
    /// What is missing from output that is heard as it is printed.
    #[serde(skip)]
    pub output_note: Option<String>,
    pub processes: usize,
    /// All the processor time that they have used. Two readings give a rate.
    pub cpu_seconds: f64,
    #[cfg_attr(feature = "typescript", ts(type = "number"))]
    pub memory_bytes: u64,
    /// The TCP ports that they listen on.
    pub ports: Vec<u16>,
}

impl TaskDetails {
    /// Returns a line such as "12 B of output, last 2 s ago · CPU 25% · 3 MiB in 2 processes · port
    /// 80".
    pub fn in_words(&self, cpu_share: Option<f64>, now: Time) -> String {
        let mut facts = Vec::new();
        if let Some(at) = self.printed_at {
            facts.push(format!(
                "{} of output, last {}",
                size(self.output_bytes.unwrap_or(0)),
                ago(now.since(at))
            ));
        }
        if self.processes > 0 {
            facts.push(cpu_share.map_or("CPU …".into(), |share| {
                format!("CPU {:.0}%", share * 100.)
            }));
            facts.push(format!(
                "{} in {}",
                size(self.memory_bytes),
                counted(self.processes, "process", "processes")
            ));
        }
        if !self.ports.is_empty() {
            let ports: Vec<_> = self.ports.iter().map(u16::to_string).collect();
            facts.push(format!(
                "{} {}",
                if ports.len() == 1 { "port" } else { "ports" },
                ports.join(", ")
            ));
        }
        facts.join(" · ")
    }
}

/// Where a task's details are to be read.
pub(crate) struct Sources {
    output: Option<OutputFile>,
    heard: Option<(Excerpt, String)>,
    processes: Vec<Process>,
}

impl Sources {
    /// Output that is in no file is listened for only if the caller `will_ask_again`.
    pub fn of(
        sessions: &Sessions,
        target: &TaskRef,
        will_ask_again: bool,
    ) -> Result<Self, ActionError> {
        let (session, task) = sessions.task(target)?;
        let is_alive = |member: &Process| is_alive(&*sessions.table, *member) == Some(true);
        Ok(Self {
            output: sessions.output_of(session, task),
            heard: will_ask_again
                .then(|| sessions.live_output_of(session, task, 0))
                .flatten(),
            processes: family_of(sessions, target)?
                .members()
                .filter(is_alive)
                .collect(),
        })
    }

    /// An output file that cannot be read, as a monitor's before its first line, shows as no
    /// output.
    pub fn read(self) -> TaskDetails {
        let (heard, output_note) = self
            .heard
            .map(|(excerpt, note)| (excerpt.last(OUTPUT_BYTES), note))
            .unzip();
        let excerpt = heard.or_else(|| self.output?.read(0, OUTPUT_BYTES).ok());
        let usage = cpu_and_memory(&self.processes);
        TaskDetails {
            output: excerpt.as_ref().map(|excerpt| excerpt.text()),
            output_bytes: excerpt.as_ref().map(|excerpt| excerpt.size),
            printed_at: excerpt
                .filter(|excerpt| excerpt.size > 0)
                .map(|excerpt| excerpt.written_at),
            output_note,
            processes: self.processes.len(),
            cpu_seconds: usage.cpu.as_secs_f64(),
            memory_bytes: usage.memory_bytes,
            ports: Vec::from_iter(Listeners::default().ports_of(&self.processes)),
        }
    }
}
