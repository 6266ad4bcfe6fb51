//! The controller's two ways out, which its tests fake.

use trueidle_engine::{
    ActionError, Engine, Errand, Ignore, Miss, Recap, Resumed, Start, TaskDetails, WayBack,
};
use trueidle_lifecycle::{Alert, SessionKey, TaskRef};

use crate::page::Prompt;
use crate::status::Status;

pub type Outcome<T> = Result<T, ActionError>;
pub type NotificationButton = trueidle_engine::Click;

pub trait Desktop: Send + Sync + 'static {
    /// Brings the icon, the menu and the window up to date.
    fn draw(&self, status: Status);
    /// Resolves once the notification has closed, to the button that was pressed.
    fn notify(
        &self,
        alert: Alert,
        offers_the_terminal: bool,
    ) -> impl Future<Output = anyhow::Result<Option<NotificationButton>>> + Send;
    /// Opens the window, or raises it.
    fn show_window(&self);
    /// Closes the window if it is in front, and otherwise shows it.
    fn toggle_window(&self);
    /// Shows a message in the window, now or when it is next opened.
    fn tell(&self, message: String);
    /// Opens a dialog in the window, likewise.
    fn prompt(&self, prompt: Prompt);
    fn starts_at_login(&self) -> bool;
    fn set_start_at_login(&self, on: bool) -> anyhow::Result<()>;
    fn quit(&self);
}

/// The engine's actions on exact targets. A real engine reads the process table and sends signals.
pub trait Actions: Send + Sync + 'static {
    fn stop_task(&self, task: TaskRef) -> impl Future<Output = Outcome<()>> + Send;
    fn stop_tasks(&self, session: SessionKey) -> impl Future<Output = Outcome<usize>> + Send;
    fn interrupt_turn(&self, session: SessionKey) -> impl Future<Output = Outcome<()>> + Send;
    fn reset_session(&self, session: SessionKey) -> impl Future<Output = Outcome<WayBack>> + Send;
    fn resume(&self, way_back: WayBack) -> impl Future<Output = Outcome<Resumed>> + Send;
    fn show_terminal(&self, session: SessionKey) -> impl Future<Output = Outcome<Option<Miss>>> + Send;
    fn can_reach_terminal(&self, session: SessionKey) -> impl Future<Output = bool> + Send;
    fn ignore_task(&self, task: TaskRef, how: Ignore) -> impl Future<Output = anyhow::Result<String>> + Send;
    fn task_details(&self, task: TaskRef) -> impl Future<Output = Outcome<TaskDetails>> + Send;
    fn release(&self, reminder: &Alert) -> impl Future<Output = anyhow::Result<()>> + Send;
    fn mark_seen(&self, session: Option<SessionKey>) -> impl Future<Output = anyhow::Result<()>> + Send;
    fn recap(&self, session: SessionKey) -> impl Future<Output = anyhow::Result<Option<Recap>>> + Send;
    fn errand(&self, subagent: TaskRef) -> impl Future<Output = anyhow::Result<Option<Errand>>> + Send;
    fn past_output(&self, task: TaskRef) -> impl Future<Output = Outcome<Option<String>>> + Send;
    fn install_plugin_for(&self, session: SessionKey) -> impl Future<Output = anyhow::Result<()>> + Send;
}

impl Actions for Engine {
    fn stop_task(&self, task: TaskRef) -> impl Future<Output = Outcome<()>> + Send {
        Self::stop_task(self, task)
    }

    fn stop_tasks(&self, session: SessionKey) -> impl Future<Output = Outcome<usize>> + Send {
        Self::stop_tasks(self, session)
    }

    fn interrupt_turn(&self, session: SessionKey) -> impl Future<Output = Outcome<()>> + Send {
        Self::interrupt_turn(self, session)
    }

    fn reset_session(&self, session: SessionKey) -> impl Future<Output = Outcome<WayBack>> + Send {
        self.reset_with_a_way_back(session)
    }

    fn resume(&self, way_back: WayBack) -> impl Future<Output = Outcome<Resumed>> + Send {
        Self::resume(self, way_back)
    }

    fn show_terminal(&self, session: SessionKey) -> impl Future<Output = Outcome<Option<Miss>>> + Send {
        self.reach_terminal(session, Start::Desktop)
    }

    fn can_reach_terminal(&self, session: SessionKey) -> impl Future<Output = bool> + Send {
        Self::can_reach_terminal(self, session)
    }

    fn ignore_task(&self, task: TaskRef, how: Ignore) -> impl Future<Output = anyhow::Result<String>> + Send {
        Self::ignore_task(self, task, how)
    }

    fn task_details(&self, task: TaskRef) -> impl Future<Output = Outcome<TaskDetails>> + Send {
        Self::task_details(self, task)
    }

    fn release(&self, reminder: &Alert) -> impl Future<Output = anyhow::Result<()>> + Send {
        Self::release(self, reminder)
    }

    fn mark_seen(&self, session: Option<SessionKey>) -> impl Future<Output = anyhow::Result<()>> + Send {
        Self::mark_seen(self, session)
    }

    fn recap(&self, session: SessionKey) -> impl Future<Output = anyhow::Result<Option<Recap>>> + Send {
        Self::recap(self, session)
    }

    fn errand(&self, subagent: TaskRef) -> impl Future<Output = anyhow::Result<Option<Errand>>> + Send {
        Self::errand(self, subagent)
    }

    fn past_output(&self, task: TaskRef) -> impl Future<Output = Outcome<Option<String>>> + Send {
        Self::past_output(self, task)
    }

    fn install_plugin_for(&self, session: SessionKey) -> impl Future<Output = anyhow::Result<()>> + Send {
        Self::install_plugin_for(self, session)
    }
}
