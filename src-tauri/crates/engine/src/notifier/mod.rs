//! Desktop notifications. Of all the TrueIdle processes that see an alert, one sends it.

mod claim;

use std::path::PathBuf;

use anyhow::Context;
use claim::Claim;
use notify_rust::{Notification, NotificationHandle};
use trueidle_lifecycle::{Alert, AlertKind, text};

use crate::{Places, SettingsFile, desktop};

const BODY_CHARACTERS: usize = 200;

#[derive(Clone, Debug)]
pub struct Notifier {
    runtime: PathBuf,
    settings: SettingsFile,
}

#[derive(Clone, Copy, Debug)]
pub enum Click {
    ShowList,
    GoToTerminal,
}

impl Notifier {
    pub fn new(places: &Places) -> Self {
        Self { runtime: places.runtime.clone(), settings: SettingsFile::of(places) }
    }

    /// Blocks while it talks to the notification daemon and, given `on_click`, until the notification closes.
    pub fn notify(&self, alert: &Alert, on_click: Option<&dyn Fn(Click)>) -> anyhow::Result<()> {
        let settings = self.settings.load().0.notifications;
        if !settings.allow(alert) {
            return Ok(());
        }
        let mut notification = Notification::new();
        notification.summary(&alert.headline());
        desktop::set_sound(&mut notification, settings.sound.then_some(alert.kind == AlertKind::Done));
        if on_click.is_some() {
            notification.action("default", "Show list").action("terminal", "Go to terminal");
        }
        let name = format!("{}-{:?}-{}", alert.key, alert.kind, alert.cause_at.as_millis());
        let shown = Claim::new(&self.runtime, name).send_once(|| show(notification.body(&body(alert))))?;
        if let (Some(shown), Some(on_click)) = (shown, on_click) {
            shown.wait_for_action(|action| match action {
                "default" => on_click(Click::ShowList),
                "terminal" => on_click(Click::GoToTerminal),
                _ => {}
            });
        }
        Ok(())
    }

    /// It is sent even while notifications are paused.
    pub fn send_test(&self) -> anyhow::Result<()> {
        let mut notification = Notification::new();
        desktop::set_sound(&mut notification, self.settings.load().0.notifications.sound.then_some(true));
        show(notification.summary("TrueIdle works").body("A session's rest will be announced like this."))
            .map(drop)
    }
}

fn show(notification: &mut Notification) -> anyhow::Result<NotificationHandle> {
    // It fails if it has been done before, or if only the command is installed.
    #[cfg(target_os = "macos")]
    let _ = notify_rust::set_application("app.trueidle.tray");
    notification
        .appname("TrueIdle")
        .show()
        .context("cannot send a notification; is a notification daemon running?")
}

fn body(alert: &Alert) -> String {
    let body =
        text::one_line(alert.text.as_deref().or(alert.title.as_deref()).unwrap_or_default(), BODY_CHARACTERS);
    if desktop::reads_markup() {
        body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    } else {
        body
    }
}
