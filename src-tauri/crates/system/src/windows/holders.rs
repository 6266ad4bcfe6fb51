//! Who has a file open, by the Restart Manager. It can time out, and allows a login only 64
//! questions at once.

#![allow(unsafe_code)]

use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::RestartManager::{
    CCH_RM_SESSION_KEY, RM_PROCESS_INFO, RmEndSession, RmGetList, RmRegisterResources,
    RmStartSession,
};

use super::handle::ticks;
use super::wide;
use crate::Process;

fn checked(code: u32) -> io::Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(code.cast_signed()))
    }
}

pub(super) fn of(file: &Path) -> io::Result<Vec<Process>> {
    // Each question writes to the registry.
    if !file.try_exists()? {
        return Ok(Vec::new());
    }
    let mut session = 0;
    let mut key = [0; CCH_RM_SESSION_KEY as usize + 1];
    // SAFETY: the key has the documented size.
    checked(unsafe { RmStartSession(&mut session, 0, key.as_mut_ptr()) })?;
    // Nothing says that it takes a path that begins with `\\?\`.
    let holders = list(session, &wide(dunce::simplified(file)));
    // SAFETY: it takes only a number.
    unsafe { RmEndSession(session) };
    let id = |holder: RM_PROCESS_INFO| Process {
        pid: holder.Process.dwProcessId,
        start: ticks(holder.Process.ProcessStartTime),
    };
    Ok(holders?.into_iter().map(id).collect())
}

fn list(session: u32, name: &[u16]) -> io::Result<Vec<RM_PROCESS_INFO>> {
    // SAFETY: the name ends in a zero.
    checked(unsafe {
        RmRegisterResources(session, 1, &name.as_ptr(), 0, ptr::null(), 0, ptr::null())
    })?;
    let mut count = 64;
    loop {
        let mut holders = vec![RM_PROCESS_INFO::default(); count as usize];
        let mut needed = 0;
        let mut reasons = 0;
        // SAFETY: the buffer has room for `count`, and each other pointer is to a local.
        match unsafe {
            RmGetList(
                session,
                &mut needed,
                &mut count,
                holders.as_mut_ptr(),
                &mut reasons,
            )
        } {
            ERROR_MORE_DATA => count = needed * 2,
            code => {
                holders.truncate(count as usize);
                return checked(code).map(|()| holders);
            }
        }
    }
}
