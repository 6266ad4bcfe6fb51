//! What a task is doing. Nothing here is read until someone looks.

use std::path::Path;

use serde::Serialize;
use trueidle_agents::claude::layout;
use trueidle_lifecycle::{Agent, Identity, Reach, Session, Task, TaskRef, Time};
use trueidle_system::{ProcessId, ProcessTable, usage};

use crate::{ActionError, Observer, OutputFile};

const OUTPUT_BYTES: u64 = 8 << 10;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TaskDetails {
    /// The end of it.
    pub output: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "number | null"))]
    pub output_bytes: Option<u64>,
    pub printed_at: Option<Time>,
    pub processes: usize,
    /// All the processor time that they have used. Two readings give a rate.
    pub cpu_seconds: f64,
    #[cfg_attr(feature = "typescript", ts(type = "number"))]
    pub memory_bytes: u64,
    /// The TCP ports that they listen on.
    pub ports: Vec<u16>,
}

impl<Table: ProcessTable> Observer<Table> {
    /// `None` for a task with no output file on this machine. Codex keeps a terminal's output in its memory.
    pub fn output_of(&self, session: &Session, task: &Task) -> Option<OutputFile> {
        let Identity { agent: Agent::ClaudeCode, reach: Reach::Local(_), .. } = session.identity() else {
            return None;
        };
        if !task.facts.kind.has_process() {
            return None;
        }
        let id = &task.facts.id;
        if let Some(path) = &task.facts.output {
            return Some(OutputFile::new(path, id));
        }
        // No record names a monitor's file. It lies beside its siblings', or in the usual place.
        let siblings = session
            .tasks()
            .filter_map(|other| Path::new(other.facts.output.as_ref()?).parent().map(Path::to_owned));
        let usual = self.conversations_of(session).into_iter().filter_map(|conversation| {
            Some(layout::output_folder(trueidle_system::files::user_id(), session.cwd()?, &conversation))
        });
        let files: Vec<_> = siblings
            .chain(usual)
            .map(|folder| OutputFile::new(folder.join(format!("{id}.output")), id))
            .collect();
        files.iter().find(|file| file.size().is_some()).or(files.last()).cloned()
    }
}

/// Where a task's details are to be read.
pub(crate) struct Sources {
    output: Option<OutputFile>,
    processes: Vec<ProcessId>,
}

impl Observer {
    pub fn details(&self, id: &str) -> Result<TaskDetails, ActionError> {
        Ok(self.sources_of(&self.resolve_task(id)?)?.read())
    }

    pub(crate) fn sources_of(&self, target: &TaskRef) -> Result<Sources, ActionError> {
        let (session, task) = self.task(target)?;
        let table = self.table.list()?;
        let family = self.family_of(session, &[task], Vec::new(), &table)?;
        let processes = family.members().filter(|id| table.iter().any(|entry| entry.id == *id)).collect();
        Ok(Sources { output: self.output_of(session, task), processes })
    }
}

impl Sources {
    /// An output file that cannot be read, as a monitor's before its first line, shows as no output.
    pub fn read(self) -> TaskDetails {
        let excerpt = self.output.and_then(|file| file.read(0, OUTPUT_BYTES).ok());
        let usage = usage(self.processes.iter().copied());
        TaskDetails {
            output: excerpt.as_ref().map(|excerpt| excerpt.text()),
            output_bytes: excerpt.as_ref().map(|excerpt| excerpt.size),
            printed_at: excerpt.filter(|excerpt| excerpt.size > 0).map(|excerpt| excerpt.written_at),
            processes: self.processes.len(),
            cpu_seconds: usage.cpu.as_secs_f64(),
            memory_bytes: usage.memory_bytes,
            ports: usage.ports.into_iter().collect(),
        }
    }
}
