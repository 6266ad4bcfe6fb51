//! The per-system module, on a child of the test's own. Nothing else is looked at or signalled.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use crate::{Details, Handle, Process, ProcessTable, SystemTable, terminate_one};

#[test]
#[ignore = "it is the other test's child"]
fn wait_for_input() {
    if std::env::var("TAG").is_ok_and(|tag| tag == "ours") {
        std::io::read_to_string(std::io::stdin()).unwrap();
    }
}

#[tokio::test]
#[cfg_attr(
    target_os = "linux",
    ignore = "the end-to-end tests cover this, in a pid namespace of their own"
)]
async fn a_child_is_identified_read_and_ended_but_not_under_another_start_time() {
    let folder = tempfile::tempdir().unwrap();
    let output = std::fs::File::create(folder.path().join("output")).unwrap();
    // macOS hides the environments of its own programs, so the child is this one.
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([
        "--ignored",
        "--exact",
        "tests::own_child::wait_for_input",
        "--skip",
        "a \"quoted\" word",
    ]);
    let mut child = child
        .env("TAG", "ours")
        .stdin(Stdio::piped())
        .stdout(output)
        .spawn()
        .unwrap();
    let entry = SystemTable.find(child.id()).unwrap().unwrap();
    assert_eq!(entry.parent, std::process::id());
    assert!(
        SystemTable
            .list()
            .unwrap()
            .iter()
            .any(|listed| (listed.id, listed.parent) == (entry.id, entry.parent))
    );
    assert!(entry.started_at <= SystemTime::now());

    let is_up = |_: &u32| {
        std::thread::sleep(Duration::from_millis(20));
        SystemTable
            .tags(entry.id, &["TAG"])
            .is_ok_and(|tags| tags == Some(vec![("TAG".into(), "ours".into())]))
    };
    assert!((0..3000).find(is_up).is_some());
    let Details {
        arguments, writes, ..
    } = SystemTable.details(entry.id, &[]).unwrap().unwrap();
    assert_eq!(arguments.last().unwrap(), "a \"quoted\" word");
    assert!(
        writes.iter().any(|path| path.ends_with("output"))
            || SystemTable
                .holders(&folder.path().join("output"))
                .unwrap_or_default()
                .contains(&entry.id)
    );

    assert!(
        Handle::pin(Process {
            start: entry.id.start + 1,
            ..entry.id
        })
        .unwrap()
        .is_none()
    );
    let handle = Handle::pin(entry.id).unwrap().unwrap();
    assert!(
        terminate_one(entry.id, Duration::from_secs(3))
            .await
            .unwrap()
            .is_empty()
    );
    handle.exited().await.unwrap();
    assert!(!child.wait().unwrap().success());
}
