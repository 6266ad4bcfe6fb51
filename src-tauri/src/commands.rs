//! All that the page may ask for. It is granted none of Tauri's own capabilities.

use tauri::ipc::{Channel, Invoke};
use tauri::{AppHandle, State, WebviewWindow};

use crate::app::App;
use crate::window::{self, Page};

type Reply<T = ()> = Result<T, String>;

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![subscribe, stop, reset, pin, drag, close, quit]
}

fn text(error: impl ToString) -> String {
    error.to_string()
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
