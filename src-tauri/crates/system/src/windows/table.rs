use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::time::{Duration, SystemTime};

use sysinfo::{Pid, ProcessRefreshKind};
use windows_sys::Win32::System::RestartManager::{
    CCH_RM_SESSION_KEY, RM_PROCESS_INFO, RmEndSession, RmGetList, RmRegisterResources, RmStartSession,
};

use super::handle::{Handle, ticks};
use crate::{Details, Entry, ProcessId, ProcessTable, portable};

const TICKS_BEFORE_1970: u64 = 116_444_736_000_000_000;
const MOST_HOLDERS: u32 = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

/// Windows has no sessions of processes, so each counts as the leader of its own.
fn entry(process: &sysinfo::Process, id: ProcessId) -> Entry {
    // A process goes on naming its parent's pid after another has taken it.
    let parent = process.parent().and_then(|pid| Handle::of(pid.as_u32()).ok()?).map(|(_, parent)| parent);
    Entry {
        id,
        parent: parent.filter(|parent| parent.start <= id.start).map_or(0, |parent| parent.pid),
        session: id.pid,
        name: process.name().to_string_lossy().into_owned(),
        started_at: SystemTime::UNIX_EPOCH
            + Duration::from_micros(id.start.saturating_sub(TICKS_BEFORE_1970) / 10),
    }
}

fn ticks_now() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    TICKS_BEFORE_1970 + (since_1970.as_nanos() / 100) as u64
}

impl ProcessTable for SystemTable {
    /// Processes that are closed to us are left out.
    fn list(&self) -> io::Result<Vec<Entry>> {
        let (listed_at, system) = (ticks_now(), portable::read(None, ProcessRefreshKind::nothing())?);
        let identify = |process: &sysinfo::Process| {
            let (_, id) = Handle::of(process.pid().as_u32()).ok()??;
            // A younger one may have taken the pid of the process that was listed.
            (id.start <= listed_at).then(|| entry(process, id))
        };
        Ok(system.processes().values().filter_map(identify).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        let Some((_pinned, id)) = Handle::of(pid)? else { return Ok(None) };
        let system = portable::read(Some(&[Pid::from_u32(pid)]), ProcessRefreshKind::nothing())?;
        Ok(system.process(Pid::from_u32(pid)).map(|process| entry(process, id)))
    }

    fn details(&self, id: ProcessId, tags: &[&str]) -> io::Result<Option<Details>> {
        let Some(pinned) = Handle::pin(id)? else { return Ok(None) };
        let details = portable::details(id, tags);
        if pinned.has_exited() { Ok(None) } else { details.map(Some) }
    }

    fn holders(&self, file: &Path) -> Vec<ProcessId> {
        ask_restart_manager(file).unwrap_or_default()
    }

    fn lock_holders(&self, files: &[PathBuf]) -> io::Result<Vec<Entry>> {
        let holders: std::collections::BTreeSet<_> =
            files.iter().flat_map(|file| self.holders(file)).collect();
        holders.into_iter().filter_map(|holder| self.find(holder.pid).transpose()).collect()
    }
}

#[allow(unsafe_code)]
fn ask_restart_manager(file: &Path) -> Option<Vec<ProcessId>> {
    let name: Vec<_> = file.as_os_str().encode_wide().chain([0]).collect();
    let (mut session, mut key) = (0, [0; CCH_RM_SESSION_KEY as usize + 1]);
    let (mut needed, mut count, mut reasons) = (0, MOST_HOLDERS, 0);
    let mut holders = vec![RM_PROCESS_INFO::default(); MOST_HOLDERS as usize];
    // SAFETY: each pointer is to a local of the size that the call is told, and the session is ended once.
    let succeeded = unsafe {
        (RmStartSession(&mut session, 0, key.as_mut_ptr()) == 0).then_some(())?;
        let listed = RmRegisterResources(session, 1, &name.as_ptr(), 0, ptr::null(), 0, ptr::null()) == 0
            && RmGetList(session, &mut needed, &mut count, holders.as_mut_ptr(), &mut reasons) == 0;
        RmEndSession(session);
        listed
    };
    let id = |holder: &RM_PROCESS_INFO| ProcessId {
        pid: holder.Process.dwProcessId,
        start: ticks(holder.Process.ProcessStartTime),
    };
    succeeded.then(|| holders.iter().take(count as usize).map(id).collect())
}
