//! The tray app: a thin shell that shows the engine's snapshots and passes clicks back to it.
//!
//! `controller` decides, and reaches the desktop through one trait. `desktop` implements that with
//! `tray`, `window`, `focus` and `login`. `icon`, `menu` and `page` describe what is drawn, as
//! plain data. Clicks come back from `tray` and, for the window, `commands`. `app` wires them
//! together.

#![cfg_attr(windows, windows_subsystem = "windows")]

mod app;
mod commands;
mod controller;
#[cfg(unix)]
mod demo;
mod desktop;
mod fitting;
mod focus;
mod icon;
mod log;
mod login;
mod menu;
mod page;
mod placement;
mod platform;
mod status;
mod tray;
mod window;

use std::path::PathBuf;
use std::process::ExitCode;

use app::Launch;
use clap::Parser;
use trueidle_engine::Places;

/// Shows what your coding agents are still running, and notifies you when one is truly idle.
#[derive(Parser)]
#[command(name = "trueidle-tray", version)]
struct Arguments {
    /// Also open the list
    #[arg(long)]
    window: bool,
    /// Play scripted sessions in a scratch folder. No agent is needed
    #[arg(long)]
    demo: bool,
    /// Wait for the panel, which may start later
    #[arg(long, hide = true)]
    at_login: bool,
    /// Be one of the demo's agents
    #[arg(long, hide = true, value_name = "FOLDER")]
    demo_agent: Option<PathBuf>,
    /// Be one of the demo's servers
    #[arg(long, hide = true, value_name = "PORT")]
    demo_server: Option<u16>,
}

fn main() -> ExitCode {
    run(&Arguments::parse()).map_or_else(
        |error| {
            log::report_fatal(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    if arguments.demo || arguments.demo_agent.is_some() || arguments.demo_server.is_some() {
        return run_demo(arguments);
    }
    platform::prepare()?;
    app::run(
        Places::from_environment()?,
        Launch {
            open_window: arguments.window,
            at_login: arguments.at_login,
            demo: None,
        },
    )
}

#[cfg(unix)]
fn run_demo(arguments: &Arguments) -> anyhow::Result<()> {
    if let Some(folder) = &arguments.demo_agent {
        return demo::play_agent(folder);
    }
    if let Some(port) = arguments.demo_server {
        return demo::serve(port);
    }
    platform::prepare()?;
    let demo = demo::Demo::new()?;
    let places = demo.places();
    let start: app::DemoStart = Box::new(|| Ok(Box::new(demo.start()?)));
    app::run(
        places,
        Launch {
            open_window: true,
            at_login: false,
            demo: Some(start),
        },
    )
}

#[cfg(windows)]
fn run_demo(_: &Arguments) -> anyhow::Result<()> {
    anyhow::bail!("the demo needs a Unix shell, so it does not run on Windows")
}
