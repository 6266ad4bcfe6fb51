//! What a newer agent writes that this version does not know. It changes nothing, and is counted.

use std::collections::BTreeMap;

use trueidle_lifecycle::text::one_line;

const MOST_KINDS: usize = 64;

/// How often each was met, under a name such as `transcript row "x"`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unknowns(pub BTreeMap<String, u32>);

impl Unknowns {
    pub(crate) fn count(&mut self, what: &str, name: &str) {
        self.add(format!("{what} \"{}\"", one_line(name, 40)), 1);
    }

    pub(crate) fn add_all(&mut self, more: &Self) {
        for (kind, times) in &more.0 {
            self.add(kind.clone(), *times);
        }
    }

    fn add(&mut self, kind: String, times: u32) {
        let has_room = self.0.len() < MOST_KINDS || self.0.contains_key(&kind);
        let total = self
            .0
            .entry(if has_room { kind } else { "others".into() })
            .or_default();
        *total = total.saturating_add(times);
    }
}

impl<'a> std::iter::Sum<&'a Self> for Unknowns {
    fn sum<Parts: Iterator<Item = &'a Self>>(parts: Parts) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.add_all(part);
        }
        all
    }
}
