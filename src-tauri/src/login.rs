//! Start at login.

pub use os::Login;

/// Tells the tray that the panel may not be up yet.
pub const FLAG: &str = "--at-login";

/// Tauri's plugin ignores `XDG_CONFIG_HOME`, and does not quote the program's path.
#[cfg(target_os = "linux")]
mod os {
    use std::path::PathBuf;

    use anyhow::Context;
    use tauri::AppHandle;
    use trueidle_engine::Places;
    use trueidle_system::files::write_atomically;

    #[derive(Clone)]
    pub struct Login {
        path: PathBuf,
    }

    impl Login {
        pub fn new(_app: &AppHandle, places: &Places) -> Self {
            Self { path: places.config.with_file_name("autostart").join("trueidle.desktop") }
        }

        /// A desktop's own settings switch an entry off with one of these lines.
        pub fn is_on(&self) -> bool {
            let is_off =
                |line: &str| matches!(line.trim(), "Hidden=true" | "X-GNOME-Autostart-enabled=false");
            std::fs::read_to_string(&self.path).is_ok_and(|entry| !entry.lines().any(is_off))
        }

        pub fn switch(&self, on: bool) -> anyhow::Result<()> {
            let path = &self.path;
            // The kernel marks the name of a program that an upgrade has replaced.
            let entry = entry(std::env::current_exe()?.to_string_lossy().trim_end_matches(" (deleted)"));
            let changed =
                if on { write_atomically(path, entry.as_bytes()) } else { std::fs::remove_file(path) };
            changed.with_context(|| format!("cannot change {}", path.display()))
        }
    }

    /// With `TryExec`, the entry does nothing once TrueIdle is gone.
    fn entry(program: &str) -> String {
        let escape = |c: char| match c {
            '"' | '`' | '$' | '\\' => format!("\\{c}"),
            '%' => "%%".into(),
            _ => c.into(),
        };
        let value = |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n");
        let (quoted, plain) = (value(&program.chars().map(escape).collect::<String>()), value(program));
        format!(
            "[Desktop Entry]\nType=Application\nName=TrueIdle\nIcon=trueidle\nTryExec={plain}\nExec=\"{quoted}\" {}\n",
            super::FLAG
        )
    }

    #[test]
    fn a_path_with_spaces_and_shell_syntax_stays_one_word() {
        assert!(entry("/my apps/$5 100%/tray").contains("Exec=\"/my apps/\\\\$5 100%%/tray\" --at-login\n"));
    }
}

#[cfg(not(target_os = "linux"))]
pub fn plugin() -> tauri::plugin::TauriPlugin<tauri::Wry> {
    tauri_plugin_autostart::Builder::new().arg(FLAG).build()
}

#[cfg(not(target_os = "linux"))]
mod os {
    use tauri::AppHandle;
    use tauri_plugin_autostart::ManagerExt;
    use trueidle_engine::Places;

    #[derive(Clone)]
    pub struct Login {
        app: AppHandle,
    }

    impl Login {
        pub fn new(app: &AppHandle, _places: &Places) -> Self {
            Self { app: app.clone() }
        }

        /// It is asked at every redraw, so a failure reads as off. Switching it on then shows the cause.
        pub fn is_on(&self) -> bool {
            self.app.autolaunch().is_enabled().unwrap_or(false)
        }

        pub fn switch(&self, on: bool) -> anyhow::Result<()> {
            Ok(if on { self.app.autolaunch().enable() } else { self.app.autolaunch().disable() }?)
        }
    }
}
