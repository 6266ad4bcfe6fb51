//! Whose each record is. Every process that has loaded a session appends to one file, and each
//! record names the one that its own process wrote before it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use trueidle_lifecycle::Time;

use super::rows::{Load, Record};

const MOST_OTHER_PROCESSES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Ours,
    /// The record was there when our process loaded the session.
    Earlier,
    Another,
}

#[derive(Debug, Default)]
pub struct Authorship {
    /// When our process may have loaded the session. With none, every record is taken for its own.
    load: Option<RangeInclusive<Time>>,
    is_loaded: bool,
    /// The latest record of each other process.
    others: VecDeque<String>,
    /// Another process has had the session open beside ours.
    pub is_shared: bool,
}

impl Authorship {
    pub fn of_a_load_in(load: RangeInclusive<Time>) -> Self {
        Self {
            load: Some(load),
            ..Self::default()
        }
    }

    pub fn of(&mut self, record: &Record) -> Author {
        let Some(load) = &self.load else {
            return Author::Ours;
        };
        let follows = self
            .others
            .iter()
            .position(|id| Some(id.as_str()) == record.parent_id);
        if record.is_a_load() {
            let is_ours = load.contains(&record.timestamp);
            let is_beside_another = record.data::<Load>().is_ok_and(|load| load.already_in_use);
            self.is_shared |= is_beside_another && (is_ours || self.is_loaded);
            if is_ours {
                self.is_loaded = true;
                return Author::Ours;
            }
        } else if let Some(place) = follows {
            self.others.remove(place);
        } else if self.is_loaded {
            return Author::Ours;
        }
        self.others.truncate(MOST_OTHER_PROCESSES);
        self.others.push_front(record.id.to_owned());
        if self.is_loaded || record.timestamp > *load.end() {
            Author::Another
        } else {
            Author::Earlier
        }
    }
}

/// A fork's file opens with a start of its own, and then copies of its parent's records, which are
/// all older than that.
#[derive(Debug, Default)]
pub struct Copies {
    /// `None` once a record has come that is no copy.
    older_than: Option<Time>,
}

impl Copies {
    pub fn is_one(&mut self, record: &Record) -> bool {
        if record.r#type == "session.start" && record.agent_id.is_none() {
            self.older_than = Some(record.timestamp);
            return false;
        }
        self.older_than.take_if(|start| *start <= record.timestamp);
        self.older_than.is_some()
    }
}
