//! All processes in one call. It includes those that we may not open, such as another user's.

#![allow(unsafe_code)]

use std::{io, slice};

use windows_sys::Wdk::System::SystemInformation::{
    NtQuerySystemInformation, SystemProcessInformation,
};
use windows_sys::Win32::Foundation::STATUS_INFO_LENGTH_MISMATCH;
use windows_sys::Win32::System::WindowsProgramming::SYSTEM_PROCESS_INFORMATION;

use super::checked_status;
use crate::Process;

/// Where the creation time lies in `Reserved1`.
const CREATED_AT: usize = 24;

pub(super) struct Listed {
    pub id: Process,
    /// Another process may have taken this pid since.
    pub creator: u32,
    pub name: String,
}

/// In words, since the call wants its buffer aligned.
fn ask() -> io::Result<Vec<u64>> {
    let mut room: u32 = 1 << 20;
    loop {
        let mut answer = vec![0_u64; room.div_ceil(8) as usize];
        let mut needed = 0;
        // SAFETY: the buffer has the size that the call is told.
        match unsafe {
            NtQuerySystemInformation(
                SystemProcessInformation,
                answer.as_mut_ptr().cast(),
                room,
                &mut needed,
            )
        } {
            STATUS_INFO_LENGTH_MISMATCH => room = needed.max(room).saturating_mul(2),
            status => return checked_status(status).map(|()| answer),
        }
    }
}

pub(super) fn take() -> io::Result<Vec<Listed>> {
    let answer = ask()?;
    let mut offset = 0;
    let mut all = Vec::new();
    loop {
        // SAFETY: the system has chained these records through the buffer, which also holds their
        // names.
        let process = unsafe {
            answer
                .as_ptr()
                .byte_add(offset)
                .cast::<SYSTEM_PROCESS_INFORMATION>()
                .read_unaligned()
        };
        let name = process.ImageName;
        // The idle process has no name, and one that has exited has no thread.
        if !name.Buffer.is_null() && process.NumberOfThreads > 0 {
            let start =
                u64::from_le_bytes(std::array::from_fn(|at| process.Reserved1[CREATED_AT + at]));
            // SAFETY: as above.
            let name = unsafe { slice::from_raw_parts(name.Buffer, usize::from(name.Length / 2)) };
            all.push(Listed {
                id: Process {
                    pid: process.UniqueProcessId.addr() as u32,
                    start,
                },
                creator: process.Reserved2.addr() as u32,
                name: String::from_utf16_lossy(name),
            });
        }
        match process.NextEntryOffset {
            0 => return Ok(all),
            step => offset += step as usize,
        }
    }
}
