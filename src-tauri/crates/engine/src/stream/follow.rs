//! Shows a stream that someone else holds as a live session.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, bail};
use tokio::sync::mpsc;
use trueidle_agents::clues;
use trueidle_agents::formats::Format;
use trueidle_lifecycle::{Event, PersonEvent, Session};
use trueidle_system::Tail;
use trueidle_system::child::{self, Pipe};
use trueidle_system::lines::Line;

use super::recorder::CHUNK;
use super::{Recorder, Subject, Surroundings};
use crate::Places;
use crate::watcher::{WatchEvent, Watcher};

/// `-` is standard input, which is passed through. A pipe is followed to its end, and a file until
/// its agent is known to have exited or we are interrupted.
pub async fn follow(path: &Path) -> anyhow::Result<()> {
    let recorder = Recorder::new(
        Surroundings::real(),
        Places::from_environment().ok(),
        Subject::Unknown,
    );
    let interrupted = recorder.clone();
    child::on_request_to_end(move |signal| {
        // The person is done with it, so nothing was lost.
        if interrupted.agent().is_none() {
            interrupted.record(Event::Person(PersonEvent::ResetRequested));
        }
        interrupted.finish();
        std::process::exit(128 + signal);
    })?;
    let cannot_read = || format!("cannot read {}", path.display());
    let followed = if path == Path::new("-") {
        pass_through(Pipe(io::stdin()), Pipe(io::stdout()), &recorder)
            .context("cannot pass the stream on")
    } else if path.metadata().with_context(cannot_read)?.is_file() {
        tail(&path.canonicalize()?, &recorder).await
    } else {
        File::open(path)
            .and_then(|pipe| pass_through(pipe, io::sink(), &recorder))
            .with_context(cannot_read)
    };
    recorder.finish();
    followed?;
    if recorder.inspect(Session::is_listed) != Some(true) {
        bail!(
            "the stream ended with no frame of an agent's in it; use `claude --output-format stream-json --verbose` or `codex exec --json`"
        );
    }
    Ok(())
}

fn pass_through(
    mut input: impl Read,
    mut output: impl Write,
    recorder: &Recorder,
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    let mut tap = recorder.tap(Recorder::hear_agent);
    loop {
        let count = input.read(&mut buffer)?;
        output.write_all(&buffer[..count])?;
        tap(&buffer[..count]);
        if count == 0 {
            return Ok(());
        }
    }
}

async fn tail(path: &Path, recorder: &Recorder) -> anyhow::Result<()> {
    let (sender, mut changes) = mpsc::unbounded_channel();
    let mut watcher = Watcher::new(sender);
    watcher.watch_folders(&path.parent().map(Path::to_owned).into_iter().collect());
    let mut tail = Tail::default();
    let mut read = |hear: &mut dyn FnMut(&[u8])| {
        let read = tail.read(path, u64::MAX, |line| match line {
            Line::Whole(line) => hear(line),
            Line::TooLong => recorder.skip_frame(),
        });
        read.with_context(|| format!("cannot read {}", path.display()))
    };
    let mut lines = 0;
    let mut format = None::<Format>;
    read(&mut |line| {
        lines += 1;
        format = format.or_else(|| clues(line).format);
        recorder.hear_past(line);
    })?;
    // A stream may open with a warning or two.
    if format.map_or(lines > 20, |format| !format.is_stream()) {
        bail!(
            "{} is not an agent's stream; `trueidle watch` follows transcripts and rollouts",
            path.display()
        );
    }
    recorder.caught_up();
    loop {
        watcher.watch_exits(&BTreeSet::from_iter(recorder.agent()));
        let wait = watcher
            .failure()
            .map_or(std::time::Duration::MAX, |_| crate::watcher::POLL_INTERVAL);
        let change = tokio::time::timeout(wait, changes.recv()).await;
        read(&mut |line| recorder.hear_agent(line))?;
        if matches!(change, Ok(Some(WatchEvent::Exit(_)))) {
            return Ok(());
        }
    }
}
