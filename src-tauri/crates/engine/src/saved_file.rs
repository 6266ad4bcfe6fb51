//! A saved transcript, rollout or stream of any agent's.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use trueidle_agents::formats::{Clues, Format, Saved};
use trueidle_agents::{AgentSpec, Problem};
use trueidle_lifecycle::{Observation, SessionId, Time};
use trueidle_system::lines::{self, Line};

/// A file that has shown no record of an agent's after this much is refused.
const RECOGNISED_WITHIN: u64 = 32 << 20;

pub(crate) struct SavedFile {
    pub spec: &'static AgentSpec,
    pub id: SessionId,
    pub cwd: Option<String>,
    pub start: Time,
    format: Format,
    path: PathBuf,
    /// Kept in memory because the file may be a pipe.
    head: Vec<u8>,
    rest: File,
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

impl SavedFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut file = File::open(path).with_context(|| cannot_read(path))?;
        let mut head = Vec::new();
        (&mut file)
            .take(RECOGNISED_WITHIN)
            .read_to_end(&mut head)
            .with_context(|| cannot_read(path))?;
        let clues = gather_clues(&head)?;
        let spec = clues
            .format
            .and_then(|format| trueidle_agents::spec_of(format.agent()));
        let Some((format, spec)) = clues.format.zip(spec) else {
            let cause = if head.trim_ascii().is_empty() {
                "it is empty"
            } else {
                "none of its lines is a record that TrueIdle knows"
            };
            bail!(
                "{} is not a transcript, rollout or stream: {cause}",
                path.display()
            );
        };
        let written_at = || {
            file.metadata()
                .and_then(|file| file.modified())
                .map_or(crate::now(), Time::from)
        };
        let file_name = || {
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .as_ref()
                .into()
        };
        Ok(Self {
            spec,
            id: clues.session.unwrap_or_else(file_name),
            cwd: clues.cwd,
            start: clues.time.unwrap_or_else(written_at),
            format,
            path: path.to_owned(),
            head,
            rest: file,
        })
    }

    /// Gives `play` what each line says, in the order of time. Returns the problems met.
    pub fn play(self, play: &mut dyn FnMut(Vec<Observation>)) -> anyhow::Result<Vec<Problem>> {
        let formats = self.spec.formats.as_ref();
        let replay = formats.with_context(|| cannot_read(&self.path))?.replay;
        self.read_with(|saved| replay(saved, play))
    }

    pub fn read_with(
        self,
        replay: impl FnOnce(Saved) -> io::Result<Vec<Problem>>,
    ) -> anyhow::Result<Vec<Problem>> {
        let Self {
            format,
            path,
            start,
            head,
            rest,
            ..
        } = self;
        let saved = Saved {
            format,
            input: &mut head.chain(rest),
            path: &path,
            start,
        };
        replay(saved).with_context(|| cannot_read(&path))
    }
}

fn gather_clues(head: &[u8]) -> io::Result<Clues> {
    let mut all = Clues::default();
    lines::each(head, |line| {
        let is_complete = all.format.is_some() && all.cwd.is_some() && all.time.is_some();
        if let (Line::Whole(line), false) = (line, is_complete) {
            all = std::mem::take(&mut all).or(trueidle_agents::clues(line));
        }
    })?;
    Ok(all)
}
