//! Decides what to do with an update from the engine, a click, or a change of settings.

mod boundaries;
mod preferences;
mod reading;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, anyhow};
pub use boundaries::{Actions, Desktop, NotificationButton};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use trueidle_engine::{ActionError, Ignore, Places, Resumed, Update, WayBack};
use trueidle_lifecycle::wording::{self, Action};
use trueidle_lifecycle::{Alert, SessionKey, SessionView};

use crate::log::report;
use crate::page::{AfterReset, Prompt};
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
    ToggleList,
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
        let mut last_in_line = None;
        while let Some(update) = updates.recv().await {
            match update {
                Update::Snapshot(snapshot) => self.draw(Status::of(snapshot)),
                // A notification may stay open for hours.
                Update::Alert(alert) => {
                    let (leaves_the_line, has_left) = oneshot::channel();
                    tokio::spawn(self.clone().announce(
                        alert,
                        last_in_line.replace(has_left),
                        leaves_the_line,
                    ));
                }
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

    /// Some terminals take longer to look for than others, and the alerts must keep their order.
    async fn announce(
        self: Arc<Self>,
        alert: Alert,
        one_before: Option<oneshot::Receiver<()>>,
        leaves_the_line: oneshot::Sender<()>,
    ) {
        let offers_the_terminal = self.engine.can_reach_terminal(alert.key.clone()).await;
        if let Some(one_before) = one_before {
            _ = one_before.await;
        }
        drop(leaves_the_line);
        match self.desktop.notify(alert.clone(), offers_the_terminal).await {
            Ok(None) => {}
            Ok(Some(NotificationButton::ShowList)) => self.click(Click::ShowList).await,
            Ok(Some(NotificationButton::GoToTerminal)) => {
                self.click(Click::Act(Action::GoToTerminal(alert.key))).await;
            }
            Ok(Some(NotificationButton::DontWait)) => {
                self.engine.release(&alert).await.unwrap_or_else(|error| self.fail(&error, false));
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
        self.try_click(click).await.unwrap_or_else(|error| self.fail(&error, is_stop));
    }

    fn fail(&self, error: &anyhow::Error, is_stop: bool) {
        report(error);
        self.interrupt_with(if is_stop {
            wording::stop_failed(error)
        } else {
            format!("That did not work: {error:#}")
        });
    }

    async fn try_click(&self, click: Click) -> anyhow::Result<()> {
        match click {
            Click::Act(action) => self.act(action).await?,
            Click::Pause(paused) => self.set("notifications.paused", &paused.into())?,
            Click::ToggleStartAtLogin => self.desktop.set_start_at_login(!self.desktop.starts_at_login())?,
            Click::ShowSettings => self.open_dialog(Prompt::Settings),
            Click::ShowList => self.desktop.show_window(),
            Click::ToggleList => self.desktop.toggle_window(),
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
            Action::StopAll(session) => {
                let left = self.describe(&session, SessionView::left_by_stop_all).unwrap_or_default();
                self.engine.stop_tasks(session).await?;
                if let Some(message) = left {
                    self.interrupt_with(message);
                }
            }
            Action::Interrupt(session) => self.engine.interrupt_turn(session).await?,
            Action::GoToTerminal(session) => self.go_to(session).await?,
            Action::MarkSeen(session) => self.engine.mark_seen(Some(session)).await?,
            Action::MarkAllSeen => self.engine.mark_seen(None).await?,
            Action::AskToReset(session) => self.open_dialog(self.describe(&session, Prompt::reset)?),
            Action::InstallPlugin(session) => {
                let message = self.describe(&session, SessionView::plugin_installed)?;
                self.engine.install_plugin_for(session).await?;
                self.desktop.tell(message);
            }
        }
        Ok(())
    }

    /// One that has ended has no terminal, and is seen once the way back to it has been offered.
    async fn go_to(&self, session: SessionKey) -> anyhow::Result<()> {
        let snapshot = self.status().snapshot.clone();
        if let Some(rest) = snapshot.ended.iter().find(|rest| rest.key == session) {
            let command = rest.resume.clone().unwrap_or_default();
            self.open_dialog(Prompt::Ended { label: rest.label.clone(), command });
            return self.engine.mark_seen(Some(session)).await;
        }
        let Some(miss) = self.engine.show_terminal(session.clone()).await? else { return Ok(()) };
        if !miss.has_ended {
            self.open_dialog(Prompt::NoTerminal { advice: miss.advice(), command: miss.command });
            return Ok(());
        }
        let label = self.describe(&session, |it| it.label.clone())?;
        self.open_dialog(Prompt::Ended { label, command: miss.command.unwrap_or_default() });
        self.engine.mark_seen(Some(session)).await
    }

    /// Once the person has agreed to it.
    pub async fn reset(&self, session: SessionKey) -> anyhow::Result<AfterReset> {
        let way_back = self.engine.reset_session(session).await?;
        let after = AfterReset {
            command: way_back.resume.command.clone(),
            has_a_pane: way_back.has_a_pane(),
            refusal: way_back.refusal().map(str::to_owned),
        };
        *self.way_back() = Some(way_back);
        Ok(after)
    }

    pub async fn resume(&self) -> anyhow::Result<Resumed> {
        let way_back = self.way_back().take().context("There is nothing to resume.")?;
        Ok(self.engine.resume(way_back).await?)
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
