//! Children that we start on someone else's behalf.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use super::{Handle, checked};

/// The numbers that a shell would add to 128.
const INTERRUPT: i32 = 2;
/// More than a pipe and our own buffer can have held when the child exited.
const MOST_BYTES_AFTER_EXIT: usize = 1 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// After a request to end, whoever reads our output gets this long to take the rest of it.
pub const READER_GRACE: Duration = Duration::from_secs(3);

/// Starts a child that the system ends if we die. What the child starts is not held.
pub fn spawn_tied(command: &mut Command) -> io::Result<Child> {
    let child = command.spawn()?;
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: `limits` is of the class and size given. The job stays open until we exit, which is
    // its point. Where a job cannot be had, the child runs without one.
    unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
    Ok(child)
}

/// The console sends Ctrl+C to the child too, so we only have to outlive it.
pub fn forward_signals(_child: &Child) -> io::Result<()> {
    on_request_to_end(|_| {})
}

/// Calls `on_signal` at each Ctrl+C.
pub fn on_request_to_end(on_signal: impl Fn(i32) + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    std::thread::spawn(move || {
        while runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            on_signal(INTERRUPT);
        }
    });
    Ok(())
}

/// A console has no job control.
pub fn suspend() {}

/// Ends this process as a child ended.
pub fn exit_like(status: ExitStatus) -> ! {
    std::process::exit(exit_code(status))
}

/// The status of a process which this signal ended.
pub fn status_of_signal(signal: i32) -> ExitStatus {
    ExitStatus::from_raw((128 + signal).cast_unsigned())
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// A process cannot be replaced here, so this one waits and then ends alike. It returns only on
/// failure.
pub fn become_program(command: &mut Command) -> io::Error {
    let ran = spawn_tied(command)
        .and_then(|mut child| forward_signals(&child).and_then(|()| child.wait()));
    match ran {
        Ok(status) => exit_like(status),
        Err(error) => error,
    }
}

fn close(which: STD_HANDLE) {
    // SAFETY: the standard library looks the handle up at each use, and takes a null one for a
    // closed stream.
    unsafe {
        let handle = GetStdHandle(which);
        SetStdHandle(which, ptr::null_mut());
        CloseHandle(handle);
    }
}

/// Lets whoever reads our output see its end while we live on.
pub fn close_output() {
    close(STD_OUTPUT_HANDLE);
}

/// Lets whoever writes our input learn that nobody reads it.
pub fn close_input() {
    close(STD_INPUT_HANDLE);
}

/// Whether a read would return within `wait`. Only an open, empty pipe makes it wait.
pub fn is_readable(input: &impl AsRawHandle, wait: Duration) -> bool {
    let give_up_at = Instant::now() + wait;
    loop {
        let mut waiting = 0;
        // SAFETY: the handle is borrowed, and the one pointer is to a local.
        let peeked = unsafe {
            PeekNamedPipe(
                input.as_raw_handle(),
                ptr::null_mut(),
                0,
                ptr::null_mut(),
                &mut waiting,
                ptr::null_mut(),
            )
        };
        let is_ready = checked(peeked).is_err() || waiting > 0;
        if is_ready || Instant::now() >= give_up_at {
            return is_ready;
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

/// Copies bytes straight from and to a stream, with nothing held back.
pub struct Pipe<Stream>(pub Stream);

impl<Stream: Read> Read for Pipe<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<Stream: Write> Write for Pipe<Stream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(bytes)
            .and_then(|()| self.0.flush())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A child's output. It ends once the child has exited and what it wrote has been read, even if a
/// grandchild still holds the pipe open, or goes on writing to it.
pub struct Output {
    chunks: Receiver<Vec<u8>>,
    unread: io::Cursor<Vec<u8>>,
    child: Option<Handle>,
    bytes_after_exit: usize,
}

impl Output {
    pub fn of(child: &mut Child) -> io::Result<Self> {
        let mut pipe = child
            .stdout
            .take()
            .ok_or_else(|| io::Error::other("its output is not piped"))?;
        let (sender, chunks) = mpsc::sync_channel(0);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while pipe
                .read(&mut buffer)
                .is_ok_and(|count| count > 0 && sender.send(buffer[..count].to_vec()).is_ok())
            {
            }
        });
        Ok(Self {
            chunks,
            unread: io::Cursor::default(),
            child: Handle::of(child.id())?.map(|(handle, _)| handle),
            bytes_after_exit: 0,
        })
    }

    pub fn is_readable(&mut self, wait: Duration) -> bool {
        self.unread.position() < self.unread.get_ref().len() as u64
            || self
                .chunks
                .recv_timeout(wait)
                .map(|chunk| self.unread = io::Cursor::new(chunk))
                != Err(RecvTimeoutError::Timeout)
    }
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.bytes_after_exit < MOST_BYTES_AFTER_EXIT {
            // Asked first, so that one more wait follows the exit.
            let has_exited = self.child.as_ref().is_none_or(Handle::has_exited);
            if self.is_readable(LOOK_EVERY) || has_exited {
                let count = self.unread.read(buffer)?;
                self.bytes_after_exit += if has_exited { count } else { 0 };
                return Ok(count);
            }
        }
        Ok(0)
    }
}
