//! Desktop notifications. Of all the TrueIdle processes that see an alert, one sends it.

#[cfg(target_os = "linux")]
mod bus;
mod claim;
#[cfg(target_os = "linux")]
mod daemon;
#[cfg(not(target_os = "linux"))]
mod native;

use std::path::PathBuf;

use anyhow::Context;
#[cfg(target_os = "linux")]
use bus as os;
use claim::Claim;
#[cfg(not(target_os = "linux"))]
use native as os;
use trueidle_lifecycle::{Alert, AlertKind, SessionKey, text};

use crate::{Places, SettingsFile};

const APP_NAME: &str = "TrueIdle";
const BODY_CHARACTERS: usize = 200;
const BUTTONS: Buttons = &[["default", "Show list"], ["terminal", "Go to terminal"]];

/// The id and label of each.
type Buttons = &'static [[&'static str; 2]];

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

/// A click on a notification.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Press {
    pub click: Click,
    /// The desktop's proof of the click, which lets a window come to the front.
    pub activation_token: Option<String>,
}

impl Press {
    fn of(button: &str, activation_token: Option<String>) -> Option<Self> {
        let click = match button {
            "default" => Click::ShowList,
            "terminal" => Click::GoToTerminal,
            _ => return None,
        };
        Some(Self { click, activation_token })
    }
}

struct Notice {
    summary: String,
    /// Plain text.
    body: String,
    /// `None` is silence, and `Some` says whether the news is good.
    sound: Option<bool>,
    /// If it has any, its sender waits for them.
    buttons: Buttons,
    /// It stays until the person is back.
    waits: bool,
    /// The session whose state it gives, and whose earlier notice it therefore outdates.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    state_of: Option<SessionKey>,
}

impl Notifier {
    pub fn new(places: &Places) -> Self {
        Self { runtime: places.runtime.clone(), settings: SettingsFile::of(places) }
    }

    /// Blocks while it talks to the notification daemon and, given `on_click`, until the notification closes.
    pub fn notify(&self, alert: &Alert, on_click: Option<&dyn Fn(Click)>) -> anyhow::Result<()> {
        match on_click {
            Some(on_click) => {
                self.notify_and_wait(alert)?.into_iter().for_each(|press| on_click(press.click))
            }
            None => drop(self.send(alert, &[])?),
        }
        Ok(())
    }

    /// Blocks until the notification closes.
    #[doc(hidden)]
    pub fn notify_and_wait(&self, alert: &Alert) -> anyhow::Result<Option<Press>> {
        Ok(self.send(alert, BUTTONS)?.and_then(os::Shown::await_press))
    }

    /// Returns `None` if it is switched off, or another process has sent it.
    fn send(&self, alert: &Alert, buttons: Buttons) -> anyhow::Result<Option<os::Shown>> {
        let settings = self.settings.load().0.notifications;
        if !settings.allow(alert) {
            return Ok(None);
        }
        let body = alert.text.as_deref().or(alert.title.as_deref()).unwrap_or_default();
        let notice = Notice {
            summary: alert.headline(),
            body: text::one_line(body, BODY_CHARACTERS),
            sound: settings.sound.then_some(alert.kind == AlertKind::Done),
            buttons,
            waits: true,
            state_of: (alert.kind != AlertKind::Runaway).then(|| alert.key.clone()),
        };
        let name = format!("{}-{:?}-{}", alert.key, alert.kind, alert.cause_at.as_millis());
        Claim::new(&self.runtime, name).send_once(|| show(&notice))
    }

    /// It is sent even while notifications are paused.
    pub fn send_test(&self) -> anyhow::Result<()> {
        let notice = Notice {
            summary: "TrueIdle works".into(),
            body: "A session's rest will be announced like this.".into(),
            sound: self.settings.load().0.notifications.sound.then_some(true),
            buttons: &[],
            waits: false,
            state_of: None,
        };
        show(&notice).map(drop)
    }
}

fn show(notice: &Notice) -> anyhow::Result<os::Shown> {
    os::show(notice).context("cannot send a notification; is a notification daemon running?")
}
