//! The least that a Tauri tray can be, as the yardstick of the memory benchmark. With any argument
//! it also opens a window with three lines of text, since WebKit
//! does far less for a blank page.

use tauri::http::Response;
use tauri::menu::MenuBuilder;
use tauri::tray::TrayIconBuilder;
use tauri::{WebviewUrl, WebviewWindowBuilder};

fn main() -> anyhow::Result<()> {
    let page = || {
        Response::builder()
            .header("content-type", "text/html")
            .body(&b"<p>One<p>Two<p>Three"[..])
    };
    let app = tauri::Builder::default()
        .register_uri_scheme_protocol("bare", move |_, _| page().unwrap_or_default())
        .build(tauri::generate_context!())?;
    let menu = MenuBuilder::new(&app).text("quit", "Quit").build()?;
    let _tray = TrayIconBuilder::new()
        .icon(tauri::image::Image::new_owned(vec![128; 1024], 16, 16))
        .menu(&menu)
        .build(&app)?;
    if std::env::args().len() > 1 {
        let page = WebviewUrl::CustomProtocol("bare://localhost/".parse()?);
        WebviewWindowBuilder::new(&app, "list", page)
            .title("Running work")
            .inner_size(440., 560.)
            .build()?;
    }
    app.run(|_, _| {});
    Ok(())
}
