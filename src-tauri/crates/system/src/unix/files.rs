use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// Does not hang on a FIFO.
pub fn open_at_once(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed())
        .open(path)
}

/// A file's device and its inode, which a later file may get too, and so also when it was made.
pub type Identity = (u64, u64, Option<std::time::SystemTime>);

pub fn identity(_file: &File, metadata: &Metadata) -> io::Result<Identity> {
    Ok((metadata.dev(), metadata.ino(), metadata.created().ok()))
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

pub fn is_private(folder: &Metadata) -> bool {
    folder.uid() == user_id() && folder.mode() & 0o077 == 0
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Only root may give a file away. Anyone else can at most keep its group.
pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
    if user_id() == 0 {
        return fchown(to, Some(from.uid()), Some(from.gid()));
    }
    _ = fchown(to, None, Some(from.gid()));
    Ok(())
}
