//! Start at login.

pub use os::Login;

/// Tells the tray that the panel may not be up yet.
pub const FLAG: &str = "--at-login";

/// Tauri's plugin ignores `XDG_CONFIG_HOME`, and does not quote the program's path.
#[cfg(target_os = "linux")]
mod os {
    use std::env;
    use std::path::PathBuf;

    use anyhow::{Context, ensure};
    use tauri::AppHandle;
    use trueidle_engine::Places;
    use trueidle_system::files::{is_executable, write_atomically};

    #[derive(Clone)]
    pub struct Login {
        path: PathBuf,
    }

    impl Login {
        pub fn new(_app: &AppHandle, places: &Places) -> Self {
            Self {
                path: places
                    .config
                    .with_file_name("autostart")
                    .join("trueidle.desktop"),
            }
        }

        /// A desktop's own settings switch an entry off with a line, and it is dead once its
        /// program has moved.
        pub fn is_on(&self) -> bool {
            let is_off = |line: &str| match line
                .split_once('=')
                .map(|(key, value)| (key.trim(), value.trim()))
            {
                Some(("Hidden", "true") | ("X-GNOME-Autostart-enabled", "false")) => true,
                Some(("TryExec", program)) => !can_be_run(&unescape(program)),
                _ => false,
            };
            std::fs::read_to_string(&self.path).is_ok_and(|entry| !entry.lines().any(is_off))
        }

        pub fn switch(&self, on: bool) -> anyhow::Result<()> {
            let path = &self.path;
            let changed = if on {
                write_atomically(path, entry(&this_program()?).as_bytes())
            } else {
                std::fs::remove_file(path)
            };
            changed.with_context(|| format!("cannot change {}", path.display()))
        }
    }

    fn this_program() -> anyhow::Result<String> {
        // The kernel marks the name of a program that an upgrade has replaced.
        let program = env::current_exe()?
            .to_string_lossy()
            .trim_end_matches(" (deleted)")
            .to_owned();
        ensure!(
            can_be_run(&program),
            "{program} has gone; start TrueIdle from where it is now"
        );
        Ok(program)
    }

    fn can_be_run(program: &str) -> bool {
        // To join an absolute path gives that path.
        env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .any(|folder| is_executable(&folder.join(program)))
    }

    fn unescape(value: &str) -> String {
        let part = |part: &str| {
            part.replace("\\n", "\n")
                .replace("\\s", " ")
                .replace("\\t", "\t")
        };
        value.split("\\\\").map(part).collect::<Vec<_>>().join("\\")
    }

    /// With `TryExec`, the entry does nothing once TrueIdle is gone.
    fn entry(program: &str) -> String {
        let escape = |c: char| match c {
            '"' | '`' | '$' | '\\' => format!("\\{c}"),
            '%' => "%%".into(),
            _ => c.into(),
        };
        let value = |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n");
        let quoted = value(&program.chars().map(escape).collect::<String>());
        let plain = value(program);
        format!(
            "[Desktop Entry]\nType=Application\nName=TrueIdle\nIcon=trueidle\nTryExec={plain}\nExec=\"{quoted}\" {}\n",
            super::FLAG
        )
    }

    #[test]
    fn a_path_with_spaces_and_shell_syntax_stays_one_word() {
        assert!(
            entry("/my apps/$5 100%/tray")
                .contains("Exec=\"/my apps/\\\\$5 100%%/tray\" --at-login\n")
        );
    }

    #[test]
    fn a_path_with_escapes_is_read_back_as_it_was() {
        let program = "/a\\name/two\nlines/tray";
        let entry = entry(program);
        assert_eq!(
            entry
                .lines()
                .find_map(|line| line.strip_prefix("TryExec="))
                .map(unescape)
                .unwrap(),
            program
        );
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

        /// This is asked at every redraw, so a failure reads as off. Switching it on then shows the
        /// cause.
        pub fn is_on(&self) -> bool {
            self.app.autolaunch().is_enabled().unwrap_or(false)
        }

        pub fn switch(&self, on: bool) -> anyhow::Result<()> {
            Ok(if on {
                self.app.autolaunch().enable()
            } else {
                self.app.autolaunch().disable()
            }?)
        }
    }
}
