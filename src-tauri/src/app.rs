//! Starts the engine, and carries its updates to the tray, the window and the notification daemon.

use std::sync::Mutex;

use tauri::async_runtime::spawn;
use tauri::{AppHandle, Manager, RunEvent};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use trueidle_engine::{Click, Engine, Notifier, Places, Update, now};
use trueidle_lifecycle::{Alert, Snapshot};

use crate::demo::Demo;
use crate::menu::Action;
use crate::window::{self, Window};
use crate::{commands, desktop, report, tray};

/// What the tray and the window's commands share.
pub struct App {
    pub engine: Engine,
    pub places: Places,
    pub snapshots: watch::Receiver<Snapshot>,
    pub window: Window,
    pub is_demo: bool,
}

pub fn run(places: Places, open_window: bool, demo: Option<Demo>) -> anyhow::Result<()> {
    let mut single_instance =
        tauri_plugin_single_instance::Builder::new().callback(|app, _, _| window::show(app));
    if demo.is_some() {
        single_instance = single_instance.dbus_id("app.trueidle.demo");
    }
    let tauri = tauri::Builder::default()
        .plugin(single_instance.build())
        .invoke_handler(commands::handler())
        .build(tauri::generate_context!())?;
    let handle = tauri.handle();
    start_engine(handle, places, demo.is_some());
    let demo = Mutex::new(demo.map(Demo::start).transpose()?);
    let has_icon = tray::start(handle).inspect_err(report).is_ok();
    if open_window || !has_icon || !desktop::has_tray_host() {
        window::show(handle);
    }
    quit_on_signals(handle);
    tauri.run(move |app, event| match event {
        // Closing the window leaves the tray running.
        RunEvent::ExitRequested { code: None, api, .. } => api.prevent_exit(),
        RunEvent::Exit => {
            window::remember_place(app);
            drop(demo.lock().map(|mut demo| demo.take()));
        }
        _ => {}
    });
    Ok(())
}

fn start_engine(app: &AppHandle, places: Places, is_demo: bool) {
    let (publish, snapshots) = watch::channel(Snapshot::new(now(), Vec::new(), Vec::new()));
    let (notifier, handle) = (Notifier::new(&places), app.clone());
    let (engine, task) = Engine::new(places.clone(), move |update| match update {
        Update::Snapshot(snapshot) => _ = publish.send(snapshot),
        Update::Alert(alert) => notify(&handle, &notifier, alert),
    });
    app.manage(App { engine, window: Window::new(&places), places, snapshots, is_demo });
    spawn(task);
}

/// Each notification has a thread, which waits for a click until it closes.
fn notify(app: &AppHandle, notifier: &Notifier, alert: Alert) {
    let (app, notifier) = (app.clone(), notifier.clone());
    std::thread::spawn(move || {
        let on_click = |click| match click {
            Click::ShowList => window::show(&app),
            Click::GoToTerminal => tray::perform(&app, Action::GoToTerminal(alert.key.clone())),
        };
        let sent = notifier.notify(&alert, Some(&on_click));
        if let Err(error) = &sent {
            report(error);
            window::tell(&app, format!("{}. TrueIdle {error:#}", alert.headline()));
        }
    });
}

fn quit_on_signals(app: &AppHandle) {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let app = app.clone();
        spawn(async move {
            if let Ok(mut signals) = signal(kind) {
                signals.recv().await;
                app.exit(0);
            }
        });
    }
}
