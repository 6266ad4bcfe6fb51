//! What the desktop offers. On macOS and Windows the tray and notifications are part of the system.

pub use os::{has_tray_host, notification_daemon};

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

    /// Its name and version.
    pub fn notification_daemon() -> Option<String> {
        notify_rust::get_server_information().ok().map(|daemon| format!("{} {}", daemon.name, daemon.version))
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
}
