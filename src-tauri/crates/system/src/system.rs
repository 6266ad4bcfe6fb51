//! How the three systems differ, as data, so that a test on one can decide as another would.

use std::time::SystemTime;

/// Windows counts in steps of 100 ns since the year 1601.
const WINDOWS_TICKS_BEFORE_1970: u64 = 116_444_736_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(target_os = "macos") {
        Self::MacOs
    } else if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };

    /// Whether a process that leaves its parent can be told from one that means to be a daemon. On
    /// Windows, Git Bash's ordinary children have no parent either.
    pub fn has_process_sessions(self) -> bool {
        self != Self::Windows
    }

    /// Whether [`crate::Details`] says what a process has open. If not, a file's holders are asked
    /// for, and an answer that names nobody proves nothing.
    pub fn shows_open_files(self) -> bool {
        self != Self::Windows
    }

    /// The [`crate::Process::start`] of a process that began then. Linux counts from its boot, and
    /// gives `None`.
    pub fn start_at(self, time: SystemTime) -> Option<u64> {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        match self {
            Self::Linux => None,
            Self::MacOs => since_1970.as_micros().try_into().ok(),
            Self::Windows => {
                Some(WINDOWS_TICKS_BEFORE_1970 + u64::try_from(since_1970.as_nanos() / 100).ok()?)
            }
        }
    }
}

#[cfg(windows)]
pub(crate) fn time_of_windows_ticks(ticks: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + std::time::Duration::from_micros(ticks.saturating_sub(WINDOWS_TICKS_BEFORE_1970) / 10)
}
