//! Sockets that are files.

use std::io;
use std::path::Path;
use std::time::Duration;

pub type Connection = std::os::unix::net::UnixStream;

/// A read that waits longer than `patience` fails.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Connection> {
    // A socket's address is short, and a link to it may be longer.
    let connection = Connection::connect(path.canonicalize()?)?;
    connection.set_read_timeout(Some(patience))?;
    Ok(connection)
}
