//! What `ps` shows of a process. Unlike libproc's account, it is open for other users' processes
//! too.

#![allow(unsafe_code)]

use std::ffi::c_char;
use std::mem::offset_of;
use std::{io, mem, ptr};

/// `kinfo_proc` of `<sys/sysctl.h>`, which the `libc` crate does not declare.
#[repr(C)]
pub(super) struct KernelInfo {
    pub start_seconds: u64,
    pub start_micros: u32,
    _to_the_status: [u8; 24],
    pub status: u8,
    _to_the_name: [u8; 206],
    pub name: [c_char; 17],
    _to_the_parent: [u8; 300],
    pub parent: u32,
    _rest: [u8; 84],
}

const _: () = assert!(offset_of!(KernelInfo, name) == 243 && offset_of!(KernelInfo, parent) == 560);
const _: () = assert!(size_of::<KernelInfo>() == 648);

impl KernelInfo {
    /// `None` if no process has this pid.
    pub fn of(pid: u32) -> io::Result<Option<Self>> {
        let Some(pid) = i32::try_from(pid).ok().filter(|pid| *pid > 0) else {
            return Ok(None);
        };
        let mut question = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid];
        let mut size = size_of::<Self>();
        // SAFETY: all of its fields are numbers, and the call writes at most `size` bytes.
        unsafe {
            let mut info: Self = mem::zeroed();
            match libc::sysctl(
                question.as_mut_ptr(),
                4,
                (&raw mut info).cast(),
                &mut size,
                ptr::null_mut(),
                0,
            ) {
                0 => Ok((size > 0).then_some(info)),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}

/// A process's arguments and environment, as `KERN_PROCARGS2` lays them out.
pub(super) fn procargs_of(pid: u32) -> io::Result<Vec<u8>> {
    let mut question = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let mut ask = |buffer: *mut u8, size: &mut usize| {
        // SAFETY: `buffer` is null, which asks for the size, or has room for `size` bytes.
        let outcome = unsafe {
            libc::sysctl(
                question.as_mut_ptr(),
                3,
                buffer.cast(),
                size,
                ptr::null_mut(),
                0,
            )
        };
        if outcome == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    let mut size = 0;
    ask(ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0; size];
    ask(bytes.as_mut_ptr(), &mut size)?;
    bytes.truncate(size);
    Ok(bytes)
}
