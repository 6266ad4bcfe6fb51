//! Desktop notifications. Each is claimed first, so that two TrueIdle processes never both send it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use notify_rust::{Notification, NotificationHandle};
use trueidle_lifecycle::{Alert, AlertKind, text};
use trueidle_system::files::private_folder;

use crate::{Places, SettingsFile, desktop};

const BODY_CHARACTERS: usize = 200;
const CLAIM_IS_KEPT: Duration = Duration::from_secs(3600);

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
        if !settings.allow(alert) || !self.claim(alert) {
            return Ok(());
        }
        let mut notification = Notification::new();
        notification.summary(&alert.headline()).body(&body(alert));
        desktop::set_sound(&mut notification, settings.sound.then_some(alert.kind == AlertKind::Done));
        if on_click.is_some() {
            notification.action("default", "Show list").action("terminal", "Go to terminal");
        }
        let shown = show(&mut notification)?;
        if let Some(on_click) = on_click {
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

    /// Where claims cannot be made, a second notification is better than none.
    fn claim(&self, alert: &Alert) -> bool {
        let folder = self.runtime.join("notified");
        if let Err(error) = private_folder(&self.runtime).and_then(|()| private_folder(&folder)) {
            tracing::warn!("Cannot claim a notification in {}: {error}", folder.display());
            return true;
        }
        for claim in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let age = claim
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|made| made.elapsed().ok());
            if age > Some(CLAIM_IS_KEPT) {
                // Another TrueIdle process may have removed it first.
                _ = fs::remove_file(claim.path());
            }
        }
        let name = format!("{}-{:?}-{}", alert.key, alert.kind, alert.cause_at.as_millis());
        match File::create_new(folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return false,
            Err(error) => tracing::warn!("Cannot claim a notification in {}: {error}", folder.display()),
            Ok(_) => {}
        }
        true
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
