#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};
use std::path::PathBuf;
use std::{io, ptr};

use tokio::sync::Notify;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_PARAMETER, FILETIME, INVALID_HANDLE_VALUE, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, INFINITE, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    PROCESS_TERMINATE, QueryFullProcessImageNameW, RegisterWaitForSingleObject, TerminateProcess,
    UnregisterWaitEx, WT_EXECUTEONLYONCE, WaitForSingleObject,
};

use super::checked;
use crate::Process;

/// A pinned process. Its pid is not reused while the handle is open.
#[derive(Debug)]
pub struct Handle {
    pid: u32,
    process: OwnedHandle,
}

/// In steps of 100 ns since the year 1601.
pub(super) fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub(super) fn open(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointer, and a handle that it returns is ours to close.
    unsafe {
        let handle = OpenProcess(access, 0, pid);
        checked((!handle.is_null()).into()).map(|()| OwnedHandle::from_raw_handle(handle))
    }
}

impl Handle {
    /// `None` if the process is gone.
    pub fn pin(process: Process) -> io::Result<Option<Self>> {
        Ok(Self::of(process.pid)?
            .filter(|(_, id)| *id == process)
            .map(|(handle, _)| handle))
    }

    /// Whichever live process has this pid.
    pub(super) fn of(pid: u32) -> io::Result<Option<(Self, Process)>> {
        let handle = match open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE) {
            Err(error) if error.raw_os_error() == Some(ERROR_INVALID_PARAMETER.cast_signed()) => {
                return Ok(None);
            }
            process => Self {
                pid,
                process: process?,
            },
        };
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and each pointer is to a local.
        checked(unsafe {
            GetProcessTimes(
                handle.process.as_raw_handle(),
                &mut created,
                &mut exited,
                &mut kernel,
                &mut user,
            )
        })?;
        Ok((!handle.has_exited()).then_some((
            handle,
            Process {
                pid,
                start: ticks(created),
            },
        )))
    }

    pub(super) fn program(&self) -> io::Result<PathBuf> {
        let mut path = vec![0; 1 << 15];
        let mut length = path.len() as u32;
        // SAFETY: the handle is open, and the buffer has that length.
        checked(unsafe {
            QueryFullProcessImageNameW(self.as_raw_handle(), 0, path.as_mut_ptr(), &mut length)
        })?;
        Ok(String::from_utf16_lossy(&path[..length as usize]).into())
    }

    pub(super) fn has_exited(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.process.as_raw_handle(), 0) == WAIT_OBJECT_0 }
    }

    /// Windows has no way to ask.
    pub(crate) fn ask_to_end(&self) -> io::Result<()> {
        self.kill()
    }

    pub(crate) fn kill(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        let end =
            |process: OwnedHandle| checked(unsafe { TerminateProcess(process.as_raw_handle(), 1) });
        // A process that has just exited refuses.
        open(self.pid, PROCESS_TERMINATE)
            .and_then(end)
            .or_else(|error| {
                if self.has_exited() {
                    Ok(())
                } else {
                    Err(error)
                }
            })
    }

    pub async fn exited(&self) -> io::Result<()> {
        Wait::on(&self.process)?.notify.notified().await;
        Ok(())
    }
}

impl AsRawHandle for Handle {
    fn as_raw_handle(&self) -> RawHandle {
        self.process.as_raw_handle()
    }
}

/// A wait in the system's thread pool.
struct Wait {
    notify: Box<Notify>,
    registration: usize,
}

impl Wait {
    fn on(process: &OwnedHandle) -> io::Result<Self> {
        unsafe extern "system" fn wake(notify: *mut c_void, _timed_out: bool) {
            // SAFETY: `drop` keeps the box alive until this has returned.
            unsafe { &*notify.cast::<Notify>() }.notify_one();
        }

        let notify = Box::new(Notify::new());
        let mut registration = ptr::null_mut();
        let context = ptr::from_ref(&*notify).cast();
        // SAFETY: the wait is dropped before the borrow of the handle ends.
        checked(unsafe {
            RegisterWaitForSingleObject(
                &mut registration,
                process.as_raw_handle(),
                Some(wake),
                context,
                INFINITE,
                WT_EXECUTEONLYONCE,
            )
        })?;
        Ok(Self {
            notify,
            registration: registration as usize,
        })
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // SAFETY: it was registered once. With this second argument, the call waits for a running
        // callback.
        unsafe { UnregisterWaitEx(self.registration as _, INVALID_HANDLE_VALUE) };
    }
}
