//! Named pipes for our own sockets, and Unix sockets for other programs'.

#![allow(unsafe_code)]

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::time::Duration;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::{
    ERROR_NO_DATA, ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED, INVALID_HANDLE_VALUE, LocalFree,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX, SECURITY_IDENTIFICATION,
};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
    WaitNamedPipeW,
};

use super::{checked, wide};

const OWNER_ONLY: &str = "D:P(A;;GA;;;OW)";
const BUFFER_BYTES: u32 = 64 << 10;
const LONGEST_QUEUE_MILLIS: u32 = 3000;

/// To a socket of our own.
pub type Call = File;
/// To another program's socket.
pub type Connection = uds_windows::UnixStream;

fn pipe_for(path: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    format!(r"\\.\pipe\trueidle-{:016x}", hasher.finish())
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// A pipe instance that blocks. The `interprocess` crate waits on an overlapped one in a way that
/// Windows does not define.
fn instance(name: &[u16], flags: u32) -> io::Result<File> {
    let mut security = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        ..Default::default()
    };
    let access = PIPE_ACCESS_DUPLEX | flags;
    let most = PIPE_UNLIMITED_INSTANCES;
    // SAFETY: both texts end in a zero, the descriptor is freed after its last use, and the handle
    // is ours to close.
    unsafe {
        checked(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            wide(OWNER_ONLY).as_ptr(),
            SDDL_REVISION_1,
            &mut security.lpSecurityDescriptor,
            ptr::null_mut(),
        ))?;
        let pipe = CreateNamedPipeW(
            name.as_ptr(),
            access,
            PIPE_REJECT_REMOTE_CLIENTS,
            most,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            &security,
        );
        let pipe =
            checked((pipe != INVALID_HANDLE_VALUE).into()).map(|()| File::from_raw_handle(pipe));
        LocalFree(security.lpSecurityDescriptor);
        pipe
    }
}

pub fn listen(path: &Path) -> io::Result<impl Iterator<Item = Call> + Send + use<>> {
    let name = wide(pipe_for(path));
    let mut waiting = instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?;
    Ok(crate::calls(move || {
        // SAFETY: the handle is open, and not overlapped.
        let connected =
            checked(unsafe { ConnectNamedPipe(waiting.as_raw_handle(), ptr::null_mut()) });
        // The name lives only while an instance does.
        let call = mem::replace(&mut waiting, instance(&name, 0)?);
        match connected {
            Err(error) if !is(&error, ERROR_PIPE_CONNECTED) && !is(&error, ERROR_NO_DATA) => {
                Err(error)
            }
            _ => Ok(call),
        }
    }))
}

pub fn call(path: &Path) -> io::Result<Call> {
    let name = pipe_for(path);
    loop {
        match File::options()
            .read(true)
            .write(true)
            .security_qos_flags(SECURITY_IDENTIFICATION)
            .open(&name)
        {
            // SAFETY: the name ends in a zero.
            Err(error) if is(&error, ERROR_PIPE_BUSY) => {
                checked(unsafe { WaitNamedPipeW(wide(&name).as_ptr(), LONGEST_QUEUE_MILLIS) })?
            }
            call => return call,
        }
    }
}

/// A read that waits longer than `patience` fails.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Connection> {
    let connection = Connection::connect(path.read_link().as_deref().unwrap_or(path))?;
    connection.set_read_timeout(Some(patience))?;
    Ok(connection)
}
