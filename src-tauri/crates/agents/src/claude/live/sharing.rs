//! A conversation that several processes have open. A row belongs to the process that wrote it.

use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use memchr::memmem::{self, Finder};
use serde::Deserialize;
use trueidle_lifecycle::{Event, Session, SessionId, Task, TaskId, Time};
use trueidle_system::files::open_regular;
use trueidle_system::lines::{self, Line};

use super::Claude;
use super::abridgement::Abridgement;
use super::transcript::began_at;
use crate::adapter::World;
use crate::claude::authorship::{Authorship, Company, Header};
use crate::claude::registry::Entry;
use crate::json::epoch_time;
use crate::reader::{Reader, Sink};

/// A process's last rows are dated within this of its entry's last word.
const LAST_ROWS_TAKE: Duration = Duration::from_secs(2);
/// A row names its entrypoint within this many bytes of its end.
const TAIL: usize = 512;
/// A process writes this row when it exits in order, or moves on to another conversation.
pub(super) const DEPARTURE: &[u8] = br#"{"type":"cost-state""#;
pub(super) const QUEUE: &[u8] = br#"{"type":"queue-operation""#;

pub(super) static BEGINS_A_TURN: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""turnOrigin":"#));
static HEADLESS: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""entrypoint":"sdk"#));

/// Whether anyone else writes to one transcript.
#[derive(Default)]
pub(super) struct Sharing {
    company: Option<Company>,
    /// When the last of the others was last known to be there, if none is now.
    alone_since: Option<Time>,
    authorship: Authorship,
    /// A row's writer may show only in what follows it, so this reads further than the decoder has.
    lookahead: Option<Reader>,
    /// No turn has been written since a process left. One that exits goes on to record the tasks that it kills.
    follows_a_departure: bool,
    has_sought_departures: bool,
    /// A span of the past in which the file was written, although our process was at rest.
    unexplained: Option<Range<Time>>,
}

/// The process that a transcript is read for.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    pub entry: &'a Entry,
    /// When it took up the conversation.
    pub since: Time,
    /// Its tasks may be older than it is.
    pub is_heir: bool,
    /// Another that worked in the conversation beside it was killed, and left its entry.
    pub outlived_another: bool,
}

impl Writer<'_> {
    pub fn has_started(self, task: &TaskId, sink: &Sink) -> bool {
        sink.started_at(task).is_some_and(|at| self.is_heir || at >= self.entry.started_at)
    }
}

/// The others among `entries` that have this conversation open.
pub(super) fn company_of<'a>(id: &SessionId, entries: impl Iterator<Item = &'a Entry>) -> Option<Company> {
    let alone = |other: &Entry| Company {
        first_came: other.session_since,
        last_came: other.session_since,
        may_be_headless: other.headless,
    };
    entries.filter(|other| other.session == *id).map(alone).reduce(joined)
}

fn joined(one: Company, other: Company) -> Company {
    Company {
        first_came: one.first_came.min(other.first_came),
        last_came: one.last_came.max(other.last_came),
        may_be_headless: one.may_be_headless || other.may_be_headless,
    }
}

impl Claude {
    /// A process's entry says nothing of a conversation that it has left. So a late start gives a task that was
    /// started there to a process which still has that conversation, and has found the task on its own branch.
    pub(super) fn return_others_tasks(&self, world: &mut dyn World) {
        let mut others = Vec::new();
        for (key, follower) in self.followers.iter().filter(|(key, _)| world.reading(key).is_past) {
            let was_ours = |id: &SessionId| {
                *id != follower.entry.session && follower.conversation_ids().any(|it| it == id)
            };
            for holder in world.lifecycle().sessions().filter(|it| was_ours(it.id()) && !it.has_exited()) {
                let is_its_own = |task: &&Task| {
                    task.has_started()
                        && task.started_at() >= holder.identity().started_at
                        && task.facts.schedule.as_ref().is_none_or(|it| it.wakeup)
                };
                // It may have ended there, with no word in the transcript.
                let listed = world.lifecycle().session(key).into_iter().flat_map(Session::tasks);
                let there = listed.filter_map(|task| holder.task(&task.facts.id));
                others.extend(there.filter(is_its_own).map(|task| (key, task.facts.id.clone())));
            }
        }
        others.into_iter().for_each(|(key, task)| world.sink(key).observe(Event::TaskDisowned(task)));
    }
}

impl Sharing {
    pub fn set_company(&mut self, present: Option<Company>, now: Time) {
        match present {
            Some(present) => {
                self.company = Some(self.company.map_or(present, |earlier| joined(earlier, present)));
                self.alone_since = None;
                self.lookahead.get_or_insert_default();
            }
            None if self.company.is_some() => _ = self.alone_since.get_or_insert(now),
            None => {}
        }
    }

    /// Someone whose entry we have not seen has written to it since `at`, or may have.
    fn suspect(&mut self, at: Time, now: Time) {
        let unseen = Company { first_came: at, last_came: now, may_be_headless: false };
        if self.company.is_none() || self.alone_since.is_some() {
            self.company = Some(self.company.map_or(unseen, |earlier| joined(earlier, unseen)));
            self.alone_since = Some(now);
        }
    }

    /// A process that is at rest begins no turns, so any since then are of one that has gone.
    pub fn check_past(&mut self, path: &Path, writer: Writer, written: Time) {
        // One that has gone may have come later than any that is here, and gone on from our last turn.
        if let Some(company) = &mut self.company
            && (writer.outlived_another || departures_since(path, writer.since) > 0)
        {
            company.last_came = company.last_came.max(written);
        }
        let entry = writer.entry;
        // Versions that date no prompt can answer one too quickly to leave their rest.
        let rested_at = entry.rests_since().filter(|_| entry.prompted_at.is_some());
        self.unexplained =
            rested_at.map(|at| at..written).filter(|span| span.start + LAST_ROWS_TAKE < span.end);
    }

    /// For the past. Looks once for a sign, after `offset`, of a writer that has gone, and returns whether there is one.
    pub fn finds_a_departure(&mut self, path: &Path, offset: u64, writer: Writer, now: Time) -> bool {
        if std::mem::replace(&mut self.has_sought_departures, true) {
            return false;
        }
        let has_gone = writer.outlived_another || has_a_departure_after(path, offset);
        if has_gone {
            let is_resumed = began_at(path) < Some(writer.since);
            let first_came = writer.since + Duration::from_millis(u64::from(!is_resumed));
            let unseen = Company { first_came, last_came: now, may_be_headless: false };
            let is_alone = self.company.is_none() || self.alone_since.is_some();
            *self = Self {
                company: Some(self.company.map_or(unseen, |known| joined(known, unseen))),
                alone_since: is_alone.then_some(now),
                lookahead: Some(Reader::default()),
                has_sought_departures: true,
                ..Self::default()
            };
        }
        has_gone
    }

    /// An abridgement lacks what would tell two writers apart, so it serves only where nothing hints at a second.
    /// If it does serve, reading goes on from its end.
    pub fn goes_by(&mut self, start: &Abridgement, writer: Writer) -> bool {
        let serves = self.company.is_none()
            && !writer.outlived_another
            && !start.signs.show_company(writer, self.unexplained.as_ref())
            && !start.tail.must_start_over(&start.path)
            && !has_a_departure_after(&start.path, start.length);
        self.follows_a_departure |= serves && start.signs.follows_a_departure;
        serves
    }

    pub fn is_shared_at(&self, at: Time) -> bool {
        self.company.is_some_and(|company| company.first_came <= at)
            && self.alone_since.is_none_or(|since| at <= since + LAST_ROWS_TAKE)
    }

    pub fn is_ours(&mut self, line: &[u8], path: &Path, writer: Writer, sink: &mut Sink) -> bool {
        self.follows_a_departure =
            line.starts_with(DEPARTURE) || (self.follows_a_departure && line.starts_with(br#"{"type""#));
        let may_be_a_strangers = may_be_a_strangers(line, writer.entry);
        let may_be_unexplained = self.unexplained.is_some() && BEGINS_A_TURN.find(line).is_some();
        if self.company.is_none() && !may_be_a_strangers && !may_be_unexplained && !self.follows_a_departure {
            return true;
        }
        // The decoder counts a line that is no row.
        let Ok(row) = serde_json::from_slice::<Header>(line) else { return true };
        let Some(at) = row.timestamp.filter(|at| *at >= writer.since) else { return true };
        let notice = row.notice();
        let is_about_our_task =
            notice.iter().flat_map(|it| &it.tasks).any(|task| writer.has_started(task, sink));
        let is_of_a_resumption = notice.as_ref().is_some_and(|notice| notice.is_of_a_resumption);
        let is_a_strangers = may_be_a_strangers
            && (row.is_of_another_kind(writer.entry) || (is_of_a_resumption && is_about_our_task));
        if is_a_strangers
            || (may_be_unexplained && self.unexplained.as_ref().is_some_and(|it| it.contains(&at)))
        {
            self.suspect(at, sink.now);
        }
        if self.follows_a_departure && notice.is_some() && !is_of_a_resumption {
            return is_about_our_task;
        }
        let Some(company) = self.company.filter(|_| self.is_shared_at(at)) else { return true };
        // The queue's rows are on no branch. The turns that they lead to tell the rest.
        if row.is_of_the_queue() {
            return is_about_our_task && !is_of_a_resumption;
        }
        if !self.authorship.knows(&row) {
            self.look_ahead(path, writer, company.first_came.max(writer.since), sink);
            self.authorship.take_in(&row, writer.entry);
        }
        if is_about_our_task && !is_of_a_resumption && row.is_a_wake() {
            self.authorship.claim(&row);
        }
        self.authorship.is_ours(&row, writer.entry, writer.since, company)
    }

    fn look_ahead(&mut self, path: &Path, writer: Writer, from: Time, sink: &mut Sink) {
        let Self { lookahead: Some(reader), authorship, .. } = self else { return };
        reader.read(path, sink, |line, _| {
            let row = serde_json::from_slice::<Header>(line).ok().filter(|row| row.timestamp >= Some(from));
            row.iter().for_each(|row| authorship.take_in(row, writer.entry));
            true
        });
    }
}

/// How often a process has left this conversation since then. A row that gives no time counts.
pub(super) fn departures_since(transcript: &Path, since: Time) -> usize {
    departures(transcript).into_iter().filter(|at| at.is_none_or(|at| at >= since)).count()
}

/// When each process left it, where its row says.
pub(super) fn departures(transcript: &Path) -> Vec<Option<Time>> {
    departures_after(transcript, 0)
}

fn has_a_departure_after(transcript: &Path, offset: u64) -> bool {
    !departures_after(transcript, offset).is_empty()
}

fn departures_after(transcript: &Path, offset: u64) -> Vec<Option<Time>> {
    let mut departures = Vec::new();
    // The read that this is part of reports a failure.
    _ = open_regular(transcript).and_then(|(mut file, _)| {
        file.seek(SeekFrom::Start(offset))?;
        lines::each(file, |line| match line {
            Line::Whole(row) if row.starts_with(DEPARTURE) => departures.push(time_of_departure(row)),
            _ => {}
        })
    });
    departures
}

pub(super) fn time_of_departure(row: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Departure {
        start_time: f64,
        total_duration: f64,
    }
    serde_json::from_slice(row).ok().map(|it: Departure| epoch_time(it.start_time + it.total_duration))
}

/// Spares us from parsing each row twice while nobody else is known to write.
fn may_be_a_strangers(line: &[u8], entry: &Entry) -> bool {
    let is_interactive = entry.pid != 0 && !entry.headless;
    (is_interactive && is_headless(line))
        || (line.starts_with(QUEUE) && memmem::find(line, b"<status>").is_some())
}

pub(super) fn is_headless(line: &[u8]) -> bool {
    HEADLESS.find(&line[line.len().saturating_sub(TAIL)..]).is_some()
}
