//! What is shown, and what is selected. The selection names its subject and never a position.

use std::time::Duration;

use trueidle_lifecycle::{TaskRef, Time};
use trueidle_view::wording::Listed;
use trueidle_view::{Finished, Section, SessionView, Snapshot, TaskView};

use super::jobs::{Advice, Job, Reply};
use super::page::Page;
use super::past::Past;
use super::subject::{Cursor, Subject};

/// For ages, which are given in minutes.
const SLOW_TICK_MILLIS: i64 = 15_000;

/// What takes the keys from the list.
#[derive(Debug)]
pub enum Dialog {
    Question(String, Job),
    Advice(Advice),
}

#[derive(Debug, Default)]
pub struct State {
    /// `None` until the engine has read the sessions.
    pub snapshot: Option<Snapshot>,
    pub cursor: Cursor,
    /// The history, while it is open.
    pub past: Option<Past>,
    pub page: Option<Page>,
    pub dialog: Option<Dialog>,
    pub message: Option<String>,
    /// How many lines the list or the page had when it was last drawn.
    pub height: usize,
}

impl State {
    pub fn follow(&mut self, snapshot: Snapshot) -> Option<Job> {
        let rests = |snapshot: &Snapshot| {
            let at_rest = snapshot
                .sessions
                .iter()
                .filter(|session| session.at_rest)
                .count();
            (snapshot.unseen(), at_rest, snapshot.sessions.len())
        };
        let has_new_rests = self.snapshot.as_ref().map(rests) != Some(rests(&snapshot));
        self.snapshot = Some(snapshot);
        self.settle_selection();
        if self.past.is_some() && has_new_rests {
            return Some(Job::ReadHistory);
        }
        self.read_again(|task| !task.has_readings())
    }

    pub fn tick(&mut self) -> Option<Job> {
        self.read_again(TaskView::has_readings)
    }

    fn read_again(&mut self, is_due: impl Fn(&TaskView) -> bool) -> Option<Job> {
        let (_, task) = self
            .task(&self.page.as_ref()?.subject)
            .filter(|(_, task)| is_due(task))?;
        let has_readings = task.has_readings();
        self.page.as_mut()?.read(has_readings)
    }

    /// `None` while nothing on the screen changes with the time.
    pub fn until_tick(&self, now: Time) -> Option<Duration> {
        let snapshot = self
            .snapshot
            .as_ref()
            .filter(|snapshot| self.past.is_none() && !snapshot.in_order().is_empty())?;
        let has_a_clock = |session: &SessionView| {
            !session.tasks.is_empty()
                || matches!(session.section, Section::Running | Section::NeedsYou)
        };
        let period = if snapshot.sessions.iter().any(has_a_clock) {
            1000
        } else {
            SLOW_TICK_MILLIS
        };
        Some(Duration::from_millis(
            (period - now.as_millis().rem_euclid(period)).unsigned_abs(),
        ))
    }

    pub fn take_in(&mut self, reply: Reply, now: Time) {
        match (reply, &mut self.page, &mut self.past) {
            (Reply::Told(message), ..) => {
                self.message = Some(message).filter(|message| !message.is_empty())
            }
            (Reply::Advised(advice), ..) => {
                self.dialog = Some(Dialog::Advice(advice));
                self.message = None;
            }
            (Reply::Details(subject, details), Some(page), _) if page.subject == subject => {
                page.take_details(details, now)
            }
            (Reply::Text(subject, text), Some(page), _) if page.subject == subject => {
                page.take_text(text)
            }
            (Reply::History(entries), _, Some(past)) => {
                past.entries = Some(entries);
                self.settle_selection();
            }
            _ => {}
        }
    }

    pub fn cursor_mut(&mut self) -> &mut Cursor {
        self.past
            .as_mut()
            .map_or(&mut self.cursor, |past| &mut past.cursor)
    }

    /// What a key would act on.
    pub fn subject(&self) -> Option<&Subject> {
        let selected = self
            .past
            .as_ref()
            .map_or(&self.cursor, |past| &past.cursor)
            .selected
            .as_ref();
        self.page.as_ref().map(|page| &page.subject).or(selected)
    }

    /// In the order of their rows.
    pub fn subjects(&self) -> Vec<Subject> {
        let Some(snapshot) = &self.snapshot else {
            return Vec::new();
        };
        let (problems, listed) = match &self.past {
            Some(past) => (
                past.entries
                    .as_ref()
                    .map_or(&[][..], |entries| &entries.problems),
                past.shown().map(Listed::Ended).collect(),
            ),
            None => (&snapshot.problems[..], snapshot.in_order()),
        };
        let mut subjects: Vec<_> = problems.iter().cloned().map(Subject::Problem).collect();
        for listed in listed {
            let target = |task| TaskRef {
                session: listed.key().clone(),
                task,
            };
            subjects.push(Subject::of(listed));
            subjects.extend(
                listed
                    .badly_ended_tasks()
                    .into_iter()
                    .map(|task| Subject::EndedTask(target(task.id))),
            );
            let tasks = listed
                .session()
                .into_iter()
                .flat_map(|session| &session.tasks);
            subjects.extend(tasks.map(|task| Subject::Task(target(task.id.clone()))));
        }
        subjects
    }

    /// A task that has gone hands the selection to its session, where Stop does nothing. It never
    /// passes to a neighbour, at which a key that is already on its way would then be aimed.
    pub fn settle_selection(&mut self) {
        let subjects = self.subjects();
        let cursor = self.cursor_mut();
        let place_of = |subject: &Subject| subjects.iter().position(|other| other == subject);
        let place = match &cursor.selected {
            Some(selected) => place_of(selected)
                .or_else(|| place_of(&Subject::Session(selected.session()?.clone()))),
            None if cursor.index.is_none() => subjects
                .iter()
                .position(|subject| subject.session().is_some()),
            None => None,
        };
        cursor.selected = place.map(|place| subjects[place].clone());
        cursor.index = place.or(cursor.index);
    }

    pub fn step(&mut self, steps: isize) {
        if let Some(page) = &mut self.page {
            return page.scroll(steps);
        }
        let subjects = self.subjects();
        let cursor = self.cursor_mut();
        let steps = if cursor.selected.is_none() && steps == 1 {
            0
        } else {
            steps
        };
        let place = cursor
            .index
            .unwrap_or(0)
            .saturating_add_signed(steps)
            .min(subjects.len().saturating_sub(1));
        if let Some(subject) = subjects.get(place) {
            cursor.selected = Some(subject.clone());
            cursor.index = Some(place);
        }
    }

    /// The session or the rest that a subject is, or is part of.
    pub fn listed(&self, subject: &Subject) -> Option<Listed<'_>> {
        let snapshot = self.snapshot.as_ref()?;
        let key = subject.session()?;
        let is_it = |rest: &&Finished| match subject {
            Subject::Rest(_, cause_at) => rest.key == *key && rest.cause_at == *cause_at,
            Subject::EndedTask(target) => {
                rest.key == *key && rest.tasks.iter().any(|task| task.id == target.task)
            }
            _ => false,
        };
        match (&self.past, subject) {
            (Some(past), _) => past.matching().find(is_it).map(Listed::Ended),
            (_, Subject::Rest(..)) => snapshot.ended.iter().find(is_it).map(Listed::Ended),
            _ => snapshot
                .in_order()
                .into_iter()
                .find(|listed| listed.key() == key),
        }
    }

    pub fn task(&self, subject: &Subject) -> Option<(&SessionView, &TaskView)> {
        let Subject::Task(target) = subject else {
            return None;
        };
        let session = self.listed(subject)?.session()?;
        Some((
            session,
            session.tasks.iter().find(|task| task.id == target.task)?,
        ))
    }
}
