//! What the desktop offers. On macOS and Windows the tray and notifications are part of the system.

pub use os::{has_tray_host, notification_daemon};
pub(crate) use os::{reads_markup, set_sound};

#[cfg(target_os = "linux")]
mod os {
    use notify_rust::{Hint, Notification};

    pub fn has_tray_host() -> bool {
        let ask = || -> zbus::Result<bool> {
            let bus = zbus::blocking::Connection::session()?;
            Ok(zbus::blocking::fdo::DBusProxy::new(&bus)?
                .name_has_owner("org.kde.StatusNotifierWatcher".try_into()?)?)
        };
        ask().unwrap_or(false)
    }

    /// Its name and version.
    pub fn notification_daemon() -> Option<String> {
        notify_rust::get_server_information().ok().map(|daemon| format!("{} {}", daemon.name, daemon.version))
    }

    pub fn reads_markup() -> bool {
        notify_rust::get_capabilities().is_ok_and(|all| all.iter().any(|one| one == "body-markup"))
    }

    /// `None` is silence, and `Some` says whether the news is good.
    pub fn set_sound(notification: &mut Notification, sound: Option<bool>) {
        let named = |is_good| Hint::SoundName(if is_good { "complete" } else { "dialog-warning" }.into());
        notification.hint(sound.map_or(Hint::SuppressSound(true), named));
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use notify_rust::Notification;

    pub fn has_tray_host() -> bool {
        true
    }

    pub fn notification_daemon() -> Option<String> {
        Some("the system's own".into())
    }

    pub fn reads_markup() -> bool {
        false
    }

    pub fn set_sound(notification: &mut Notification, sound: Option<bool>) {
        match sound {
            Some(_) if cfg!(windows) => _ = notification.sound_name("Default"),
            Some(is_good) => _ = notification.sound_name(if is_good { "Glass" } else { "Basso" }),
            None => {}
        }
    }
}
