//! What this desktop has to offer.

use std::env;

use anyhow::bail;

/// Without a display Tauri's start-up panics, so GTK is tried here first.
pub fn require_display() -> anyhow::Result<()> {
    if gtk::init().is_err() {
        bail!("there is no display to show a tray on. In a terminal, use `trueidle watch`.");
    }
    Ok(())
}

/// A list needs no GPU, and WebKit without one takes a fifth less memory and half the CPU.
pub fn spare_the_gpu() {
    const SWITCH: &str = "WEBKIT_DISABLE_COMPOSITING_MODE";
    if env::var_os(SWITCH).is_none() {
        // SAFETY: called first thing in `main`, when this is the only thread.
        #[allow(unsafe_code)]
        unsafe {
            env::set_var(SWITCH, "1");
        }
    }
}

/// A tray icon is accepted even when nothing is there to show it.
pub fn has_tray_host() -> bool {
    let ask = || -> zbus::Result<bool> {
        let bus = zbus::blocking::Connection::session()?;
        Ok(zbus::blocking::fdo::DBusProxy::new(&bus)?
            .name_has_owner("org.kde.StatusNotifierWatcher".try_into()?)?)
    };
    ask().unwrap_or(false)
}
