//! The per-system module, on a child of the test's own. Nothing else is looked at or signalled.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use trueidle_system::{Handle, ProcessId, ProcessTable, SystemTable, terminate_one};

#[tokio::test]
#[cfg_attr(target_os = "linux", ignore = "the end-to-end tests cover this, in a pid namespace of their own")]
async fn a_child_is_identified_read_and_ended_but_not_under_another_start_time() {
    let folder = tempfile::tempdir().unwrap();
    let output = std::fs::File::create(folder.path().join("output")).unwrap();
    // `sort` is on every system, and waits for its input.
    let mut child =
        Command::new("sort").env("TAG", "ours").stdin(Stdio::piped()).stdout(output).spawn().unwrap();
    let entry = SystemTable.find(child.id()).unwrap().unwrap();
    assert_eq!(entry.parent, std::process::id());
    assert!(entry.started_at <= SystemTime::now());

    let is_up = |_: &u32| {
        std::thread::sleep(Duration::from_millis(20));
        SystemTable.tags(entry.id, &["TAG"]).is_ok_and(|tags| tags == [("TAG".into(), "ours".into())])
    };
    assert!((0..3000).find(is_up).is_some());
    let writes = SystemTable.details(entry.id, &[]).unwrap().unwrap().writes;
    assert!(
        writes.iter().any(|path| path.ends_with("output"))
            || SystemTable.holders(&folder.path().join("output")).contains(&entry.id)
    );

    assert!(Handle::pin(ProcessId { start: entry.id.start + 1, ..entry.id }).unwrap().is_none());
    let handle = Handle::pin(entry.id).unwrap().unwrap();
    assert!(terminate_one(entry.id, Duration::from_secs(3)).await.unwrap().is_empty());
    handle.exited().await.unwrap();
    assert!(!child.wait().unwrap().success());
}
