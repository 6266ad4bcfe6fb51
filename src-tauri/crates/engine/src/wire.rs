//! How our own sockets are spoken to: one line of JSON each way on a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trueidle_system::socket;

const LONGEST_MESSAGE: u64 = 256 << 10;

/// A named pipe's read has no time limit, so the waiting is left to a thread that we can walk away
/// from.
pub(crate) async fn exchange<Reply: DeserializeOwned + Send + 'static>(
    path: PathBuf,
    message: impl Serialize + Send + 'static,
    patience: Duration,
) -> io::Result<Reply> {
    let (sender, reply) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        sender.send(
            socket::call(&path)
                .and_then(|call| send(&call, &message).and_then(|()| receive(&call))),
        )
    });
    tokio::time::timeout(patience, reply)
        .await?
        .map_err(io::Error::other)?
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())?;
    to.flush()
}

pub(crate) fn receive<Message: DeserializeOwned>(from: impl Read) -> io::Result<Message> {
    let mut line = String::new();
    BufReader::new(from.take(LONGEST_MESSAGE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
