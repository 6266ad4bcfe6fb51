use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub fn open_at_once(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A file is known by when it was made alone.
pub fn number_of(_file: &Metadata) -> (u64, u64) {
    (0, 0)
}

/// Our folders are all inside the person's profile, and inherit its access list.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

pub fn is_private(_folder: &Metadata) -> bool {
    true
}

/// Each person has a temporary folder of their own, so no number is needed to tell them apart.
pub fn user_id() -> u32 {
    0
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}
