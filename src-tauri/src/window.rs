//! The "Running work" window. It is made when it is opened and destroyed when it is closed, since a
//! webview costs several times what the rest of the app does.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use tauri::async_runtime::spawn;
use tauri::ipc::Channel;
use tauri::{
    AppHandle, LogicalPosition, Manager, WebviewUrl, WebviewWindow, WebviewWindowBuilder, WindowEvent,
};
use tokio::sync::watch;
use trueidle_engine::{Places, Resume};
use trueidle_lifecycle::{SessionKey, Snapshot};

use crate::app::App;
use crate::placement::Placement;
use crate::{desktop, report, tray};

const LABEL: &str = "list";

pub struct Window {
    placement_file: PathBuf,
    state: watch::Sender<State>,
}

#[derive(Clone, Default)]
struct State {
    placement: Placement,
    message: Option<String>,
    prompt: Option<Prompt>,
    /// Counts the pages that have subscribed. Only the latest is fed.
    page: u64,
}

/// A dialog that was called for from outside the window.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "dialog", rename_all = "snake_case")]
pub enum Prompt {
    Reset { session: SessionKey },
    NoTerminal { resume: Resume },
    Settings,
}

/// Everything that the page draws.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Page {
    snapshot: Snapshot,
    summary: String,
    /// Each session's project name and state in words, by its key.
    headings: BTreeMap<SessionKey, (String, String)>,
    watching: Vec<String>,
    demo: bool,
    pinned: bool,
    /// The desktop lets the window choose its place and stay on top.
    placeable: bool,
    /// Sent once each: something to tell the person, and a dialog to open.
    message: Option<String>,
    prompt: Option<Prompt>,
}

impl Window {
    pub fn new(places: &Places) -> Self {
        let placement_file = places.config.join("window.json");
        let state =
            watch::Sender::new(State { placement: Placement::load(&placement_file), ..State::default() });
        Self { placement_file, state }
    }

    fn change_placement(&self, change: impl FnOnce(&mut Placement)) {
        let before = self.state.borrow().placement;
        self.state.send_modify(|state| change(&mut state.placement));
        let after = self.state.borrow().placement;
        if after != before {
            _ = after.save(&self.placement_file).inspect_err(report);
        }
    }
}

/// Opens the window, or raises it.
pub fn show(app: &AppHandle) {
    let handle = app.clone();
    // From another thread, so that the work is queued for the main one and never nested in its handlers.
    spawn(async move {
        let app = handle.clone();
        handle.run_on_main_thread(move || {
            let shown = match app.get_webview_window(LABEL) {
                Some(window) => window.unminimize().and_then(|()| window.set_focus()),
                None => open(&app),
            };
            _ = shown.map_err(|error| report(&anyhow::Error::new(error).context("cannot show the window")));
        })
    });
}

fn open(app: &AppHandle) -> tauri::Result<()> {
    let placement = app.state::<App>().window.state.borrow().placement;
    let builder = WebviewWindowBuilder::new(app, LABEL, WebviewUrl::default())
        .title("Running work")
        .decorations(false)
        .inner_size(placement.size.0, placement.size.1)
        .min_inner_size(340., 220.)
        .always_on_top(placement.pinned)
        .disable_drag_drop_handler();
    let monitors = app.available_monitors()?;
    let is_on_a_screen = |(x, y): &(f64, f64)| {
        monitors.iter().any(|monitor| {
            let corner = monitor.position().to_logical::<f64>(monitor.scale_factor());
            let size = monitor.size().to_logical::<f64>(monitor.scale_factor());
            // Enough of the header to drag it by.
            (corner.x..corner.x + size.width).contains(&(x + 100.))
                && (corner.y..corner.y + size.height).contains(&(y + 20.))
        })
    };
    let under_the_icon =
        (tray::IS_MENU_BAR && !placement.pinned).then(|| under_the_icon(app, placement.size.0));
    let builder = match under_the_icon.flatten().or(placement.position.filter(is_on_a_screen)) {
        // On a busy machine the window can be mapped, and placed by the window manager, before our position arrives.
        Some((x, y)) => builder
            .position(x, y)
            .on_page_load(move |window, _| _ = window.set_position(LogicalPosition::new(x, y))),
        None => builder.center(),
    };
    let app = app.clone();
    builder.build()?.on_window_event(move |event| match event {
        WindowEvent::CloseRequested { .. } => {
            remember_place(&app);
            app.get_webview_window(LABEL).iter().for_each(desktop::release_page);
        }
        WindowEvent::Focused(false) => remember_place(&app),
        WindowEvent::Destroyed => app.state::<App>().window.state.send_modify(|state| state.page += 1),
        _ => {}
    });
    Ok(())
}

/// Centred below the menu bar's icon, as far as the screen allows.
fn under_the_icon(app: &AppHandle, width: f64) -> Option<(f64, f64)> {
    let (icon, screen) = (app.tray_by_id(tray::ID)?.rect().ok()??, app.primary_monitor().ok()??);
    let scale = screen.scale_factor();
    let (corner, size) = (icon.position.to_logical::<f64>(scale), icon.size.to_logical::<f64>(scale));
    let (centred, right_edge) =
        (corner.x + (size.width - width) / 2., screen.size().to_logical::<f64>(scale).width);
    Some((
        if corner.x < right_edge { centred.min(right_edge - width) } else { centred },
        corner.y + size.height,
    ))
}

pub fn remember_place(app: &AppHandle) {
    let measure = |window: WebviewWindow| -> tauri::Result<_> {
        let scale = window.scale_factor()?;
        Ok((window.outer_position()?.to_logical::<f64>(scale), window.inner_size()?.to_logical::<f64>(scale)))
    };
    if let Some(Ok((position, size))) = app.get_webview_window(LABEL).map(measure) {
        app.state::<App>().window.change_placement(|placement| {
            placement.size = size.into();
            if desktop::allows_placement() {
                placement.position = Some(position.into());
            }
        });
    }
}

pub fn set_pinned(window: &WebviewWindow, pinned: bool) -> tauri::Result<()> {
    window.set_always_on_top(pinned)?;
    window.state::<App>().window.change_placement(|placement| placement.pinned = pinned);
    remember_place(window.app_handle());
    Ok(())
}

/// Shows a message in the window, now or when it is next opened.
pub fn tell(app: &AppHandle, message: String) {
    app.state::<App>().window.state.send_modify(|state| state.message = Some(message));
}

pub fn prompt(app: &AppHandle, prompt: Prompt) {
    app.state::<App>().window.state.send_modify(|state| state.prompt = Some(prompt));
    show(app);
}

/// Sends the page what to draw, at once and after each change, until the page is gone.
pub async fn feed(app: &App, page: Channel<Page>) {
    app.window.state.send_modify(|state| state.page += 1);
    let (mut snapshots, mut states) = (app.snapshots.clone(), app.window.state.subscribe());
    let own_page = states.borrow().page;
    while states.borrow_and_update().page == own_page {
        let snapshot = snapshots.borrow_and_update().clone();
        let (mut message, mut prompt) = (None, None);
        app.window.state.send_if_modified(|state| {
            (message, prompt) = (state.message.take(), state.prompt.take());
            false
        });
        let sessions = snapshot.sessions.iter();
        let content = Page {
            summary: snapshot.summary(),
            headings: sessions
                .map(|session| (session.key.clone(), (session.project(), session.state_label())))
                .collect(),
            watching: app.places.wanted_roots().iter().map(|root| root.display().to_string()).collect(),
            snapshot,
            demo: app.is_demo,
            pinned: states.borrow().placement.pinned,
            placeable: desktop::allows_placement(),
            message,
            prompt,
        };
        let is_sent = page.send(content).is_ok();
        let goes_on = tokio::select! {
            changed = snapshots.changed() => changed.is_ok(),
            changed = states.changed() => changed.is_ok(),
        };
        if !is_sent || !goes_on {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use ts_rs::{Config, TS, TypeVisitor};

    /// Collects the declarations of a type and of all that it mentions.
    #[derive(Default)]
    struct Declarations(std::collections::BTreeSet<String>);

    impl TypeVisitor for Declarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            if T::output_path().is_some()
                && self.0.insert(format!("export {}\n", T::decl(&Config::default())))
            {
                T::visit_dependencies(self);
            }
        }
    }

    /// `UPDATE_TYPES=1` rewrites the file.
    #[test]
    fn the_pages_types_match_the_view() {
        let mut declarations = Declarations::default();
        declarations.visit::<super::Page>();
        declarations.visit::<crate::commands::Preferences>();
        declarations.visit::<trueidle_engine::TaskDetails>();
        declarations.visit::<trueidle_engine::Ignore>();
        let header =
            "// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray\n".to_owned();
        let types =
            [header].into_iter().chain(declarations.0).collect::<Vec<_>>().join("\n").replace(" \n", "\n");
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../ui/types.d.ts");
        if std::env::var_os("UPDATE_TYPES").is_some() {
            std::fs::write(path, &types).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), types);
    }
}
