//! A process's arguments and environment, from its own memory. `sysinfo` would list all processes
//! for each.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr, slice};

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{
    PEB, PROCESS_BASIC_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
    RTL_USER_PROCESS_PARAMETERS,
};
use windows_sys::Win32::UI::Shell::CommandLineToArgvW;

use super::handle::open;
use super::{checked, checked_status};
use crate::Details;

const COMMAND_LINE: usize = offset_of!(RTL_USER_PROCESS_PARAMETERS, CommandLine);
/// The declared part of the parameters ends before these two.
const ENVIRONMENT: usize = 0x80;
const ENVIRONMENT_BYTES: usize = 0x3f0;
const _: () = assert!(
    COMMAND_LINE == 0x70,
    "the offsets are those of 64-bit Windows"
);
const LARGEST_ENVIRONMENT: usize = 4 << 20;

pub(super) fn basics(process: &impl AsRawHandle) -> io::Result<PROCESS_BASIC_INFORMATION> {
    let mut basics = PROCESS_BASIC_INFORMATION::default();
    let into = (&raw mut basics).cast();
    let size = size_of_val(&basics) as u32;
    // SAFETY: the handle is open, and the pointer is to a local of that class and size.
    let status = unsafe {
        NtQueryInformationProcess(
            process.as_raw_handle(),
            ProcessBasicInformation,
            into,
            size,
            ptr::null_mut(),
        )
    };
    checked_status(status).map(|()| basics)
}

struct Memory(OwnedHandle);

impl Memory {
    /// `Number` must be an integer.
    fn read<Number: Copy + Default>(
        &self,
        address: usize,
        count: usize,
    ) -> io::Result<Vec<Number>> {
        let mut numbers = vec![Number::default(); count];
        let from = ptr::without_provenance(address);
        let into = numbers.as_mut_ptr().cast();
        let size = size_of_val(&numbers[..]);
        // SAFETY: the handle is open, the buffer has that size, and the system checks the other
        // process's address.
        checked(unsafe {
            ReadProcessMemory(self.0.as_raw_handle(), from, into, size, ptr::null_mut())
        })
        .map(|()| numbers)
    }

    fn word(&self, address: usize) -> io::Result<usize> {
        Ok(self.read(address, 1)?[0])
    }
}

/// The caller must hold the process pinned.
pub(super) fn read(pid: u32, tags: &[&str]) -> io::Result<Details> {
    let memory = Memory(open(
        pid,
        PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ,
    )?);
    let parameters = memory
        .word(basics(&memory.0)?.PebBaseAddress.addr() + offset_of!(PEB, ProcessParameters))?;
    let field = |offset| parameters.wrapping_add(offset);
    let line_bytes: u16 = memory.read(field(COMMAND_LINE), 1)?[0];
    let line = memory.read(
        memory.word(field(COMMAND_LINE + size_of::<usize>()))?,
        usize::from(line_bytes / 2),
    )?;
    let details = Details {
        arguments: split(line)?,
        ..Details::default()
    };
    if tags.is_empty() {
        return Ok(details);
    }
    let bytes = memory
        .word(field(ENVIRONMENT_BYTES))?
        .min(LARGEST_ENVIRONMENT);
    let environment =
        String::from_utf16_lossy(&memory.read(memory.word(field(ENVIRONMENT))?, bytes / 2)?);
    Ok(details.with_environment(
        environment
            .split('\0')
            .take_while(|variable| !variable.is_empty()),
        tags,
    ))
}

fn split(mut line: Vec<u16>) -> io::Result<Vec<String>> {
    // For an empty line the call would give our own program.
    if line.is_empty() {
        return Ok(Vec::new());
    }
    line.push(0);
    let mut count = 0;
    // SAFETY: the line ends in a zero. The call returns `count` words that do too, in one block
    // that we free.
    unsafe {
        let words = CommandLineToArgvW(line.as_ptr(), &mut count);
        checked((!words.is_null()).into())?;
        let text = |word: &*mut u16| {
            String::from_utf16_lossy(slice::from_raw_parts(
                *word,
                (0..).take_while(|at| *word.add(*at) != 0).count(),
            ))
        };
        let arguments = slice::from_raw_parts(words, count as usize)
            .iter()
            .map(text)
            .collect();
        LocalFree(words.cast());
        Ok(arguments)
    }
}
