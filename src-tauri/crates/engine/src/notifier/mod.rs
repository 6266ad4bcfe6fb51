//! Desktop notifications. Of all the TrueIdle processes that see an alert, one sends it.

#[cfg(target_os = "linux")]
mod bus;
mod claim;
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
const BUTTONS: &[[&str; 2]] = &[["default", "Show list"], ["terminal", "Go to terminal"]];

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

struct Notice {
    summary: String,
    /// Plain text.
    body: String,
    /// `None` is silence, and `Some` says whether the news is good.
    sound: Option<bool>,
    /// The id and label of each.
    buttons: &'static [[&'static str; 2]],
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
        let settings = self.settings.load().0.notifications;
        if !settings.allow(alert) {
            return Ok(());
        }
        let body = alert.text.as_deref().or(alert.title.as_deref()).unwrap_or_default();
        let notice = Notice {
            summary: alert.headline(),
            body: text::one_line(body, BODY_CHARACTERS),
            sound: settings.sound.then_some(alert.kind == AlertKind::Done),
            buttons: if on_click.is_some() { BUTTONS } else { &[] },
            waits: true,
            state_of: (alert.kind != AlertKind::Runaway).then(|| alert.key.clone()),
        };
        let name = format!("{}-{:?}-{}", alert.key, alert.kind, alert.cause_at.as_millis());
        let shown = Claim::new(&self.runtime, name).send_once(|| show(&notice))?;
        if let (Some(shown), Some(on_click)) = (shown, on_click) {
            match shown.await_button().as_deref() {
                Some("default") => on_click(Click::ShowList),
                Some("terminal") => on_click(Click::GoToTerminal),
                _ => {}
            }
        }
        Ok(())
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
