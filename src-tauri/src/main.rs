//! The tray app: a thin shell that shows the engine's snapshots and passes clicks back to it.

mod app;
mod commands;
mod demo;
mod desktop;
mod icon;
mod menu;
mod placement;
mod tray;
mod window;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use trueidle_engine::{Log, Places};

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
    /// Be one of the demo's agents
    #[arg(long, hide = true, value_name = "FOLDER")]
    demo_agent: Option<PathBuf>,
}

fn main() -> ExitCode {
    run(&Arguments::parse()).map_or_else(
        |error| {
            report(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    if let Some(folder) = &arguments.demo_agent {
        return demo::play_agent(folder);
    }
    desktop::spare_the_gpu();
    desktop::require_display()?;
    if arguments.demo {
        let demo = demo::Demo::new()?;
        app::run(demo.places(), true, Some(demo))
    } else {
        app::run(Places::from_environment()?, arguments.window, None)
    }
}

fn report(error: &anyhow::Error) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "trueidle-tray: {error:#}");
    // A tray that was started at login has nobody reading its standard error.
    _ = Places::from_environment().map(|places| Log::of(&places).note(&format!("tray: {error:#}")));
}
