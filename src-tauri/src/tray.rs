//! Keeps the tray icon, its tooltip and its menu in step with the snapshots.

use std::time::Duration;

use anyhow::Context;
use tauri::async_runtime::spawn;
use tauri::image::Image;
use tauri::menu::{CheckMenuItem, IsMenuItem, Menu, MenuItem, MenuItemKind, PredefinedMenuItem, Submenu};
use tauri::tray::{MouseButton, MouseButtonState, TrayIcon, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, Manager, Wry};
use trueidle_engine::{SettingsFile, now};
use trueidle_lifecycle::Snapshot;

use crate::app::App;
use crate::icon::Icon;
use crate::menu::{self, Action, Item};
use crate::window::{self, Prompt};
use crate::{login, report};

pub const ID: &str = "trueidle";
pub const IS_MENU_BAR: bool = cfg!(target_os = "macos");
/// A tray host can be brought down by a flood of changes.
const PAUSE_BETWEEN_CHANGES: Duration = Duration::from_millis(100);
/// The tooltip names this many sessions.
const TOOLTIP_SESSIONS: usize = 8;

pub fn start(app: &AppHandle) -> anyhow::Result<()> {
    let is_demo = app.state::<App>().is_demo;
    let handle = TrayIconBuilder::with_id(ID)
        // It heads the tooltip, but macOS would write it in the menu bar.
        .title(if IS_MENU_BAR {
            ""
        } else if is_demo {
            "TrueIdle demo"
        } else {
            "TrueIdle"
        })
        .icon_templated(picture(Icon::Idle))
        .show_menu_on_left_click(false)
        .on_menu_event(|app, event| {
            serde_json::from_str(event.id().as_ref()).into_iter().for_each(|action| perform(app, action))
        })
        .on_tray_icon_event(|tray, event| {
            if matches!(
                event,
                TrayIconEvent::Click { button: MouseButton::Left, button_state: MouseButtonState::Up, .. }
            ) {
                window::show(tray.app_handle());
            }
        })
        .build(app)
        .context("cannot make a tray icon")?;
    let mut tray =
        Tray { handle, icon: Icon::Idle, tooltip: String::new(), items: Vec::new(), rows: Vec::new() };
    let (mut snapshots, app) = (app.state::<App>().snapshots.clone(), app.clone());
    spawn(async move {
        loop {
            let snapshot = snapshots.borrow_and_update().clone();
            // Each change waits for the main thread.
            _ = tokio::task::block_in_place(|| tray.show(&snapshot)).map_err(|error| report(&error.into()));
            tokio::time::sleep(PAUSE_BETWEEN_CHANGES).await;
            let tick =
                menu::next_tick(&snapshot, now()).map_or(Duration::MAX, |tick| tick - PAUSE_BETWEEN_CHANGES);
            let redraw = &app.state::<App>().inner().redraw_menu;
            tokio::select! {
                changed = tokio::time::timeout(tick, snapshots.changed()) => if let Ok(Err(_engine_gone)) = changed {
                    return;
                },
                // A switch ticks itself when it is clicked, whether or not that worked.
                () = redraw.notified() => tray.items.clear(),
            }
        }
    });
    Ok(())
}

/// A failure, or anything to be asked or offered, opens the window.
pub fn perform(app: &AppHandle, action: Action) {
    let app = app.clone();
    spawn(async move {
        if let Err(error) = try_to_perform(&app, action).await {
            window::tell(&app, format!("That did not work: {error:#}"));
            window::show(&app);
        }
    });
}

async fn try_to_perform(app: &AppHandle, action: Action) -> anyhow::Result<()> {
    let App { engine, places, .. } = &*app.state::<App>();
    match action {
        Action::ShowList => window::show(app),
        Action::ShowSettings => window::prompt(app, Prompt::Settings),
        Action::AskToReset(session) => window::prompt(app, Prompt::Reset { session }),
        Action::ToggleStartAtLogin => {
            let switched = login::switch(app, !login::is_on(app));
            app.state::<App>().redraw_menu.notify_one();
            switched?
        }
        Action::Quit => app.exit(0),
        Action::Stop(task) => engine.stop(task.to_string()).await?,
        Action::StopAll(session) => _ = engine.stop_all(session.to_string()).await?,
        Action::Ignore(task, how) => {
            _ = engine.ask(move |observer| observer.ignore(task.as_str(), how)).await?
        }
        Action::Pause(paused) => SettingsFile::of(places).set("notifications.paused", &paused.into())?,
        Action::GoToTerminal(session) => {
            if let Some(resume) = engine.go_to_terminal(session.to_string()).await? {
                window::prompt(app, Prompt::NoTerminal { resume });
            }
        }
    }
    Ok(())
}

struct Tray {
    handle: TrayIcon,
    icon: Icon,
    tooltip: String,
    items: Vec<Item>,
    rows: Vec<MenuItemKind<Wry>>,
}

impl Tray {
    fn show(&mut self, snapshot: &Snapshot) -> tauri::Result<()> {
        let (icon, tooltip, items) = (
            Icon::of(snapshot),
            tooltip(snapshot),
            menu::describe(snapshot, login::is_on(self.handle.app_handle()), now()),
        );
        if icon != self.icon {
            self.handle.set_icon_templated(Some(picture(icon)))?;
        }
        if tooltip != self.tooltip {
            self.handle.set_tooltip(Some(&tooltip))?;
        }
        if Item::has_same_targets(&items, &self.items) {
            reword(&self.rows, &self.items, &items)?;
        } else {
            let app = self.handle.app_handle();
            self.rows = build(app, &items)?;
            // A menu of the same shape would keep its D-Bus ids, and a click meant for a row that has
            // gone would land on the row now in its place. Passing through no menu retires the ids.
            self.handle.set_menu(None::<Menu<Wry>>)?;
            self.handle.set_menu(Some(Menu::with_items(app, &as_items(&self.rows))?))?;
        }
        (self.icon, self.tooltip, self.items) = (icon, tooltip, items);
        Ok(())
    }
}

fn picture(icon: Icon) -> Image<'static> {
    if IS_MENU_BAR { icon.template() } else { icon.image() }
}

/// Tray hosts read a tooltip as markup.
fn tooltip(snapshot: &Snapshot) -> String {
    let busy = snapshot.sessions.iter().filter(|session| session.busy).take(TOOLTIP_SESSIONS);
    let lines = busy.map(|session| format!("{}: {}", session.project(), session.state_label()));
    let text = [snapshot.summary()].into_iter().chain(lines).collect::<Vec<_>>().join("\n");
    text.replace('<', "‹").replace('>', "›").replace('&', "＆")
}

/// A single `&` would mark a mnemonic.
fn literal(label: &str) -> String {
    label.replace('&', "&&")
}

fn as_items(rows: &[MenuItemKind<Wry>]) -> Vec<&dyn IsMenuItem<Wry>> {
    rows.iter().map(|row| row as &dyn IsMenuItem<Wry>).collect()
}

fn build(app: &AppHandle, items: &[Item]) -> tauri::Result<Vec<MenuItemKind<Wry>>> {
    let build_one = |item: &Item| match item {
        Item::Row { label, action } => Ok(MenuItem::with_id(
            app,
            serde_json::to_string(action)?,
            literal(label),
            action.is_some(),
            None::<&str>,
        )?
        .kind()),
        Item::Submenu { label, items } => {
            Ok(Submenu::with_items(app, literal(label), true, &as_items(&build(app, items)?))?.kind())
        }
        Item::Switch { label, action, is_on } => Ok(CheckMenuItem::with_id(
            app,
            serde_json::to_string(action)?,
            label,
            true,
            *is_on,
            None::<&str>,
        )?
        .kind()),
        Item::Separator => Ok(PredefinedMenuItem::separator(app)?.kind()),
    };
    items.iter().map(build_one).collect()
}

fn reword(rows: &[MenuItemKind<Wry>], old: &[Item], new: &[Item]) -> tauri::Result<()> {
    for ((row, old), new) in rows.iter().zip(old).zip(new).filter(|((_, old), new)| old != new) {
        match (row, old, new) {
            (MenuItemKind::MenuItem(row), _, Item::Row { label, .. }) => row.set_text(literal(label))?,
            (
                MenuItemKind::Submenu(row),
                Item::Submenu { items: old, .. },
                Item::Submenu { label, items: new },
            ) => {
                row.set_text(literal(label))?;
                if old != new {
                    reword(&row.items()?, old, new)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
