//! What to send to each kind of notification daemon.

use std::collections::HashMap;

use zbus::zvariant::Value;

use super::notice::Sound;
use super::{APP_NAME, Notice};

/// The name of `packaging/trueidle.desktop`.
const LAUNCHER: &str = "trueidle";
const NEVER_EXPIRES: i32 = 0;
const USUAL_TIMEOUT: i32 = -1;

#[derive(Default)]
pub(super) struct Daemon {
    pub vendor: Option<String>,
    /// `None` if it would not say.
    pub capabilities: Option<Vec<String>>,
}

/// The arguments of `Notify`.
type Request<'a> = (
    &'a str,
    u32,
    &'a str,
    &'a str,
    String,
    Vec<&'a str>,
    HashMap<&'a str, Value<'a>>,
    i32,
);

impl Daemon {
    pub fn request<'a>(&self, notice: &'a Notice) -> Request<'a> {
        let body = if self.offers("body-markup") == Some(true) {
            notice
                .body
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
        } else {
            notice.body.clone()
        };
        let timeout = if notice.waits {
            NEVER_EXPIRES
        } else {
            USUAL_TIMEOUT
        };
        // A newer one closes the older, since to replace it in place would show no new banner on
        // some desktops.
        (
            APP_NAME,
            0,
            &notice.icon,
            &notice.summary,
            body,
            self.actions(notice),
            self.hints(notice),
            timeout,
        )
    }

    fn actions(&self, notice: &Notice) -> Vec<&'static str> {
        if self.offers("actions") == Some(false) {
            return Vec::new();
        }
        let mut actions = notice.buttons.concat();
        // With no default action, a click on one would remove all of its sender's.
        if self.is_made_by("GNOME") && !actions.contains(&"default") {
            actions.splice(..0, ["default", "Dismiss"]);
        }
        actions
    }

    fn hints(&self, notice: &Notice) -> HashMap<&'static str, Value<'static>> {
        let mut hints = HashMap::from([match notice.sound {
            Some(Sound::Done) => ("sound-name", Value::from("complete")),
            Some(Sound::Warning) => ("sound-name", Value::from("dialog-warning")),
            None => ("suppress-sound", Value::from(true)),
        }]);
        // Plasma keeps a history only of a launcher's notifications, and GNOME gives only those a
        // token for a click. But GNOME also removes them when their sender exits, so there only the
        // tray may say it.
        if notice.buttons.iter().any(|[id, _]| *id == "default") || self.is_made_by("KDE") {
            hints.insert("desktop-entry", LAUNCHER.into());
        }
        hints
    }

    fn offers(&self, capability: &str) -> Option<bool> {
        self.capabilities
            .as_ref()
            .map(|all| all.iter().any(|offered| offered == capability))
    }

    fn is_made_by(&self, vendor: &str) -> bool {
        self.vendor.as_deref() == Some(vendor)
    }
}
