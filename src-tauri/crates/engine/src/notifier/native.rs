//! The notifications of macOS and Windows. Each keeps them in a list of its own once the banner has gone.

use notify_rust::{Notification, NotificationHandle, Timeout};

use super::{APP_NAME, Notice, Press};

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
        self.0.wait_for_action(|button| pressed = Press::of(button, None));
        pressed
    }
}

pub(super) fn show(notice: &Notice) -> anyhow::Result<Shown> {
    // It fails if it has been done before, or if only the command is installed.
    #[cfg(target_os = "macos")]
    let _ = notify_rust::set_application("app.trueidle.tray");
    let mut notification = Notification::new();
    notification.appname(APP_NAME).summary(&notice.summary).body(&notice.body);
    notification.timeout(if notice.waits { Timeout::Never } else { Timeout::Default });
    match notice.sound {
        Some(_) if cfg!(windows) => _ = notification.sound_name("Default"),
        Some(is_good) => _ = notification.sound_name(if is_good { "Glass" } else { "Basso" }),
        None => {}
    }
    for [id, label] in notice.buttons {
        notification.action(id, label);
    }
    Ok(Shown(notification.show()?))
}
