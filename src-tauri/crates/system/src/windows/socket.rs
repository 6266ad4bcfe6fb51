//! Named pipes for our own sockets, and Unix sockets for other programs'.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::Duration;

use interprocess::os::windows::named_pipe::pipe_mode::Bytes;
use interprocess::os::windows::named_pipe::{DuplexPipeStream, PipeListenerOptions};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;

/// To a socket of our own.
pub type Call = DuplexPipeStream<Bytes>;
/// To another program's socket.
pub type Connection = uds_windows::UnixStream;

fn pipe_for(path: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    format!(r"\\.\pipe\trueidle-{:016x}", hasher.finish())
}

pub fn listen(path: &Path) -> io::Result<impl Iterator<Item = Call> + Send + use<>> {
    let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
    let options = PipeListenerOptions::new().path(pipe_for(path)).security_descriptor(Some(owner_only));
    let listener = options.create_duplex::<Bytes>()?;
    Ok(std::iter::from_fn(move || listener.accept().ok()))
}

pub fn call(path: &Path) -> io::Result<Call> {
    Call::connect_by_path(pipe_for(path))
}

/// A read that waits longer than `patience` fails.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Connection> {
    let connection = Connection::connect(path.read_link().as_deref().unwrap_or(path))?;
    connection.set_read_timeout(Some(patience))?;
    Ok(connection)
}
