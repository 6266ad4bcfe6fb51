use tempfile::NamedTempFile;

use crate::{Process, ProcessTable, SystemTable};

#[test]
fn a_lock_is_proved_only_for_its_holder_and_while_it_is_held() {
    let files = [(); 2].map(|()| NamedTempFile::new().unwrap());
    let paths = files.each_ref().map(|file| file.path().to_owned());
    let own = SystemTable.find(std::process::id()).unwrap().unwrap().id;
    for file in &files {
        file.as_file().lock().unwrap();
    }
    assert!(SystemTable.has_locked_all(own, &paths));
    assert!(!SystemTable.has_locked_all(
        Process {
            pid: own.pid + 1,
            ..own
        },
        &paths
    ));
    files[1].as_file().unlock().unwrap();
    assert!(!SystemTable.has_locked_all(own, &paths));
    assert!(SystemTable.has_locked_all(own, &paths[..1]));
}
