//! Decides what to do with an update from the engine, a click, or a change of settings.

mod boundaries;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, anyhow};
pub use boundaries::{Actions, Desktop, NotificationButton};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use trueidle_engine::{
    ActionError, Ignore, Places, Rule, SettingsFile, TaskDetails, Update, WayBack, plugin,
};
use trueidle_lifecycle::wording::{self, Action};
use trueidle_lifecycle::{Alert, SessionKey, SessionView, TaskRef};

use crate::log::report;
use crate::page::{AfterReset, Preferences, Prompt};
use crate::status::{ENGINE_FAILED, Status};

/// A click in the menu, in the window or on a notification. It names its target, and never a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Click {
    Act(Action),
    Pause(bool),
    /// It switches to the opposite of what is on disk, which a desktop's own settings may have changed.
    ToggleStartAtLogin,
    ShowSettings,
    ShowList,
    Quit,
}

pub struct Controller<D, E> {
    desktop: D,
    engine: E,
    places: Places,
    status: Mutex<Status>,
    /// Of the latest Reset. The page may ask for it once, and never says what to type.
    way_back: Mutex<Option<WayBack>>,
}

impl<D: Desktop, E: Actions> Controller<D, E> {
    pub fn new(desktop: D, engine: E, places: Places) -> Arc<Self> {
        Arc::new(Self { desktop, engine, places, status: Mutex::default(), way_back: Mutex::default() })
    }

    /// The engine runs for as long as we hold it, so its updates end only if it has panicked.
    pub async fn follow(self: Arc<Self>, mut updates: mpsc::UnboundedReceiver<Update>) {
        while let Some(update) = updates.recv().await {
            match update {
                Update::Snapshot(snapshot) => self.draw(Status::of(snapshot)),
                // A notification may stay open for hours.
                Update::Alert(alert) => drop(tokio::spawn(self.clone().announce(alert))),
            }
        }
        report(&anyhow!("the engine has stopped"));
        self.draw(Status::failed());
        self.interrupt_with(ENGINE_FAILED.into());
    }

    fn draw(&self, status: Status) {
        *self.status() = status.clone();
        self.desktop.draw(status);
    }

    async fn announce(self: Arc<Self>, alert: Alert) {
        match self.desktop.notify(alert.clone()).await {
            Ok(None) => {}
            Ok(Some(NotificationButton::ShowList)) => self.click(Click::ShowList).await,
            Ok(Some(NotificationButton::GoToTerminal)) => {
                self.click(Click::Act(Action::GoToTerminal(alert.key))).await;
            }
            Err(error) => {
                report(&error);
                self.desktop.tell(format!("{}. TrueIdle {error:#}", alert.headline()));
            }
        }
    }

    /// A failure, or anything to be asked or offered, opens the window.
    pub async fn click(&self, click: Click) {
        let is_stop = matches!(click, Click::Act(Action::Stop(_)));
        if let Err(error) = self.try_click(click).await {
            report(&error);
            self.interrupt_with(if is_stop {
                wording::stop_failed(error)
            } else {
                format!("That did not work: {error:#}")
            });
        }
    }

    async fn try_click(&self, click: Click) -> anyhow::Result<()> {
        match click {
            Click::Act(action) => self.act(action).await?,
            Click::Pause(paused) => self.set("notifications.paused", &paused.into())?,
            Click::ToggleStartAtLogin => self.desktop.set_start_at_login(!self.desktop.starts_at_login())?,
            Click::ShowSettings => self.open_dialog(Prompt::Settings),
            Click::ShowList => self.desktop.show_window(),
            Click::Quit => self.desktop.quit(),
        }
        Ok(())
    }

    async fn act(&self, action: Action) -> anyhow::Result<()> {
        match action {
            Action::Stop(task) => self.engine.stop_task(task).await?,
            Action::DontWait(task) => self.engine.ignore_task(task, Ignore::Once).await.map(drop)?,
            Action::NeverWait(task) => self.engine.ignore_task(task, Ignore::Always).await.map(drop)?,
            Action::WaitAgain(task) => self.engine.ignore_task(task, Ignore::Undo).await.map(drop)?,
            Action::StopAll(session) => self.engine.stop_tasks(session).await.map(drop)?,
            Action::Interrupt(session) => self.engine.interrupt_turn(session).await?,
            Action::GoToTerminal(session) => {
                if let Some(resume) = self.engine.show_terminal(session).await? {
                    self.open_dialog(Prompt::NoTerminal { command: resume.command });
                }
            }
            Action::AskToReset(session) => self.open_dialog(self.describe(&session, Prompt::reset)?),
            Action::InstallPlugin(session) => {
                let message = self.describe(&session, SessionView::plugin_installed)?;
                self.set_plugin(true)?;
                self.desktop.tell(message);
            }
        }
        Ok(())
    }

    /// Once the person has agreed to it.
    pub async fn reset(&self, session: SessionKey) -> anyhow::Result<AfterReset> {
        let way_back = self.engine.reset_session(session).await?;
        let after =
            AfterReset { command: way_back.resume.command.clone(), has_a_pane: way_back.has_a_pane() };
        *self.way_back() = Some(way_back);
        Ok(after)
    }

    pub async fn resume(&self) -> anyhow::Result<()> {
        let way_back = self.way_back().take().context("There is nothing to resume.")?;
        Ok(self.engine.resume(way_back).await?)
    }

    /// `None` if the task has just ended, since its row is then on its way out.
    pub async fn details(&self, task: TaskRef) -> anyhow::Result<Option<TaskDetails>> {
        match self.engine.task_details(task).await {
            Err(ActionError::Gone { .. }) => Ok(None),
            details => Ok(Some(details?)),
        }
    }

    pub fn preferences(&self) -> Preferences {
        Preferences::load(&self.places)
    }

    /// Every engine watches the file, ours included, so writing it is all that a change takes.
    pub fn set(&self, key: &str, value: &serde_json::Value) -> anyhow::Result<()> {
        SettingsFile::of(&self.places).set(key, value)
    }

    pub fn remove_rule(&self, rule: &Rule) -> anyhow::Result<()> {
        SettingsFile::of(&self.places).remove_rules(|other| other == rule)
    }

    pub fn set_plugin(&self, installed: bool) -> anyhow::Result<()> {
        if installed { plugin::install(&self.places) } else { plugin::uninstall(&self.places) }
    }

    fn describe<T>(&self, key: &SessionKey, words: fn(&SessionView) -> T) -> Result<T, ActionError> {
        self.status().session(key).map(words).ok_or(ActionError::Gone { what: "session" })
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn way_back(&self) -> MutexGuard<'_, Option<WayBack>> {
        self.way_back.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_dialog(&self, prompt: Prompt) {
        self.desktop.prompt(prompt);
        self.desktop.show_window();
    }

    fn interrupt_with(&self, message: String) {
        self.desktop.tell(message);
        self.desktop.show_window();
    }
}
