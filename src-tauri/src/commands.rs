//! All that the page may ask for. It is granted none of Tauri's own capabilities.

use serde::Serialize;
use tauri::ipc::{Channel, Invoke};
use tauri::{AppHandle, State, WebviewWindow};
use trueidle_engine::{Ignore, Resume, Rule, Settings, SettingsFile, TaskDetails, plugin};

use crate::app::App;
use crate::window::{self, Page};

type Reply<T = ()> = Result<T, String>;

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![
        subscribe,
        stop,
        stop_all,
        ignore,
        details,
        go_to_terminal,
        preferences,
        set,
        remove_rule,
        set_plugin,
        reset,
        pin,
        drag,
        close,
        quit
    ]
}

fn text(error: impl std::fmt::Display) -> String {
    format!("{error:#}")
}

#[tauri::command]
async fn subscribe(app: State<'_, App>, page: Channel<Page>) -> Reply {
    window::feed(&app, page).await;
    Ok(())
}

#[tauri::command]
async fn stop(app: State<'_, App>, task: String) -> Reply {
    app.engine.stop(task).await.map_err(text)
}

#[tauri::command]
async fn stop_all(app: State<'_, App>, session: String) -> Reply<usize> {
    app.engine.stop_all(session).await.map_err(text)
}

#[tauri::command]
async fn ignore(app: State<'_, App>, task: String, how: Ignore) -> Reply<String> {
    app.engine.ask(move |observer| observer.ignore(&task, how)).await.map_err(text)
}

#[tauri::command]
async fn details(app: State<'_, App>, task: String) -> Reply<TaskDetails> {
    app.engine.ask(move |observer| observer.details(&task)).await.map_err(text)
}

#[tauri::command]
async fn go_to_terminal(app: State<'_, App>, session: String) -> Reply<Option<Resume>> {
    app.engine.go_to_terminal(session).await.map_err(text)
}

/// What the settings page shows.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Preferences {
    settings: Settings,
    file: String,
    problems: Vec<String>,
    plugin: bool,
}

#[tauri::command]
async fn preferences(app: State<'_, App>) -> Reply<Preferences> {
    let file = SettingsFile::of(&app.places);
    let (settings, problems) = file.load();
    let plugin = plugin::status(&app.places).iter().all(|(_, is_installed)| *is_installed);
    Ok(Preferences { settings, file: file.path.display().to_string(), problems, plugin })
}

#[tauri::command]
async fn set(app: State<'_, App>, key: String, value: serde_json::Value) -> Reply {
    SettingsFile::of(&app.places).set(&key, &value).map_err(text)
}

#[tauri::command]
async fn remove_rule(app: State<'_, App>, rule: Rule) -> Reply {
    SettingsFile::of(&app.places).remove_rules(|other| *other == rule).map_err(text)
}

#[tauri::command]
async fn set_plugin(app: State<'_, App>, installed: bool) -> Reply {
    if installed { plugin::install(&app.places) } else { plugin::uninstall(&app.places) }.map_err(text)
}

/// Returns the command that resumes the session.
#[tauri::command]
async fn reset(app: State<'_, App>, session: String) -> Reply<String> {
    app.engine.reset(session).await.map(|resume| resume.command).map_err(text)
}

#[tauri::command]
fn pin(window: WebviewWindow, pinned: bool) -> Reply {
    window::set_pinned(&window, pinned).map_err(text)
}

#[tauri::command]
fn drag(window: WebviewWindow) -> Reply {
    window.start_dragging().map_err(text)
}

#[tauri::command]
fn close(window: WebviewWindow) -> Reply {
    window.close().map_err(text)
}

#[tauri::command]
fn quit(app: AppHandle) {
    app.exit(0);
}
