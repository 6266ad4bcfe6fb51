//! Starts the engine, and carries its updates to the tray, the window and the notification daemon.

use std::sync::Mutex;

use tauri::async_runtime::spawn;
use tauri::{AppHandle, Manager, RunEvent};
use tokio::sync::{Notify, watch};
use trueidle_engine::{Click, Engine, Notifier, Places, Update, now};
use trueidle_lifecycle::{Alert, Snapshot};

use crate::menu::Action;
use crate::window::{self, Window};
use crate::{commands, desktop, login, report, tray};

/// What the tray and the window's commands share.
pub struct App {
    pub engine: Engine,
    pub places: Places,
    pub snapshots: watch::Receiver<Snapshot>,
    pub window: Window,
    pub redraw_menu: Notify,
    pub is_demo: bool,
}

/// Starts the demo's agents, which end when the value that it returns is dropped.
pub type DemoStart = Box<dyn FnOnce() -> anyhow::Result<Box<dyn Send>>>;

pub struct Launch {
    pub open_window: bool,
    pub at_login: bool,
    pub demo: Option<DemoStart>,
}

pub fn run(places: Places, Launch { open_window, at_login, demo }: Launch) -> anyhow::Result<()> {
    let mut single_instance = tauri_plugin_single_instance::Builder::new().callback(|app, arguments, _| {
        if arguments.iter().all(|argument| argument != login::FLAG) {
            window::show(app);
        }
    });
    if demo.is_some() {
        single_instance = single_instance.dbus_id("app.trueidle.demo");
    }
    let builder =
        tauri::Builder::default().plugin(single_instance.build()).invoke_handler(commands::handler());
    #[cfg(not(target_os = "linux"))]
    let builder = builder.plugin(login::plugin());
    let tauri = builder.build(tauri::generate_context!())?;
    let handle = tauri.handle();
    #[cfg(target_os = "macos")]
    handle.set_activation_policy(tauri::ActivationPolicy::Accessory)?;
    start_engine(handle, places, demo.is_some());
    let demo = Mutex::new(demo.map(|start| start()).transpose()?);
    let (has_icon, app) = (tray::start(handle).inspect_err(report).is_ok(), handle.clone());
    spawn(async move {
        if open_window || !has_icon || !desktop::shows_the_icon(at_login).await {
            window::show(&app);
        }
    });
    let app = handle.clone();
    trueidle_system::child::on_request_to_end(move |_| app.exit(0))?;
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
    app.manage(App {
        engine,
        window: Window::new(&places),
        places,
        snapshots,
        redraw_menu: Notify::new(),
        is_demo,
    });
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
