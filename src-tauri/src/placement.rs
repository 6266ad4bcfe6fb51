//! The window's remembered place and pin, and whether it still shows the welcome.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use trueidle_system::files::{read_small, write_atomically};

use crate::fitting::NOT_CHOSEN;
use crate::log;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    version: u32,
    pub pinned: bool,
    /// In logical pixels, like `size`.
    pub position: Option<(f64, f64)>,
    pub size: (f64, f64),
    /// From the first launch until the person dismisses the welcome.
    pub welcome: bool,
}

impl Default for Placement {
    fn default() -> Self {
        Self {
            version: 1,
            pinned: false,
            position: None,
            size: (500., NOT_CHOSEN),
            welcome: false,
        }
    }
}

impl Placement {
    /// A file that cannot be read costs only the window's place.
    pub fn load(path: &Path) -> Self {
        let read = || -> io::Result<Self> { Ok(serde_json::from_slice(&read_small(path)?.0)?) };
        read().unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                log::report(
                    &anyhow::Error::new(error).context(format!("cannot read {}", path.display())),
                );
            }
            Self::default()
        })
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        write_atomically(path, &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_file_opens_whole() {
        let file = r#"{"version":1,"pinned":true,"position":[40.0,60.0],"size":[500.0,300.0]}"#;
        let placement = Placement {
            version: 1,
            pinned: true,
            position: Some((40., 60.)),
            size: (500., 300.),
            welcome: false,
        };
        assert_eq!(serde_json::from_str::<Placement>(file).unwrap(), placement);
    }
}
