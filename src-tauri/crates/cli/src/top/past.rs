//! The history while it is open, with its filter.

use trueidle_engine::Entries;
use trueidle_view::Finished;

use super::subject::Cursor;

const MOST_RESTS: usize = 300;

#[derive(Debug, Default)]
pub struct Past {
    pub entries: Option<Entries>,
    pub filter: String,
    pub is_being_filtered: bool,
    pub cursor: Cursor,
}

impl Past {
    pub fn matching(&self) -> impl Iterator<Item = &Finished> {
        let rests = self.entries.iter().flat_map(|entries| &entries.rests);
        rests.filter(|rest| self.filter.is_empty() || rest.matches(&self.filter))
    }

    pub fn shown(&self) -> impl Iterator<Item = &Finished> {
        self.matching().take(MOST_RESTS)
    }
}
