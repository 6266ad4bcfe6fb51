//! A task's output file. Only its end is read, so its size does not matter.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use trueidle_agents::output::Output;
use trueidle_lifecycle::{TaskId, Time};
use trueidle_system::files::open_regular;
use trueidle_view::text::is_bidi_control;

#[derive(Clone, Debug)]
pub struct OutputFile {
    output: Output,
    task: TaskId,
}

/// Some of an output file.
#[derive(Debug)]
pub struct Excerpt {
    pub bytes: Vec<u8>,
    /// The file's size, which is where the next excerpt begins.
    pub size: u64,
    pub written_at: Time,
}

impl OutputFile {
    pub fn of(output: Output, task: &TaskId) -> Self {
        Self {
            output,
            task: task.clone(),
        }
    }

    /// The path comes from a transcript, so it must lead to a regular file that bears the task's
    /// name.
    fn open(&self) -> io::Result<(File, std::fs::Metadata)> {
        let path = self.output.path.canonicalize()?;
        let name = self.output.alias.as_deref().unwrap_or(self.task.as_str());
        if path.to_str().and_then(self.output.task_of) == Some(name) {
            open_regular(&path)
        } else {
            Err(io::Error::other("it is not this task's output file"))
        }
    }

    pub fn size(&self) -> Option<u64> {
        self.output
            .path
            .symlink_metadata()
            .ok()
            .filter(|file| file.is_file())
            .map(|file| file.len())
    }

    pub(crate) fn written_at(&self) -> Option<Time> {
        Some(
            self.output
                .path
                .symlink_metadata()
                .ok()?
                .modified()
                .ok()?
                .into(),
        )
    }

    /// What follows `offset`, but at most the last `limit` bytes, from the start of a line where
    /// there is one.
    pub fn read(&self, offset: u64, limit: u64) -> io::Result<Excerpt> {
        let (mut file, metadata) = self.open()?;
        let size = metadata.len();
        let offset = if offset > size { 0 } else { offset };
        let start = offset.max(size.saturating_sub(limit));
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(size - start).read_to_end(&mut bytes)?;
        if start > offset {
            drop_first_line(&mut bytes);
        }
        Ok(Excerpt {
            bytes,
            size,
            written_at: metadata.modified()?.into(),
        })
    }
}

/// The first line has been cut, but stays if it is the only one.
fn drop_first_line(bytes: &mut Vec<u8>) {
    if let Some(end) = bytes
        .trim_ascii_end()
        .iter()
        .position(|byte| *byte == b'\n')
    {
        bytes.drain(..=end);
    }
}

impl Excerpt {
    pub(crate) fn last(mut self, limit: u64) -> Self {
        if let Some(excess @ 1..) = self.bytes.len().checked_sub(limit as usize) {
            self.bytes.drain(..excess);
            drop_first_line(&mut self.bytes);
        }
        self
    }

    /// As text that can do nothing to a terminal: no escape sequences, and no controls but breaks
    /// and tabs.
    pub fn text(&self) -> String {
        as_text(&String::from_utf8_lossy(&self.bytes))
    }
}

pub(crate) fn as_text(output: &str) -> String {
    let text = output.replace("\r\n", "\n").replace('\r', "\n");
    let plain = anstream::adapter::strip_str(&text).to_string();
    plain.replace(
        |c: char| is_bidi_control(c) || (c.is_control() && !matches!(c, '\n' | '\t')),
        "",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_nothing_that_reorders_it() {
        let controls: String = ('\u{202a}'..='\u{202e}')
            .chain('\u{2066}'..='\u{2069}')
            .collect();
        let bytes = format!("rm {controls}txt.sh\n\tשלום").into_bytes();
        assert_eq!(
            Excerpt {
                bytes,
                size: 0,
                written_at: Time::default()
            }
            .text(),
            "rm txt.sh\n\tשלום"
        );
    }
}
