//! What the controller asks of the desktop. Its tests fake this, and the engine's `Client`.

use trueidle_engine::Button;
use trueidle_view::Alert;

use crate::page::Prompt;
use crate::status::Status;

pub trait Desktop: Send + Sync + 'static {
    /// Brings the icon, the menu and the window up to date.
    fn draw(&self, status: Status);
    /// Resolves once the notification has closed, to the button that was pressed.
    fn notify(
        &self,
        alert: Alert,
        offers_the_terminal: bool,
    ) -> impl Future<Output = anyhow::Result<Option<Button>>> + Send;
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
