//! A desktop that puts the computer to sleep is asked first. GNOME pays no heed to logind's `idle`
//! lock, and Plasma keeps the screen on for it. Logind's `sleep` lock would stand in the person's way.

use std::time::Duration;

use anyhow::Context;
use zbus::blocking::Connection;
use zbus::blocking::connection::Builder;
use zbus::zvariant::OwnedFd;

const PATIENCE: Duration = Duration::from_secs(5);
const GNOME: &str = "org.gnome.SessionManager";
const GNOME_SUSPEND_FLAG: u32 = 4;
/// Plasma's and Xfce's.
const POWER_MANAGEMENT: &str = "org.freedesktop.PowerManagement";

/// The hold ends when this is dropped, or our process dies.
#[expect(dead_code, reason = "each is kept only to be closed")]
pub(super) enum Inhibitor {
    Desktop(Connection),
    Logind(OwnedFd),
}

pub(super) fn inhibit_sleep(app: &str, reason: &str) -> anyhow::Result<Inhibitor> {
    if let Ok(connection) = ask_the_desktop(app, reason) {
        return Ok(Inhibitor::Desktop(connection));
    }
    let lock =
        ask_logind(app, reason).context("neither the desktop nor logind took the request")?;
    Ok(Inhibitor::Logind(lock))
}

fn ask_the_desktop(app: &str, reason: &str) -> zbus::Result<Connection> {
    let connection = Builder::session()?.method_timeout(PATIENCE).build()?;
    let no_window = 0_u32;
    let of_gnome = connection.call_method(
        Some(GNOME),
        "/org/gnome/SessionManager",
        Some(GNOME),
        "Inhibit",
        &(app, no_window, reason, GNOME_SUSPEND_FLAG),
    );
    if of_gnome.is_err() {
        connection.call_method(
            Some(POWER_MANAGEMENT),
            "/org/freedesktop/PowerManagement/Inhibit",
            Some("org.freedesktop.PowerManagement.Inhibit"),
            "Inhibit",
            &(app, reason),
        )?;
    }
    Ok(connection)
}

fn ask_logind(app: &str, reason: &str) -> zbus::Result<OwnedFd> {
    let connection = Builder::system()?.method_timeout(PATIENCE).build()?;
    let reply = connection.call_method(
        Some("org.freedesktop.login1"),
        "/org/freedesktop/login1",
        Some("org.freedesktop.login1.Manager"),
        "Inhibit",
        &("idle", app, reason, "block"),
    )?;
    reply.body().deserialize()
}
