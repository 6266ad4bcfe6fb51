//! A folder on a disk of its own, which a test can fill.

use std::fs;

use crate::sandbox::output_of;

pub const STATE: &str = "/tmp/home/.local/state/trueidle";

pub struct SmallDisk(String);

impl SmallDisk {
    pub fn at(folder: &str) -> Self {
        fs::create_dir_all(folder).unwrap();
        output_of(&[
            "mount",
            "-t",
            "tmpfs",
            "-o",
            "size=256k,mode=700",
            "tmpfs",
            folder,
        ]);
        Self(format!("{folder}/filler"))
    }

    pub fn fill(&self) {
        fs::write(&self.0, vec![0; 1 << 20]).unwrap_err();
    }

    pub fn make_room(&self) {
        fs::remove_file(&self.0).unwrap();
    }
}
