//! The sandbox's process table, straight from `/proc`.

use std::fs;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// The process's arguments, joined by spaces.
    pub command: String,
    start: u64,
}

impl Process {
    /// `None` once it has exited, whether or not it has been reaped.
    pub fn find(pid: u32) -> Option<Self> {
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&arguments)
            .split_terminator('\0')
            .collect::<Vec<_>>()
            .join(" ");
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields may hold spaces and brackets.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let state = *fields.first()?;
        let parent = fields.get(1)?.parse().ok()?;
        let start = fields.get(19)?.parse().ok()?;
        (!["Z", "X"].contains(&state)).then_some(Self {
            pid,
            parent,
            command,
            start,
        })
    }

    pub fn all() -> Vec<Self> {
        assert!(crate::sandbox::is_inside());
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries
            .filter_map(|entry| Self::find(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    pub fn is_running(&self) -> bool {
        Self::find(self.pid).is_some_and(|now| now.start == self.start)
    }
}
