//! Local sockets, named by a path in a folder that only their owner can enter.

use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// To a socket of our own.
pub type Call = UnixStream;
/// To another program's socket.
pub type Connection = UnixStream;

/// What fits in a socket's address on macOS, whose temporary folder alone takes 57 bytes.
const LONGEST_ADDRESS: usize = 103;

/// A path that is too long is reached through a link to its folder, which is there only for the
/// moment.
fn by_a_short_way<T>(path: &Path, open: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let Some((folder, name)) = path
        .parent()
        .zip(path.file_name())
        .filter(|_| path.as_os_str().len() > LONGEST_ADDRESS)
    else {
        return open(path.to_owned());
    };
    let scratch = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in("/tmp")?;
    let link = scratch.path().join("to");
    symlink(std::path::absolute(folder)?, &link)?;
    open(link.join(name))
}

pub fn listen(path: &Path) -> io::Result<impl Iterator<Item = Call> + Send + use<>> {
    let listener = by_a_short_way(path, UnixListener::bind)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    Ok(crate::calls(move || Ok(listener.accept()?.0)))
}

pub fn call(path: &Path) -> io::Result<Call> {
    by_a_short_way(path, Call::connect)
}

/// A read that waits longer than `patience` fails.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Connection> {
    let connection = call(&path.canonicalize()?)?;
    connection.set_read_timeout(Some(patience))?;
    Ok(connection)
}
