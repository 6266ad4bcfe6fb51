use std::ffi::c_char;
use std::io;
use std::time::{Duration, SystemTime};

use libproc::bsd_info::BSDInfo;
use libproc::file_info::{ListFDs, PIDFDInfo, PIDFDInfoFlavor, ProcFDType, pidfdinfo};
use libproc::proc_pid::{listpidinfo, pidinfo};
use libproc::processes::{ProcFilter, pids_by_type};
use rustix::process::{Pid, getsid};

use super::kernel_info::{KernelInfo, procargs_of};
use crate::{Details, Entry, Process, ProcessTable};

const ZOMBIE: u8 = 5;
const OPEN_FOR_WRITING: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemTable;

impl ProcessTable for SystemTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        pids_by_type(ProcFilter::All)?
            .into_iter()
            .filter_map(|pid| self.find(pid).transpose())
            .collect()
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        let Some(info) = KernelInfo::of(pid)?.filter(|info| info.status != ZOMBIE) else {
            return Ok(None);
        };
        let start = info.start_seconds * 1_000_000 + u64::from(info.start_micros);
        let session = getsid(Pid::from_raw(pid.cast_signed()))
            .map_or(0, |leader| leader.as_raw_pid().cast_unsigned());
        Ok(Some(Entry {
            id: Process { pid, start },
            parent: info.parent,
            session,
            name: text_of(&info.name),
            started_at: SystemTime::UNIX_EPOCH + Duration::from_micros(start),
            usage: None,
        }))
    }

    fn details(&self, id: Process, tags: &[&str]) -> io::Result<Option<Details>> {
        let details =
            arguments_and_tags(id.pid, tags).and_then(|details| with_open_files(id.pid, details));
        self.find(id.pid)?
            .filter(|entry| entry.id == id)
            .map(|_| details)
            .transpose()
    }

    fn tags(&self, id: Process, names: &[&str]) -> io::Result<Option<Vec<(String, String)>>> {
        Ok(arguments_and_tags(id.pid, names)?.shown_tags())
    }

    fn domain(&self) -> Option<String> {
        Some("darwin".into())
    }
}

/// Whether its process group is the one that reads its terminal.
pub fn is_in_the_foreground(id: Process) -> bool {
    SystemTable
        .find(id.pid)
        .is_ok_and(|entry| entry.is_some_and(|entry| entry.id == id))
        && info_of(id.pid).is_ok_and(|info| info.e_tpgid == info.pbi_pgid)
}

/// The number of its controlling terminal.
pub fn terminal_of(pid: u32) -> Option<u32> {
    const NO_DEVICE: u32 = u32::MAX;
    Some(info_of(pid).ok()?.e_tdev).filter(|device| *device != NO_DEVICE)
}

/// This is refused for another user's process.
fn info_of(pid: u32) -> io::Result<BSDInfo> {
    pidinfo(pid.cast_signed(), 0).map_err(io::Error::other)
}

/// This fails for another user's process.
fn arguments_and_tags(pid: u32, tags: &[&str]) -> io::Result<Details> {
    Details::of_procargs(&procargs_of(pid)?, tags).ok_or(io::ErrorKind::PermissionDenied.into())
}

fn with_open_files(pid: u32, mut details: Details) -> io::Result<Details> {
    let room = info_of(pid)?.pbi_nfiles as usize;
    for descriptor in listpidinfo::<ListFDs>(pid.cast_signed(), room).map_err(io::Error::other)? {
        let is_a_file = matches!(descriptor.proc_fdtype.into(), ProcFDType::VNode);
        // A descriptor may close while we look.
        let Some(Ok(file)) =
            is_a_file.then(|| pidfdinfo::<OpenFile>(pid.cast_signed(), descriptor.proc_fd))
        else {
            continue;
        };
        let path = text_of(file.path.as_flattened());
        details.reads_nothing |= descriptor.proc_fd == 0 && path == "/dev/null";
        details.reads_a_file |= descriptor.proc_fd == 0 && !path.starts_with("/dev/");
        if file.open_flags & OPEN_FOR_WRITING != 0 {
            details.writes.push(path);
        }
    }
    Ok(details)
}

fn text_of(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters
        .iter()
        .map(|byte| byte.cast_unsigned())
        .take_while(|byte| *byte != 0)
        .collect();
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
