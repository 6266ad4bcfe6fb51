//! Which rows one process wrote, in a transcript that others write too.
//!
//! No row names its writer. But each names the row before it in its writer's memory, so the file is
//! a tree in which each process has a branch of its own. The times in a process's registry entry
//! show which branch that is.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Activity, Time};

use crate::claude::records::message::{Message, first_text};
use crate::claude::records::notice::Notice;
use crate::claude::records::registry::Registration;
use crate::claude::sessions::other_writers::traces::Writer;
use crate::json::{Text, epoch_time, part};

/// The entry and a row tell of one event within this, and usually within [`CLOSE`].
const NEAR: Duration = Duration::from_millis(1000);
const CLOSE: Duration = Duration::from_millis(150);
/// A process has written its list of the tasks that it found unfinished by now.
const RESUMING_TAKES: Duration = Duration::from_secs(10);
/// A headless run that is started with a prompt has written it by now.
const FIRST_PROMPT_TAKES: Duration = Duration::from_secs(2);

/// What a row says about where it comes from.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header<'a> {
    pub uuid: Option<&'a str>,
    parent_uuid: Option<&'a str>,
    /// A compaction begins a new chain, and names the old one here.
    logical_parent_uuid: Option<&'a str>,
    leaf_uuid: Option<&'a str>,
    r#type: &'a str,
    pub timestamp: Option<Time>,
    /// When a prompt that waited in the queue was typed.
    sent_at_ms: Option<f64>,
    entrypoint: Option<&'a str>,
    origin: Origin<'a>,
    #[serde(borrow)]
    message: Message<'a>,
    content: Option<&'a RawValue>,
    stopped_task_id: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Origin<'a> {
    kind: &'a str,
}

impl<'a> Header<'a> {
    pub fn parent(&self) -> Option<&'a str> {
        self.parent_uuid.or(self.logical_parent_uuid)
    }

    /// The end of its writer's branch, which a process notes after a turn and on leaving.
    pub fn named_leaf(&self) -> Option<&'a str> {
        self.leaf_uuid.filter(|_| self.r#type == "last-prompt")
    }

    pub fn is_of_the_queue(&self) -> bool {
        self.r#type == "queue-operation"
    }

    pub fn notice(&self) -> Option<Notice> {
        match self.r#type {
            "user" => Notice::parse(first_text(&self.message.blocks())?),
            _ => {
                let mut notice = Notice::parse(&part::<Text>(self.content?)?)?;
                // The person stopped it in the process that ran it.
                notice.is_of_a_resumption &= self.stopped_task_id.is_none();
                Some(notice)
            }
        }
    }

    /// Whether one of the two processes is headless and the other is not.
    pub fn is_of_another_kind(&self, entry: &Registration) -> bool {
        self.entrypoint
            .is_some_and(|entrypoint| entrypoint.starts_with("sdk") != entry.headless)
    }

    pub fn is_a_wake(&self) -> bool {
        self.origin.kind == "task-notification"
    }

    fn is_typed(&self) -> bool {
        let is_a_command = || {
            first_text(&self.message.blocks()).is_some_and(|text| text.starts_with("<bash-input>"))
        };
        self.origin.kind == "human" || (self.r#type == "user" && is_a_command())
    }

    pub fn is_a_prompt(&self) -> bool {
        self.r#type == "user"
            && self
                .message
                .blocks()
                .iter()
                .all(|block| block.r#type != "tool_result")
    }
}

/// The others that have the conversation open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OtherWriters {
    /// When the first of them took it up, and the last.
    pub first_came: Time,
    pub last_came: Time,
    pub may_be_headless: bool,
}

#[derive(Debug, Default)]
pub struct Authorship {
    segments: Vec<TurnSegment>,
    segment_of: HashMap<String, usize>,
    /// When the latest segment began that is known to be ours.
    latest_proved: Time,
    /// How many segments, and which times of the entry, the last review saw.
    reviewed: (usize, Option<Time>, Option<(Activity, Time)>),
    has_new_rows: bool,
    has_a_doubt: bool,
}

/// A prompt and the rows that follow from it, which all have one writer.
#[derive(Debug)]
struct TurnSegment {
    opening: Opening,
    /// Otherwise its turn was under way when the others came.
    is_begun_by_a_prompt: bool,
    began_at: Time,
    last_at: Time,
    follows: Option<usize>,
    verdict: Verdict,
}

impl TurnSegment {
    fn typed_at(&self) -> Option<Time> {
        match self.opening {
            Opening::Typed(at) => Some(at),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Opening {
    Typed(Time),
    Resumption,
    OfAnotherKind,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    NotJudged,
    Theirs,
    Presumed,
    Proved,
}

impl Authorship {
    /// Whether a branch was given to nobody, because nothing shows whose it is.
    pub fn has_a_doubt(&self) -> bool {
        self.has_a_doubt
    }

    /// Once the others have gone, what is written next can only be ours.
    pub fn forget_doubt(&mut self) {
        self.has_a_doubt = false;
    }

    pub fn knows(&self, row: &Header) -> bool {
        row.uuid
            .is_none_or(|uuid| self.segment_of.contains_key(uuid))
    }

    pub fn take_in(&mut self, row: &Header, entry: &Registration) {
        let (Some(uuid), Some(at), false) = (row.uuid, row.timestamp, self.knows(row)) else {
            return;
        };
        let follows = row
            .parent()
            .and_then(|parent| self.segment_of.get(parent))
            .copied();
        let opening = match row.notice() {
            _ if row.is_of_another_kind(entry) => Opening::OfAnotherKind,
            _ if row.is_typed() => Opening::Typed(row.sent_at_ms.map_or(at, epoch_time)),
            Some(notice) if notice.is_of_a_resumption => Opening::Resumption,
            _ => Opening::Other,
        };
        let index = follows.filter(|_| !row.is_a_prompt()).unwrap_or_else(|| {
            self.segments.push(TurnSegment {
                opening,
                is_begun_by_a_prompt: row.is_a_prompt(),
                began_at: at,
                last_at: at,
                follows,
                verdict: Verdict::NotJudged,
            });
            self.segments.len() - 1
        });
        self.segments[index].last_at = self.segments[index].last_at.max(at);
        self.segment_of.insert(uuid.to_owned(), index);
        self.has_new_rows = true;
    }

    /// For a row that only we can have written.
    pub fn claim(&mut self, row: &Header) {
        self.prove(row.uuid.and_then(|uuid| self.segment_of.get(uuid)).copied());
    }

    /// The writer's entry must be no older than the row.
    pub fn is_ours(&mut self, row: &Header, writer: Writer, others: OtherWriters) -> bool {
        let entry = writer.entry;
        let seen = (self.segments.len(), entry.prompted_at, entry.activity);
        if std::mem::take(&mut self.has_new_rows) || seen != self.reviewed {
            self.match_times(writer, others);
            self.rule_out_neighbours(writer);
            for index in self.reviewed.0..self.segments.len() {
                if self.segments[index].verdict == Verdict::NotJudged {
                    let is_ours = self.presume(&self.segments[index], writer, others);
                    self.has_a_doubt |= is_ours.is_none();
                    self.segments[index].verdict = if is_ours == Some(true) {
                        Verdict::Presumed
                    } else {
                        Verdict::Theirs
                    };
                }
            }
            self.reviewed = seen;
        }
        row.uuid
            .and_then(|uuid| self.segment_of.get(uuid))
            .is_some_and(|index| self.holds(*index))
    }

    /// All that we wrote before a proved segment leads up to it.
    fn holds(&self, index: usize) -> bool {
        let TurnSegment {
            verdict, began_at, ..
        } = self.segments[index];
        verdict == Verdict::Proved
            || (verdict == Verdict::Presumed && began_at >= self.latest_proved)
    }

    fn prove(&mut self, mut next: Option<usize>) {
        while let Some(segment) = next.map(|index| &mut self.segments[index]) {
            if std::mem::replace(&mut segment.verdict, Verdict::Proved) == Verdict::Proved {
                return;
            }
            self.latest_proved = self.latest_proved.max(segment.began_at);
            next = segment.follows;
        }
    }

    /// Proves the segments that began or ended when the entry says that ours did.
    fn match_times(&mut self, writer: Writer, others: OtherWriters) {
        let Writer { entry, since, .. } = writer;
        if let Some(prompted_at) = writer.prompted_at() {
            // A close match also brings back a branch of ours that we had taken for another's.
            let closest = self.nearest(prompted_at, CLOSE, true, TurnSegment::typed_at);
            // The row of a prompt from before the others came may not be among these at all.
            let within = if prompted_at < others.first_came {
                CLOSE
            } else {
                NEAR
            };
            // A prompt's row may be late, or not yet written, but it is never older than the entry
            // says.
            let typed_since =
                |segment: &TurnSegment| segment.typed_at().filter(|at| *at >= prompted_at);
            self.prove(closest.or_else(|| self.nearest(prompted_at, within, false, typed_since)));
        }
        let has_no_branch = self.latest_proved == Time::default();
        // A typed prompt has its own time in the entry, and the first status tells only of the
        // start-up.
        let is_open = |segment: &TurnSegment| {
            segment.opening == Opening::Other
                || (matches!(segment.opening, Opening::Typed(_)) && writer.prompted_at().is_none())
        };
        let was_prompted_at = |at: Time| {
            let prompted_at = writer.prompted_at();
            prompted_at.is_some_and(|prompted_at| (prompted_at..=prompted_at + CLOSE).contains(&at))
        };
        let nearest = match entry
            .activity
            .filter(|(_, at)| *at > since + CLOSE || entry.headless)
        {
            Some((Activity::Busy, at)) if was_prompted_at(at) => None,
            Some((Activity::Busy, at)) => self.nearest(at, 2 * CLOSE, has_no_branch, |segment| {
                // A process at rest writes single rows too, such as a plugin's note.
                let is_a_turn = segment.is_begun_by_a_prompt || segment.began_at < segment.last_at;
                (is_open(segment) && is_a_turn).then_some(segment.began_at)
            }),
            Some((Activity::Idle | Activity::Background, at)) => {
                let has_run =
                    |segment: &TurnSegment| is_open(segment) && segment.began_at < segment.last_at;
                self.nearest(at, CLOSE, has_no_branch, |segment| {
                    has_run(segment).then_some(segment.last_at)
                })
            }
            _ => None,
        };
        self.prove(nearest);
    }

    /// Another process's entry shows its latest prompt. All that leads up to that, back to when the
    /// process came, is its own too. After a `/clear`, it shows only the turn that made it busy.
    fn rule_out_neighbours(&mut self, writer: Writer) {
        for at in writer.others_busy_since {
            if let Some(index) = self.nearest(*at, 2 * CLOSE, true, |turn| Some(turn.began_at))
                && self.segments[index].verdict != Verdict::Proved
            {
                self.segments[index].verdict = Verdict::Theirs;
            }
        }
        for neighbour in writer.neighbours {
            let mut next = neighbour
                .prompted_at
                .and_then(|at| self.nearest(at, CLOSE, true, TurnSegment::typed_at));
            while let Some(segment) = next.map(|index| &mut self.segments[index]) {
                if segment.verdict == Verdict::Proved || segment.began_at < neighbour.since {
                    break;
                }
                segment.verdict = Verdict::Theirs;
                next = segment.follows;
            }
        }
    }

    fn nearest(
        &self,
        at: Time,
        within: Duration,
        on_any_branch: bool,
        time_of: impl Fn(&TurnSegment) -> Option<Time>,
    ) -> Option<usize> {
        let is_on_theirs = |segment: &TurnSegment| {
            segment
                .follows
                .is_some_and(|index| self.segments[index].verdict == Verdict::Theirs)
        };
        let candidates = self
            .segments
            .iter()
            .enumerate()
            .filter_map(|(index, segment)| {
                let distance = time_of(segment).map(|time| time.since(at).max(at.since(time)))?;
                let is_theirs = is_on_theirs(segment);
                (distance <= within && (on_any_branch || !is_theirs))
                    .then_some((is_theirs, distance, index))
            });
        candidates.min().map(|(.., index)| index)
    }

    /// A segment has the writer of the one before it, unless someone may have taken up the
    /// conversation in between. `None` if nothing shows whether it is ours.
    fn presume(&self, segment: &TurnSegment, writer: Writer, others: OtherWriters) -> Option<bool> {
        let Writer { entry, since, .. } = writer;
        let came_first = since < others.first_came;
        let is_ruled_out = match segment.opening {
            Opening::OfAnotherKind => return Some(false),
            Opening::Resumption => {
                let is_at_our_start = segment.began_at <= since + RESUMING_TAKES;
                // The list has a row for each task. A later process's would go on from our rows.
                let is_on_our_branch = segment
                    .follows
                    .is_none_or(|before| self.holds(before) && others.last_came <= since);
                return Some(!came_first && is_on_our_branch && is_at_our_start);
            }
            Opening::Typed(typed_at)
                if entry.prompted_at.is_some_and(|at| at + NEAR < typed_at) =>
            {
                true
            }
            // The entry of a process that has left dates none of its prompts here.
            _ if writer.has_left && self.forks_from_our_branch(segment) => true,
            Opening::Typed(_) | Opening::Other => {
                entry.rests_since().is_some_and(|at| at < segment.began_at)
            }
        };
        let is_ours = match segment.follows {
            Some(before) => {
                self.holds(before)
                    && (!is_ruled_out || others.last_came < self.segments[before].began_at)
            }
            None if entry.activity.is_none() && entry.headless => {
                !others.may_be_headless
                    || came_first != self.is_the_newcomers(segment, since, others)?
            }
            // The entry of a process that has left may prove nothing, and its work must keep its rows.
            None => (came_first || writer.has_left) && !is_ruled_out,
        };
        Some(is_ours)
    }

    /// Whether a segment began after our latest proved one, and does not go on from it.
    fn forks_from_our_branch(&self, segment: &TurnSegment) -> bool {
        let is_too_old = |before: usize| self.segments[before].began_at < self.latest_proved;
        self.latest_proved != Time::default()
            && self.latest_proved < segment.began_at
            && segment.follows.is_none_or(is_too_old)
    }

    /// Whether a branch is that of the later of two processes whose entries date nothing, as those
    /// of an old headless version. The first branch tells, if it was under way as that process came
    /// or began with it.
    fn is_the_newcomers(
        &self,
        root: &TurnSegment,
        since: Time,
        others: OtherWriters,
    ) -> Option<bool> {
        let mut roots = self.segments.iter().filter(|segment| {
            segment.follows.is_none() && segment.opening != Opening::OfAnotherKind
        });
        let first = roots.next().unwrap_or(root);
        let elder_came = since.min(others.first_came);
        let newcomer_came = since.max(others.last_came);
        let began_with = |came: Time| first.began_at <= came + FIRST_PROMPT_TAKES;
        let is_first_the_newcomers = if !first.is_begun_by_a_prompt {
            false
        } else if began_with(elder_came) {
            return None;
        } else if first.opening == Opening::Resumption || began_with(newcomer_came) {
            true
        } else {
            return None;
        };
        Some(std::ptr::eq(first, root) == is_first_the_newcomers)
    }
}

#[cfg(test)]
mod tests;
