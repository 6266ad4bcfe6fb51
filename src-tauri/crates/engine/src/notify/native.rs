//! The notifications of macOS and Windows. Each keeps them in a list of its own once the banner has
//! gone.

use notify_rust::{Notification, NotificationHandle, NotificationResponse, Timeout};

use super::notice::{APP_NAME, Notice, Press, SHOW_LIST, Sound};

const APP_ID: &str = "app.trueidle.tray";

pub(super) struct Shown(NotificationHandle);

/// The library that sends them gives no way to take one back.
#[derive(Debug)]
pub(super) struct Withdrawal;

impl Withdrawal {
    pub fn carry_out(self) {}
}

impl Shown {
    pub fn withdrawal(&self) -> Withdrawal {
        Withdrawal
    }

    /// Blocks until a button is pressed, or the notification closes.
    pub fn await_press(self) -> Option<Press> {
        let mut pressed = None;
        _ = self.0.wait_for_response(|response: &NotificationResponse| {
            pressed = match response {
                NotificationResponse::Default => Press::of(SHOW_LIST[0], None),
                NotificationResponse::Action(button) => Press::of(button, None),
                _ => None,
            };
        });
        pressed
    }
}

pub(super) fn show(notice: &Notice) -> anyhow::Result<Shown> {
    // This fails if it has been done before, or if only the command is installed.
    #[cfg(target_os = "macos")]
    let _ = notify_rust::set_application(APP_ID);
    let mut notification = Notification::new();
    notification
        .appname(APP_NAME)
        .summary(&notice.summary)
        .body(&notice.body);
    notification.timeout(if notice.waits {
        Timeout::Never
    } else {
        Timeout::Default
    });
    #[cfg(windows)]
    {
        // Windows drops a toast whose id it does not know. The installer registers ours, and the
        // default is PowerShell's.
        if windows_registry::CURRENT_USER
            .open(format!(r"Software\Classes\AppUserModelId\{APP_ID}"))
            .is_ok()
        {
            notification.app_id(APP_ID);
        }
        // Then it stays on the screen. Once it has timed out, the library no longer hears its
        // buttons.
        if notice.waits && !notice.buttons.is_empty() {
            notification.urgency(notify_rust::Urgency::Critical);
        }
    }
    match notice.sound {
        Some(_) if cfg!(windows) => _ = notification.sound_name("Default"),
        Some(Sound::Done) => _ = notification.sound_name("Glass"),
        Some(Sound::Warning) => _ = notification.sound_name("Basso"),
        None => {}
    }
    for [id, label] in &notice.buttons {
        notification.action(id, label);
    }
    Ok(Shown(notification.show()?))
}
