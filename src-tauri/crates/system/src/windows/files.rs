use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub fn open_at_once(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A file's volume and its index, which is never used again. NTFS hands a creation time on to a
/// file's successor.
pub type Identity = (u64, u64);

pub fn identity(file: &File, _metadata: &Metadata) -> io::Result<Identity> {
    winapi_util::file::information(file)
        .map(|information| (information.volume_serial_number(), information.file_index()))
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

/// A new file takes its access list from its folder, as the old one did.
pub fn copy_owner(_from: &Metadata, _to: &File) -> io::Result<()> {
    Ok(())
}
