//! A connection to the daemon's control socket, which speaks WebSocket.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use trueidle_system::socket::{self, Connection};
use tungstenite::{Error, Message, WebSocket};

use crate::codex::daemon::control::Link;

const PATIENCE: Duration = Duration::from_secs(10);
const SILENT: &str = "it does not answer";

pub struct Frames {
    socket: WebSocket<Connection>,
    sent_at: Instant,
}

impl Frames {
    pub fn open(path: &Path) -> Result<Self, String> {
        let connection = socket::connect(path, PATIENCE)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        let (socket, _) =
            tungstenite::client("ws://localhost/", connection).map_err(|error| match error {
                tungstenite::HandshakeError::Interrupted(_) => SILENT.to_owned(),
                error => error.to_string(),
            })?;
        Ok(Self {
            socket,
            sent_at: Instant::now(),
        })
    }

    pub fn connection(&self) -> &Connection {
        self.socket.get_ref()
    }

    /// The next message, or `Null` if none comes before the connection's read timeout.
    pub fn next(&mut self) -> Result<Value, String> {
        Ok(self
            .read()?
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default())
    }

    fn read(&mut self) -> Result<Option<String>, String> {
        match self.socket.read() {
            Ok(message) => Ok(Some(message.to_string())),
            Err(Error::Io(error)) if error.kind() == ErrorKind::Interrupted => self.read(),
            Err(Error::Io(error))
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
            {
                Ok(None)
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

impl Link for Frames {
    fn send(&mut self, message: String) -> Result<(), String> {
        self.sent_at = Instant::now();
        self.socket
            .send(Message::text(message))
            .map_err(|error| error.to_string())
    }

    /// A busy daemon's notices must not keep us waiting for ever.
    fn receive(&mut self) -> Result<String, String> {
        if self.sent_at.elapsed() > PATIENCE {
            return Err(SILENT.into());
        }
        self.read()?.ok_or_else(|| SILENT.into())
    }
}
