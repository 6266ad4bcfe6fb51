use std::ffi::c_char;
use std::io;
use std::time::{Duration, SystemTime};

use libproc::bsd_info::BSDInfo;
use libproc::file_info::{ListFDs, PIDFDInfo, PIDFDInfoFlavor, ProcFDType, pidfdinfo};
use libproc::proc_pid::{listpidinfo, pidinfo};
use libproc::processes::{ProcFilter, pids_by_type};
use rustix::io::Errno;
use rustix::process::{Pid, getsid};

use crate::{Details, Entry, ProcessId, ProcessTable, portable};

const ZOMBIE: u32 = 5;
const OPEN_FOR_WRITING: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

impl ProcessTable for SystemTable {
    /// Other users' processes are closed to us, and are left out.
    fn list(&self) -> io::Result<Vec<Entry>> {
        Ok(pids_by_type(ProcFilter::All)?.into_iter().filter_map(|pid| self.find(pid).ok()?).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        let Some(info) = info_of(pid)? else { return Ok(None) };
        let start = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
        let session =
            getsid(Pid::from_raw(pid.cast_signed())).map_or(0, |leader| leader.as_raw_pid().cast_unsigned());
        Ok(Some(Entry {
            id: ProcessId { pid, start },
            parent: info.pbi_ppid,
            session,
            name: text_of(&info.pbi_comm),
            started_at: SystemTime::UNIX_EPOCH + Duration::from_micros(start),
        }))
    }

    fn details(&self, id: ProcessId, tags: &[&str]) -> io::Result<Option<Details>> {
        let details = portable::details(id, tags).and_then(|details| with_open_files(id.pid, details));
        self.find(id.pid)?.filter(|entry| entry.id == id).map(|_| details).transpose()
    }

    fn tags(&self, id: ProcessId, names: &[&str]) -> io::Result<Vec<(String, String)>> {
        Ok(portable::details(id, names)?.tags)
    }
}

/// Whether its process group is the one that reads its terminal.
pub fn is_in_the_foreground(id: ProcessId) -> bool {
    SystemTable.find(id.pid).is_ok_and(|entry| entry.is_some_and(|entry| entry.id == id))
        && info_of(id.pid).is_ok_and(|info| info.is_some_and(|info| info.e_tpgid == info.pbi_pgid))
}

fn info_of(pid: u32) -> io::Result<Option<BSDInfo>> {
    let Some(pid) = i32::try_from(pid).ok().filter(|pid| *pid > 0) else { return Ok(None) };
    // The crate's error is only text, so the cause is read from `errno`.
    match pidinfo::<BSDInfo>(pid, 0).map_err(|_| io::Error::last_os_error()) {
        Ok(info) => Ok((info.pbi_status != ZOMBIE).then_some(info)),
        Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => Ok(None),
        Err(error) => Err(error),
    }
}

fn with_open_files(pid: u32, mut details: Details) -> io::Result<Details> {
    let room = info_of(pid)?.map_or(0, |info| info.pbi_nfiles as usize);
    for descriptor in listpidinfo::<ListFDs>(pid.cast_signed(), room).map_err(io::Error::other)? {
        let is_a_file = matches!(descriptor.proc_fdtype.into(), ProcFDType::VNode);
        // A descriptor may close while we look.
        let Some(Ok(file)) = is_a_file.then(|| pidfdinfo::<OpenFile>(pid.cast_signed(), descriptor.proc_fd))
        else {
            continue;
        };
        let path = text_of(file.path.as_flattened());
        details.reads_nothing |= descriptor.proc_fd == 0 && path == "/dev/null";
        details.reads_a_file |= descriptor.proc_fd == 0 && !path.starts_with("/dev/");
        details.writes.extend((file.open_flags & OPEN_FOR_WRITING != 0).then_some(path));
    }
    Ok(details)
}

fn text_of(characters: &[c_char]) -> String {
    let bytes: Vec<_> =
        characters.iter().map(|byte| byte.cast_unsigned()).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `vnode_fdinfowithpath` of `<sys/proc_info.h>`, which the crate does not wrap.
#[derive(Default)]
#[repr(C)]
struct OpenFile {
    open_flags: u32,
    _rest_of_proc_fileinfo: [u32; 5],
    _vnode_info: [u64; 19],
    path: [[c_char; 32]; 32],
}

const _: () = assert!(size_of::<OpenFile>() == 1200);

impl PIDFDInfo for OpenFile {
    fn flavor() -> PIDFDInfoFlavor {
        PIDFDInfoFlavor::VNodePathInfo
    }
}
