//! What a task is doing. Nothing here is read until someone looks.

use serde::{Deserialize, Serialize};
use trueidle_agents::adapter::LiveOutput;
use trueidle_agents::plan::Target;
use trueidle_lifecycle::text::{ago, counted, size};
use trueidle_lifecycle::{Reach, Session, Task, TaskRef, Time};
use trueidle_system::{ProcessId, ProcessTable, usage};

use crate::{ActionError, Excerpt, Observer, OutputFile};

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
    #[doc(hidden)]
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
    /// Such as "12 B of output, last 2 s ago · CPU 25% · 3 MiB in 2 processes · port 80".
    #[doc(hidden)]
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
            facts.push(cpu_share.map_or("CPU …".into(), |share| format!("CPU {:.0}%", share * 100.)));
            facts.push(format!(
                "{} in {}",
                size(self.memory_bytes),
                counted(self.processes, "process", "processes")
            ));
        }
        if !self.ports.is_empty() {
            let ports: Vec<_> = self.ports.iter().map(u16::to_string).collect();
            facts.push(format!("{} {}", if ports.len() == 1 { "port" } else { "ports" }, ports.join(", ")));
        }
        facts.join(" · ")
    }
}

impl<Table: ProcessTable> Observer<Table> {
    /// `None` for a task with no output file on this machine.
    pub fn output_of(&self, session: &Session, task: &Task) -> Option<OutputFile> {
        if !matches!(session.identity().reach, Reach::Local(_)) || !task.facts.kind.has_process() {
            return None;
        }
        Some(OutputFile::of(self.adapter_of(session)?.output(session, task)?, &task.facts.id))
    }

    /// For a task whose output is in no file: what has been heard after `offset`, and a note on what is missing.
    /// It is listened for only while this is called, at least once a second.
    #[doc(hidden)]
    pub fn live_output_of(&self, session: &Session, task: &Task, offset: u64) -> Option<(Excerpt, String)> {
        let LiveOutput { bytes, size, printed_at, note } =
            self.adapter_of(session)?.live_output(session, task, offset)?;
        Some((Excerpt { bytes, size, written_at: printed_at.unwrap_or_default() }, note))
    }
}

/// Where a task's details are to be read.
pub(crate) struct Sources {
    output: Option<OutputFile>,
    heard: Option<(Excerpt, String)>,
    processes: Vec<ProcessId>,
}

impl Observer {
    pub fn details(&self, id: &str) -> Result<TaskDetails, ActionError> {
        Ok(self.sources_of(&self.resolve_task(id)?)?.read())
    }

    pub(crate) fn sources_of(&self, target: &TaskRef) -> Result<Sources, ActionError> {
        let (session, task) = self.task(target)?;
        let planner = self.planner()?;
        let family = planner.safe_plan(Target::Task(session, task))?.family;
        let processes = family.members().filter(|id| planner.is_alive(*id)).collect();
        Ok(Sources { output: self.output_of(session, task), heard: None, processes })
    }

    /// For someone who will ask again.
    pub(crate) fn live_sources_of(&self, target: &TaskRef) -> Result<Sources, ActionError> {
        let (session, task) = self.task(target)?;
        Ok(Sources { heard: self.live_output_of(session, task, 0), ..self.sources_of(target)? })
    }
}

impl Sources {
    /// An output file that cannot be read, as a monitor's before its first line, shows as no output.
    pub fn read(self) -> TaskDetails {
        let (heard, output_note) =
            self.heard.map(|(excerpt, note)| (excerpt.last(OUTPUT_BYTES), note)).unzip();
        let excerpt = heard.or_else(|| self.output?.read(0, OUTPUT_BYTES).ok());
        let usage = usage(self.processes.iter().copied());
        TaskDetails {
            output: excerpt.as_ref().map(|excerpt| excerpt.text()),
            output_bytes: excerpt.as_ref().map(|excerpt| excerpt.size),
            printed_at: excerpt.filter(|excerpt| excerpt.size > 0).map(|excerpt| excerpt.written_at),
            output_note,
            processes: self.processes.len(),
            cpu_seconds: usage.cpu.as_secs_f64(),
            memory_bytes: usage.memory_bytes,
            ports: usage.ports.into_iter().collect(),
        }
    }
}
