//! What each key does, and why it does nothing when it cannot.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use trueidle_view::wording::{Action, Listed, Offer};
use trueidle_view::{SessionView, TaskView};

use super::jobs::{Advice, Job};
use super::page::Page;
use super::past::Past;
use super::state::{Dialog, State};
use super::subject::Subject;

const LONGEST_FILTER: usize = 100;

#[derive(Debug)]
pub enum Effect {
    Ask(Job),
    Redraw,
    Suspend,
    Quit,
}

/// What a key would do to the selection.
pub enum KeyAction {
    /// With what to say meanwhile.
    Ask(Job, String),
    Open(Dialog),
}

type Refusal = String;

impl State {
    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        match (key.modifiers - KeyModifiers::SHIFT, key.code) {
            (KeyModifiers::CONTROL, KeyCode::Char('c')) => return Some(Effect::Quit),
            (KeyModifiers::CONTROL, KeyCode::Char('z')) => return Some(Effect::Suspend),
            (KeyModifiers::CONTROL, KeyCode::Char('l')) => return Some(Effect::Redraw),
            (KeyModifiers::NONE, _) => self.message = None,
            _ => return None,
        }
        match (self.dialog.take(), key.code) {
            (Some(Dialog::Question(_, job)), KeyCode::Char('y' | 'Y')) => {
                self.message = Some("Ending it…".into());
                Some(Effect::Ask(job))
            }
            (
                Some(Dialog::Advice(Advice {
                    resume: Some(resume),
                    ..
                })),
                KeyCode::Char('r'),
            ) => Some(Effect::Ask(Job::Resume(resume))),
            (Some(Dialog::Advice(..)), _) if matches!(self.subject(), Some(Subject::Rest(..))) => {
                self.mark_as_seen()
            }
            (Some(_), _) => None,
            (None, code)
                if self
                    .past
                    .as_ref()
                    .is_some_and(|past| past.is_being_filtered) =>
            {
                self.filter(code)
            }
            (None, code) => self.navigate(code),
        }
    }

    fn filter(&mut self, code: KeyCode) -> Option<Effect> {
        let past = self.past.as_mut()?;
        match code {
            KeyCode::Char(c) if past.filter.len() < LONGEST_FILTER => past.filter.push(c),
            KeyCode::Backspace => _ = past.filter.pop(),
            KeyCode::Esc => {
                past.filter = String::new();
                past.is_being_filtered = false;
            }
            KeyCode::Enter | KeyCode::Down => past.is_being_filtered = false,
            _ => {}
        }
        past.cursor = Default::default();
        self.settle_selection();
        None
    }

    fn navigate(&mut self, code: KeyCode) -> Option<Effect> {
        let screenful = self.height.max(2).cast_signed() - 1;
        let screenful = if self.page.is_some() {
            screenful
        } else {
            (screenful + 1) / 2
        };
        match code {
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-screenful),
            KeyCode::PageDown => self.step(screenful),
            KeyCode::Home => self.step(-isize::MAX),
            KeyCode::End => self.step(isize::MAX),
            KeyCode::Esc | KeyCode::Left | KeyCode::Enter | KeyCode::Char('o')
                if self.page.is_some() =>
            {
                let seen = self.mark_as_seen();
                self.page = None;
                return seen;
            }
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('o') if self.page.is_none() => {
                return self.open_page();
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Char('h') if self.past.is_some() => {
                self.past = None;
                self.page = None;
                self.settle_selection();
            }
            KeyCode::Char('h') => {
                self.past = Some(Past::default());
                self.page = None;
                return Some(Effect::Ask(Job::ReadHistory));
            }
            KeyCode::Char('/') if self.page.is_none() => {
                self.past.as_mut()?.is_being_filtered = true
            }
            KeyCode::Char(key) => match self.deed(key)? {
                Ok(KeyAction::Ask(job, meanwhile)) => {
                    self.message = Some(meanwhile).filter(|message| !message.is_empty());
                    return Some(Effect::Ask(job));
                }
                Ok(KeyAction::Open(dialog)) => self.dialog = Some(dialog),
                Err(refusal) => self.message = Some(refusal),
            },
            _ => {}
        }
        None
    }

    /// Only once the person has done reading, since a rest that is seen leaves the list.
    fn mark_as_seen(&self) -> Option<Effect> {
        let subject = self
            .subject()
            .filter(|subject| matches!(subject, Subject::Session(_) | Subject::Rest(..)))?;
        Some(Effect::Ask(Job::Act(
            self.listed(subject)?.offer_seen()?.action?,
            String::new(),
        )))
    }

    fn open_page(&mut self) -> Option<Effect> {
        let subject = self.subject()?.clone();
        let has_readings = self
            .task(&subject)
            .is_some_and(|(_, task)| task.has_readings());
        let shows_output = has_readings || matches!(subject, Subject::EndedTask(_));
        self.page
            .insert(Page::new(subject, shows_output))
            .read(has_readings)
            .map(Effect::Ask)
    }

    /// `None` for a key that never acts.
    pub fn deed(&self, key: char) -> Option<Result<KeyAction, Refusal>> {
        let listed = self.subject().and_then(|subject| self.listed(subject));
        let task = self
            .subject()
            .and_then(|subject| self.task(subject))
            .ok_or("Select a running task first.");
        let session = listed
            .and_then(Listed::session)
            .ok_or("Select a running session first.");
        let for_task = |deed: fn(&SessionView, &TaskView) -> _| {
            task.map_err(Refusal::from)
                .and_then(|(session, task)| deed(session, task))
        };
        let for_session =
            |deed: fn(&SessionView) -> _| session.map_err(Refusal::from).and_then(deed);
        Some(match key {
            's' => for_task(stop),
            'w' => for_task(change_waiting),
            'W' => for_task(never_wait),
            'p' => for_task(install_plugin),
            'S' => for_session(stop_all),
            'i' => for_session(interrupt),
            'R' => for_session(reset),
            'g' => listed
                .ok_or_else(|| "Select a session first.".into())
                .and_then(go_to),
            'm' => offered(listed.and_then(Listed::offer_seen), "It has nothing new.").map(quietly),
            'M' => {
                let has_any = self
                    .snapshot
                    .as_ref()
                    .is_some_and(|snapshot| snapshot.unseen() > 0);
                has_any
                    .then(|| quietly(Action::MarkAllSeen))
                    .ok_or_else(|| "Nothing is new.".into())
            }
            _ => return None,
        })
    }
}

fn offered(offer: impl Into<Option<Offer>>, refusal: &str) -> Result<Action, Refusal> {
    offer
        .into()
        .and_then(|offer| offer.action)
        .ok_or_else(|| refusal.into())
}

fn quietly(action: Action) -> KeyAction {
    saying(action, String::new())
}

fn saying(action: Action, done: String) -> KeyAction {
    KeyAction::Ask(Job::Act(action, done), String::new())
}

fn stop(session: &SessionView, task: &TaskView) -> Result<KeyAction, Refusal> {
    let action = offered(task.offer_stop(session)?, "It is being stopped.")?;
    let name = task.short_name();
    Ok(KeyAction::Ask(
        Job::Act(action, format!("Stopped “{name}”.")),
        format!("Stopping “{name}”…"),
    ))
}

fn change_waiting(session: &SessionView, task: &TaskView) -> Result<KeyAction, Refusal> {
    let action = offered(
        task.offer_waiting(session),
        "That cannot be changed for this task.",
    )?;
    let name = task.short_name();
    Ok(saying(
        action,
        if task.ignored {
            format!("Waiting for “{name}” again.")
        } else {
            format!("Not waiting for “{name}”.")
        },
    ))
}

fn never_wait(session: &SessionView, task: &TaskView) -> Result<KeyAction, Refusal> {
    let action = offered(
        task.offer_rule(session),
        "No rule can be made for this task.",
    )?;
    Ok(saying(
        action,
        format!(
            "Not waiting for “{}”, now or whenever it runs in this project.",
            task.short_name()
        ),
    ))
}

fn install_plugin(session: &SessionView, task: &TaskView) -> Result<KeyAction, Refusal> {
    let action = offered(
        task.needs_plugin.then(|| session.offer_plugin()),
        "This task needs no plugin.",
    )?;
    Ok(saying(action, session.plugin_installed()))
}

fn stop_all(session: &SessionView) -> Result<KeyAction, Refusal> {
    let offer = session.offer_stop_all();
    let question = format!("{}?", offer.full_label);
    let action = offered(offer, "It has no task that can be stopped.")?;
    Ok(KeyAction::Open(Dialog::Question(
        question,
        Job::Act(action, String::new()),
    )))
}

fn interrupt(session: &SessionView) -> Result<KeyAction, Refusal> {
    let refusal = if session.turn_running {
        "Its agent cannot be asked. It may need the plugin."
    } else {
        "No turn is running."
    };
    let action = offered(session.offer_interrupt(), refusal)?;
    let label = &session.label;
    Ok(KeyAction::Ask(
        Job::Act(action, format!("Interrupted the turn in {label}.")),
        format!("Interrupting {label}…"),
    ))
}

fn reset(session: &SessionView) -> Result<KeyAction, Refusal> {
    offered(session.offer_reset(), "It cannot be reset from here.")?;
    let question = format!("Reset {}? {}", session.label, session.reset_warning());
    Ok(KeyAction::Open(Dialog::Question(
        question,
        Job::Reset(session.key.clone()),
    )))
}

fn go_to(listed: Listed) -> Result<KeyAction, Refusal> {
    let Listed::Ended(rest) = listed else {
        return Ok(quietly(Action::GoToTerminal(listed.key().clone())));
    };
    let command = rest.resume.clone().ok_or("It cannot be resumed.")?;
    let advice = Advice {
        sentence: "To open the conversation again:".into(),
        command,
        resume: None,
    };
    Ok(KeyAction::Open(Dialog::Advice(advice)))
}
