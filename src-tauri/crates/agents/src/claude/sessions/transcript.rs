//! Tails one transcript, and lets through only what still bears on the process that we follow.

use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{
    Activity, Ending, Event, Observation, Payer, SessionEvent, SessionId, Spending, Task,
    TaskEvent, TaskFacts, TaskId, TaskKind, Time, TurnEvent, UsageEvent, WakeEvent,
};

use super::prescan::Prescan;
use crate::claude::records::transcript::TranscriptDecoder;
use crate::claude::records::usage_limit;
use crate::claude::sessions::other_writers::restored::Restored;
use crate::claude::sessions::other_writers::sharing::Sharing;
use crate::claude::sessions::other_writers::traces::Writer;
use crate::claude::sessions::prescan::READ_IN_FULL;
use crate::clock_steps::ClockSteps;
use crate::reader::Reader;
use crate::sink::Sink;

/// The entry tells of a turn within this of its first rows.
const STATUS_MAY_LAG: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Transcript {
    pub reader: Reader,
    pub decoder: TranscriptDecoder,
    /// Which of its follower's conversations it is the main transcript of.
    pub conversation: Option<usize>,
    pub sharing: Sharing,
    memory: FilterMemory,
    bytes_read: u64,
    bytes_to_skim: u64,
}

/// What the filter has learnt from the rows so far.
#[derive(Default)]
struct FilterMemory {
    restored: Restored,
    clock_steps: ClockSteps,
}

#[derive(Clone, Copy)]
pub struct Filter<'a> {
    /// Rows from before its time were written by another process, or copied from another
    /// transcript.
    pub writer: Writer<'a>,
    /// `None` for a subagent's transcript.
    pub conversation: Option<&'a SessionId>,
    /// The clock has been set back to before the process began. Rows that are dated between these
    /// times, which are the present and its start, are older than the process too.
    pub before_a_step_back: Option<(Time, Time)>,
    /// Later rows are another process's, since ours had moved on to another conversation.
    pub until: Option<Time>,
    /// The conversation was over before we looked.
    pub is_earlier: bool,
    /// Nothing tells its rows from those of another process that has left it.
    pub had_another_writer: bool,
    /// A process in the same folder has left a conversation since ours came, and that may be this
    /// one.
    pub may_have_been_left: bool,
    pub can_probe: bool,
    /// The process had been killed before we started.
    pub is_dead: bool,
}

impl Transcript {
    pub fn of_conversation(index: usize) -> Self {
        Self {
            conversation: Some(index),
            ..Self::default()
        }
    }

    pub fn of_subagent(task: TaskId, workflow: Option<TaskId>) -> Self {
        Self {
            decoder: TranscriptDecoder::for_subagent(task, workflow),
            ..Self::default()
        }
    }

    pub fn read(&mut self, path: &Path, prescan: Option<Prescan>, filter: Filter, sink: &mut Sink) {
        let Self {
            reader,
            decoder,
            conversation,
            sharing,
            memory,
            bytes_read,
            bytes_to_skim,
        } = self;
        if conversation.is_some() && reader.tail.is_unread() {
            let file = path.metadata().ok();
            *bytes_to_skim = file
                .as_ref()
                .map_or(0, Metadata::len)
                .saturating_sub(READ_IN_FULL);
            if let Some(written) = file.and_then(|file| file.modified().ok()) {
                sharing.check_past(path, filter.writer, written.into());
            }
            // The entry that a killed process has left shows for certain that it wrote here too.
            if filter.writer.outlived_another() && !filter.is_earlier && !filter.is_dead {
                sharing.expect_an_unseen_writer(path, filter.writer, sink.now);
            }
            if let Some(start) = prescan.filter(|start| sharing.goes_by(start, filter.writer)) {
                *reader = Reader::going_on(start.tail, start.skipped_lines);
                *decoder = start.decoder;
                *bytes_read = start.length;
                *bytes_to_skim = bytes_to_skim.saturating_sub(start.length).max(1);
                memory
                    .restored
                    .note_row(&start.hints.start_of_a_turn, filter.writer.since);
                filter.pass(start.observations, memory, sink);
            }
        }
        let is_at_end = reader.read(path, sink, |line, sink| {
            let was_skimming = *bytes_to_skim > 0;
            *bytes_read += line.len() as u64 + 1;
            *bytes_to_skim = bytes_to_skim.saturating_sub(line.len() as u64 + 1);
            if was_skimming && *bytes_to_skim == 0 {
                filter.pass(decoder.finish_skimming(), memory, sink);
            }
            if conversation.is_some() && !sharing.is_ours(line, path, filter.writer, sink) {
                return true;
            }
            let decoded = if *bytes_to_skim > 0 {
                decoder.skim(line)
            } else {
                decoder.decode(line)
            };
            let Ok(mut observations) = decoded else {
                return false;
            };
            let is_doubtful = conversation.is_some()
                && sink.is_past()
                && observations
                    .iter()
                    .any(|observation| filter.could_mislead(observation, sink))
                && sharing.finds_a_departure(path, *bytes_read, filter.writer, sink.now);
            if is_doubtful && !sharing.is_ours(line, path, filter.writer, sink) {
                // The others are of earlier rows, which had been set aside.
                observations.retain(|observation| observation.at != decoder.last_time());
            }
            filter.pass(observations, memory, sink);
            memory.restored.note_row(line, filter.writer.since);
            if *bytes_to_skim == 0 {
                memory.restored.review(path, filter.writer.since, sink);
            }
            true
        });
        if is_at_end {
            *bytes_to_skim = 0;
            filter.pass(decoder.finish_skimming(), memory, sink);
            memory
                .restored
                .review_at_end(path, filter.writer.since, sink);
        }
    }
}

impl Filter<'_> {
    /// When the process came, if a row with this time was written before that.
    fn process_start_if_later(self, at: Time) -> Option<Time> {
        match self.before_a_step_back {
            Some((present, came)) if present < at && at < came => Some(came),
            _ => Some(self.writer.since).filter(|since| at < *since),
        }
    }

    /// If another process wrote it, neither the process table nor the entry would set it right.
    fn could_mislead(self, observation: &Observation, sink: &Sink) -> bool {
        let is_of_this_process = observation.at >= self.writer.since
            && self
                .until
                .is_none_or(|until| self.is_earlier && observation.at <= until)
            && !self.is_dead;
        is_of_this_process
            && match &observation.event {
                _ if self.may_have_been_left && !self.is_earlier => true,
                Event::Task(TaskEvent::Started(facts)) => !facts.kind.has_process(),
                _ if self.is_earlier => false,
                Event::Task(TaskEvent::Ended { task, .. }) => sink
                    .task(task)
                    .is_some_and(|known| known.facts.schedule.is_some()),
                Event::Turn(TurnEvent::Started(_)) => {
                    matches!(
                        self.writer.entry.activity,
                        Some((Activity::Busy | Activity::Asking, _))
                    )
                }
                _ => false,
            }
    }

    fn pass(self, observations: Vec<Observation>, memory: &mut FilterMemory, sink: &mut Sink) {
        for Observation { at, event, .. } in observations {
            if let Event::Usage(mut event) = event {
                if self.until.is_none_or(|until| at <= until) {
                    if let UsageEvent::Spent(spending) = &mut event {
                        self.find_payer(spending, at);
                    }
                    sink.record(Event::Usage(event), at);
                }
                continue;
            }
            let event = match event {
                // A resumed process reports an orphan as stopped, whether or not it still runs.
                Event::Task(TaskEvent::Ended { how: Ending::Stopped, .. }) if self.is_dead => None,
                // Another process ends only its own tasks, which we may have taken for ours, or its
                // copy of a cron.
                event if self.until.is_some_and(|until| until < at) => Some(event).filter(|event| {
                    matches!(event, Event::Task(TaskEvent::Ended { task, .. }) if sink.task(task).is_some_and(|known| known.facts.schedule.is_none()))
                }),
                event => match self.process_start_if_later(at) {
                    Some(came) => outlives_its_process(event, came, self.can_probe),
                    None => Some(event),
                },
            };
            let event = if self.is_earlier {
                event.and_then(|event| self.outlives_its_conversation(event, sink))
            } else {
                event
            };
            let Some(event) = event else { continue };
            if self.process_start_if_later(at).is_some() && !self.is_earlier {
                memory.restored.note(&event, at);
            }
            memory.clock_steps.look_at(&event, at, sink);
            sink.record(event, at);
        }
    }

    /// Only the row's time tells a call of this process from one of an earlier process.
    fn find_payer(self, spending: &mut Spending, at: Time) {
        let is_older = self.process_start_if_later(at).is_some();
        let is_a_copy = spending.payer == Payer::Parent
            || (is_older && self.conversation.is_some() && spending.conversation.is_some());
        // A job goes on with the conversation that was handed to it, though under a new id.
        let is_a_job = self.writer.entry.job.is_some();
        if is_a_copy && !is_a_job {
            spending.payer = Payer::Parent;
        } else if is_a_copy || is_older {
            spending.payer = Payer::EarlierProcess;
        }
        if self.conversation.is_some() || is_a_job {
            spending.conversation = self.conversation.cloned();
        }
    }

    /// A schedule may have ended in a conversation that we cannot find, so only those that the next
    /// conversation says it carried are believed, and a wake-up that is not yet due and can be no one
    /// else's.
    fn outlives_its_conversation(self, event: Event, sink: &Sink) -> Option<Event> {
        let may_have_been_carried = |task: &Task| {
            task.is_schedule()
                && !task.facts.is_wakeup()
                && (task.is_live() || self.had_another_writer)
        };
        match event {
            // If the cron was carried, this was another process's copy of it.
            Event::Task(TaskEvent::Ended { task, .. })
                if sink.task(&task).is_some_and(may_have_been_carried) =>
            {
                None
            }
            Event::Task(TaskEvent::Started(facts)) if self.may_be_anothers_agent(&facts) => {
                Some(Event::Task(TaskEvent::Described(facts)))
            }
            Event::Task(TaskEvent::Started(facts)) => match &facts.schedule {
                Some(schedule)
                    if !schedule.wakeup
                        || self.had_another_writer
                        || schedule.next_at.is_none_or(|at| at < sink.now) =>
                {
                    Some(Event::Task(TaskEvent::Described(facts)))
                }
                _ => Some(Event::Task(TaskEvent::Started(facts))),
            },
            Event::Task(TaskEvent::Ended { .. })
            | Event::Task(TaskEvent::ScheduleFired { .. })
            | Event::Task(TaskEvent::WakeupsCancelled) => Some(event),
            Event::Wake(WakeEvent::Queued { task }) => {
                task.map(|task| Event::Wake(WakeEvent::Counted(task)))
            }
            _ => None,
        }
    }

    /// A subagent or a workflow keeps its process busy. So it is not ours, or is over, if ours has not
    /// been busy ever since it began.
    fn may_be_anothers_agent(self, facts: &TaskFacts) -> bool {
        let times = self.writer.entry.busy_since().zip(facts.started_at);
        let has_kept_us_busy =
            times.is_some_and(|(busy_since, started_at)| busy_since <= started_at + STATUS_MAY_LAG);
        self.had_another_writer && facts.kind.is_agent() && !has_kept_us_busy
    }
}

/// Only crons come back in a new process. A shell is let through for the process table to judge.
pub fn outlives_its_process(mut event: Event, since: Time, can_probe: bool) -> Option<Event> {
    let stays = match &mut event {
        Event::Task(TaskEvent::Started(facts)) => match &mut facts.schedule {
            Some(schedule) => {
                schedule.next_at.take_if(|due| *due <= since);
                !schedule.wakeup
                    && !usage_limit::is_wait(&facts.id)
                    && (schedule.recurring || schedule.next_at.is_some())
            }
            None => facts.kind == TaskKind::Shell && can_probe,
        },
        Event::Task(TaskEvent::Ended { .. })
        | Event::Task(TaskEvent::ScheduleFired { .. })
        | Event::Session(SessionEvent::Titled(_)) => true,
        _ => false,
    };
    stays.then_some(event)
}
