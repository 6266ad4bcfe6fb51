//! The terminal programs that let another select one of their tabs.

use std::time::Duration;

use serde_json::Value;
use trueidle_system::Entry;

use super::location::TerminalLocation;
use super::tool::Tool;

/// At the first time, macOS asks the person whether we may.
const ASKING_TAKES: Duration = Duration::from_secs(60);

/// Each takes the terminal's device as its argument, and says whether it has found it.
const TERMINAL_SCRIPT: &str = r#"on run {device}
  tell application id "com.apple.Terminal"
    repeat with aWindow in windows
      repeat with aTab in tabs of aWindow
        if tty of aTab is device then
          set selected of aTab to true
          set miniaturized of aWindow to false
          set index of aWindow to 1
          activate
          return true
        end if
      end repeat
    end repeat
  end tell
  return false
end run"#;
const ITERM_SCRIPT: &str = r#"on run {device}
  tell application id "com.googlecode.iterm2"
    repeat with aWindow in windows
      repeat with aTab in tabs of aWindow
        repeat with aSession in sessions of aTab
          if tty of aSession is device then
            select aWindow
            select aTab
            select aSession
            activate
            return true
          end if
        end repeat
      end repeat
    end repeat
  end tell
  return false
end run"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Program {
    Kitty,
    WezTerm,
    AppleTerminal,
    ITerm,
}

/// A terminal's tab that has been found, and can be selected.
pub(super) struct Tab {
    program: Program,
    tool: Tool,
    /// The program's own name for it.
    id: String,
    /// The X11 window that it is in, if the program says.
    pub window: Option<u32>,
}

impl Program {
    pub fn of(process: &Entry) -> Option<Self> {
        match process.name.as_str() {
            "kitty" => Some(Self::Kitty),
            "wezterm-gui" => Some(Self::WezTerm),
            "Terminal" => Some(Self::AppleTerminal),
            name => (name == "iTerm2" || name.starts_with("iTermServer")).then_some(Self::ITerm),
        }
    }

    /// `None` if the program does not answer, as kitty does not until its remote control is
    /// switched on.
    pub fn find_tab(self, host: &Entry, inside: &TerminalLocation) -> Option<Tab> {
        let tab = |tool, id, window| {
            Some(Tab {
                program: self,
                tool,
                id,
                window,
            })
        };
        match self {
            Self::Kitty => {
                let tool = Tool::new(
                    "kitty",
                    &["@", "--to", &inside.variable("KITTY_LISTEN_ON")?],
                )
                .beside(host.id.pid);
                let windows = tool.ask(&["ls"])?;
                let pids = inside.pids();
                let (window, pane) = kitty_panes(&windows)
                    .find(|(_, pane)| pids.iter().any(|pid| pane["pid"] == *pid))?;
                tab(
                    tool,
                    pane["id"].to_string(),
                    window["platform_window_id"]
                        .as_u64()
                        .and_then(|id| id.try_into().ok()),
                )
            }
            Self::WezTerm => {
                let tool = Tool::new("wezterm", &["cli", "--no-auto-start"]).beside(host.id.pid);
                let tool = tool.with_variable(
                    "WEZTERM_UNIX_SOCKET",
                    inside.variable("WEZTERM_UNIX_SOCKET")?,
                );
                let id: u64 = inside.variable("WEZTERM_PANE")?.parse().ok()?;
                items(&tool.ask(&["list", "--format", "json"])?)
                    .find(|pane| pane["pane_id"] == id)?;
                tab(tool, id.to_string(), None)
            }
            Self::AppleTerminal | Self::ITerm => {
                let device = Tool::new("ps", &[]).run(&[
                    "-o",
                    "tty=",
                    "-p",
                    &inside.terminal()?.0.to_string(),
                ])?;
                let script = if self == Self::ITerm {
                    ITERM_SCRIPT
                } else {
                    TERMINAL_SCRIPT
                };
                tab(
                    Tool::new("osascript", &["-e", script]).with_patience(ASKING_TAKES),
                    format!("/dev/{}", device.trim()),
                    None,
                )
            }
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each with the desktop's window that it is in. Kitty calls both windows.
fn kitty_panes(windows: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    items(windows).flat_map(|window| {
        items(&window["tabs"])
            .flat_map(|tab| items(&tab["windows"]))
            .map(move |pane| (window, pane))
    })
}

impl Tab {
    /// Whether selecting it raises its window too. Elsewhere the desktop must be asked for that.
    pub fn raises_its_window(&self) -> bool {
        match self.program {
            Program::Kitty => cfg!(target_os = "macos"),
            Program::WezTerm => false,
            Program::AppleTerminal | Program::ITerm => true,
        }
    }

    pub fn select(&self) -> bool {
        match self.program {
            Program::Kitty => self
                .tool
                .run(&["focus-window", "--match", &format!("id:{}", self.id)])
                .is_some(),
            Program::WezTerm => self
                .tool
                .run(&["activate-pane", "--pane-id", &self.id])
                .is_some(),
            Program::AppleTerminal | Program::ITerm => self
                .tool
                .run(&[&self.id])
                .is_some_and(|answer| answer.trim() == "true"),
        }
    }
}
