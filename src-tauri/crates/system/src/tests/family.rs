use std::io;
use std::time::SystemTime;

use crate::family::Family;
use crate::{Details, Entry, Process, ProcessTable};

/// A pid, its parent, its session, and whether it writes the output and carries the tag.
type Row = (u32, u32, u32, bool, bool);

struct Table(Vec<Row>);

const AGENT: u32 = 10;
const LEADER: u32 = 20;

fn id(pid: u32) -> Process {
    Process {
        pid,
        start: pid.into(),
    }
}

fn tag() -> Vec<(String, String)> {
    vec![("AGENT".into(), "10".into())]
}

impl ProcessTable for Table {
    fn list(&self) -> io::Result<Vec<Entry>> {
        let entry = |&(pid, parent, session, ..): &Row| Entry {
            usage: None,
            id: id(pid),
            parent,
            session,
            name: String::new(),
            started_at: SystemTime::UNIX_EPOCH,
        };
        Ok(self.0.iter().map(entry).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(self.list()?.into_iter().find(|entry| entry.id.pid == pid))
    }

    fn details(&self, process: Process, _: &[&str]) -> io::Result<Option<Details>> {
        Ok(self
            .0
            .iter()
            .find(|row| row.0 == process.pid)
            .map(|&(.., writes, tagged)| Details {
                writes: writes.then(|| "output".to_owned()).into_iter().collect(),
                tags: if tagged { tag() } else { Vec::new() },
                ..Details::default()
            }))
    }
}

fn members(leader: Process, rows: &[Row]) -> Vec<u32> {
    let family = Family::of([leader])
        .writing(["output".to_owned()])
        .tagged(tag());
    let mut family = family.apart_from([id(AGENT)]).protecting([AGENT]);
    let table = Table(rows.to_vec());
    family
        .gather(&table.list().unwrap(), &table)
        .iter()
        .map(|entry| entry.id.pid)
        .collect()
}

#[test]
fn session_descendants_and_escaped_writers_belong() {
    let rows = [
        (LEADER, AGENT, LEADER, true, true),
        (21, 1, LEADER, false, false),
        (22, LEADER, 22, false, false),
        (23, 1, 22, false, false),
        (24, 1, 24, true, true),
        (25, 24, 25, false, false),
        (26, 1, 26, false, true),
    ];
    assert_eq!(members(id(LEADER), &rows), [LEADER, 21, 22, 23, 24, 25]);
}

#[test]
fn the_agent_its_other_children_and_bystanders_do_not_belong_though_they_write_the_output() {
    let rows = [
        (AGENT, 1, LEADER, true, true),
        (15, 1, 15, true, true),
        (LEADER, AGENT, LEADER, true, true),
        (30, AGENT, 30, true, true),
        (31, 30, 31, true, true),
        (40, 1, 40, true, false),
    ];
    assert_eq!(members(id(LEADER), &rows), [LEADER]);
}

#[test]
fn a_dead_leaders_session_belongs_unless_its_pid_has_been_reused() {
    let dead = Process {
        pid: LEADER,
        start: 5,
    };
    assert_eq!(members(dead, &[(21, 1, LEADER, false, false)]), [21]);
    assert!(
        members(
            dead,
            &[
                (LEADER, 1, LEADER, false, false),
                (21, LEADER, LEADER, false, false)
            ]
        )
        .is_empty()
    );
}
