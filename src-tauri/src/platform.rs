//! What this desktop has to offer.

use std::time::Duration;

pub use os::{allows_placement, prepare, release_page, report_the_pointer_leaving};
use trueidle_engine::desktop::has_tray_host;

/// A tray icon is accepted even when nothing is there to show it. At login, the panel may come
/// after us.
pub async fn shows_the_icon(at_login: bool) -> bool {
    for _ in 0..if at_login { 30 } else { 0 } {
        if has_tray_host() {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    has_tray_host()
}

fn is_desktop(name: &str) -> bool {
    std::env::var("XDG_CURRENT_DESKTOP")
        .is_ok_and(|desktops| desktops.split(':').any(|desktop| desktop == name))
}

/// Budgie and Flashback name GNOME too, and have panels of their own.
pub fn is_gnome_shell() -> bool {
    is_desktop("GNOME") && !is_desktop("Budgie") && !is_desktop("GNOME-Flashback")
}

#[cfg(target_os = "linux")]
mod os {
    use std::env;
    use std::sync::OnceLock;

    use anyhow::bail;
    use gtk::gdk;
    use gtk::glib::Propagation;
    use gtk::prelude::{ObjectExt, WidgetExt};
    use webkit2gtk::WebViewExt;

    static IS_WAYLAND: OnceLock<bool> = OnceLock::new();

    /// Must be called before any thread is started.
    pub fn prepare() -> anyhow::Result<()> {
        // A list needs no GPU, and WebKit without one takes a fifth less memory and half the CPU.
        const SWITCH: &str = "WEBKIT_DISABLE_COMPOSITING_MODE";
        if env::var_os(SWITCH).is_none() {
            // SAFETY: this is the only thread.
            #[allow(unsafe_code)]
            unsafe {
                env::set_var(SWITCH, "1");
            }
        }
        // Only through XWayland do these two let a window stay on top and keep its place.
        // `GDK_BACKEND` overrules this.
        if super::is_gnome_shell() || super::is_desktop("KDE") {
            gdk::set_allowed_backends("x11,wayland");
        }
        // Without a display Tauri's start-up panics, so GTK is tried here first.
        if gtk::init().is_err() {
            bail!("there is no display to show a tray on. In a terminal, use `trueidle watch`.");
        }
        // Without its launcher, this is what GNOME calls the app.
        gdk::set_program_class("TrueIdle");
        IS_WAYLAND.get_or_init(|| {
            gdk::Display::default()
                .is_some_and(|display| display.type_().name() == "GdkWaylandDisplay")
        });
        Ok(())
    }

    /// Left to end the page's process by itself, WebKit now and then keeps that connection's thread
    /// for good.
    pub fn release_page(window: &tauri::WebviewWindow) {
        let released = window.with_webview(|page| page.inner().terminate_web_process());
        crate::log::if_failed(released, "cannot end the page's process");
    }

    /// When the pointer goes to a Wayland window, it is said to leave at the last place that we
    /// knew of. WebKit takes that for a move within the page, which would then hold its rows still
    /// for good.
    pub fn report_the_pointer_leaving(window: &tauri::WebviewWindow) {
        let leave_by_the_corner = |page: &webkit2gtk::WebView, event: &gdk::EventCrossing| {
            if event.mode() != gdk::CrossingMode::Normal || event.position().0 < 0. {
                return Propagation::Proceed;
            }
            let mut outside = event.clone();
            outside.as_mut().x = -1.;
            outside.as_mut().y = -1.;
            page.event(&outside);
            Propagation::Stop
        };
        let connected = window.with_webview(move |page| {
            _ = page.inner().connect_leave_notify_event(leave_by_the_corner)
        });
        crate::log::if_failed(connected, "cannot follow the pointer");
    }

    /// On Wayland a window can neither choose its place nor stay on top.
    pub fn allows_placement() -> bool {
        IS_WAYLAND.get() != Some(&true)
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn prepare() -> anyhow::Result<()> {
        Ok(())
    }

    pub fn release_page(_window: &tauri::WebviewWindow) {}

    pub fn report_the_pointer_leaving(_window: &tauri::WebviewWindow) {}

    pub fn allows_placement() -> bool {
        true
    }
}
