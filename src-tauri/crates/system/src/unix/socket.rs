//! Local sockets, named by a path in a folder that only their owner can enter.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

/// To a socket of our own.
pub type Call = UnixStream;
/// To another program's socket.
pub type Connection = UnixStream;

pub fn listen(path: &Path) -> io::Result<impl Iterator<Item = Call> + Send + use<>> {
    let listener = UnixListener::bind(path)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    Ok(std::iter::from_fn(move || listener.accept().ok().map(|(call, _)| call)))
}

pub fn call(path: &Path) -> io::Result<Call> {
    Call::connect(path)
}

/// A read that waits longer than `patience` fails.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Connection> {
    // A socket's address is short, and a link to it may be longer.
    let connection = Connection::connect(path.canonicalize()?)?;
    connection.set_read_timeout(Some(patience))?;
    Ok(connection)
}
