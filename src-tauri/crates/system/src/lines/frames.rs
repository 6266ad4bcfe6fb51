//! Splits a stream of JSON lines into frames of any length, in bounded memory. A long frame is read
//! by its outline, and waits in a temporary file if its bytes are wanted.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::BYTE_ORDER_MARK;
use super::outline::{Outline, whole_characters};

/// A longer frame is not held in memory.
const LONGEST_HELD: usize = 3 << 20;
const PIECE: u64 = 64 << 10;

#[derive(Debug, Default)]
pub struct Frames {
    unfinished: Frame,
    spools: bool,
}

/// One line, without its line feed.
#[derive(Debug)]
pub struct Frame(Content);

#[derive(Debug)]
enum Content {
    Short(Vec<u8>),
    Long {
        outline: Box<Outline>,
        spool: io::Result<File>,
    },
}

impl Frames {
    /// A reader whose long frames can be written out again. The default keeps only their outlines.
    pub fn spooling() -> Self {
        Self {
            spools: true,
            ..Self::default()
        }
    }

    /// Passes on each frame that `bytes` completes. No bytes mean the end of the stream.
    pub fn push(&mut self, mut bytes: &[u8], mut on_frame: impl FnMut(Frame)) {
        if bytes.is_empty() && self.unfinished.length() > 0 {
            return on_frame(std::mem::take(&mut self.unfinished));
        }
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend(&bytes[..end]);
            on_frame(std::mem::take(&mut self.unfinished));
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    fn extend(&mut self, bytes: &[u8]) {
        match &mut self.unfinished.0 {
            Content::Short(held) if held.len() + bytes.len() <= LONGEST_HELD => {
                held.extend_from_slice(bytes)
            }
            Content::Short(held) => {
                let held = std::mem::take(held);
                let spool = if self.spools {
                    tempfile::tempfile()
                } else {
                    Err(io::ErrorKind::Unsupported.into())
                };
                self.unfinished.0 = Content::Long {
                    outline: Box::default(),
                    spool,
                };
                self.extend(&held);
                self.extend(bytes);
            }
            Content::Long { outline, spool } => {
                outline.push(bytes);
                if let Ok(Err(error)) = spool.as_mut().map(|file| file.write_all(bytes)) {
                    *spool = Err(error);
                }
            }
        }
    }
}

impl Default for Frame {
    fn default() -> Self {
        Self(Content::Short(Vec::new()))
    }
}

impl Frame {
    /// The frame, or the outline of a long one: its strings are cut, and its largest members
    /// emptied.
    pub fn json(&self) -> &[u8] {
        let json = match &self.0 {
            Content::Short(bytes) => bytes,
            Content::Long { outline, .. } => &outline.json,
        };
        json.strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(json)
            .trim_ascii()
    }

    pub fn length(&self) -> u64 {
        match &self.0 {
            Content::Short(bytes) => bytes.len() as u64,
            Content::Long { outline, .. } => outline.length,
        }
    }

    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        match &self.0 {
            Content::Short(bytes) => output.write_all(bytes),
            Content::Long { spool, .. } => io::copy(&mut spooled_from(spool, 0)?, output).map(drop),
        }
    }

    /// If the outline has cut the top-level string of this name, passes on all its content and
    /// returns true. The pieces are still escaped, and each holds whole characters.
    pub fn read_cut_string(
        &self,
        name: &str,
        mut on_piece: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<bool> {
        let Content::Long { outline, spool } = &self.0 else {
            return Ok(false);
        };
        let Some((_, place)) = outline
            .cut_members
            .iter()
            .find(|(member, _)| member == name.as_bytes())
        else {
            return Ok(false);
        };
        let mut content = spooled_from(spool, place.start)?.take(place.end - place.start);
        let mut piece = Vec::new();
        while content.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 && content.limit() > 0 {
            on_piece(piece.drain(..whole_characters(&piece)).as_slice())?;
        }
        on_piece(&piece).map(|()| true)
    }
}

fn spooled_from(spool: &io::Result<File>, offset: u64) -> io::Result<&File> {
    let mut file = spool.as_ref().map_err(|error| {
        io::Error::other(format!(
            "a frame of over {} MiB could not be kept in the temporary folder, {}: {error}",
            LONGEST_HELD >> 20,
            std::env::temp_dir().display()
        ))
    })?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(file)
}
