//! What the desktop offers. On macOS and Windows the tray and notifications are part of the system.

pub use os::{has_tray_host, notification_abilities, notification_daemon};

/// Whether this process runs on one at all.
pub fn exists() -> bool {
    !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some())
}

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub plays_sound: bool,
    pub has_buttons: bool,
    /// Unless the person has bound it otherwise, which cannot be asked.
    pub left_click_dismisses: bool,
}

#[cfg(target_os = "linux")]
mod os {
    pub fn has_tray_host() -> bool {
        let ask = || -> zbus::Result<bool> {
            let bus = zbus::blocking::Connection::session()?;
            Ok(zbus::blocking::fdo::DBusProxy::new(&bus)?
                .name_has_owner("org.kde.StatusNotifierWatcher".try_into()?)?)
        };
        ask().unwrap_or(false)
    }

    /// The daemon's name and version.
    pub fn notification_daemon() -> Option<String> {
        notify_rust::get_server_information()
            .ok()
            .map(|daemon| format!("{} {}", daemon.name, daemon.version))
    }

    pub fn notification_abilities() -> Option<super::Abilities> {
        let capabilities = notify_rust::get_capabilities().ok()?;
        let offers = |name: &str| capabilities.iter().any(|capability| capability == name);
        Some(super::Abilities {
            plays_sound: offers("sound"),
            has_buttons: offers("actions"),
            left_click_dismisses: notify_rust::get_server_information().ok()?.name == "dunst",
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn has_tray_host() -> bool {
        true
    }

    pub fn notification_daemon() -> Option<String> {
        Some("the system's own".into())
    }

    pub fn notification_abilities() -> Option<super::Abilities> {
        Some(super::Abilities {
            plays_sound: true,
            has_buttons: true,
            left_click_dismisses: false,
        })
    }
}
