//! Where the tray's own failures go. One that was started at login has nobody reading its standard
//! error.

use std::io::Write;

use anyhow::Context;
use trueidle_engine::{Log, Places};

pub fn install(places: &Places) {
    Log::of(places).install();
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // A panic's message may quote an agent, which the log never does.
        tracing::warn!(
            "tray: panicked at {}",
            panic
                .location()
                .map_or_else(String::new, ToString::to_string)
        );
        print(panic);
    }));
}

pub fn report(error: &anyhow::Error) {
    print(error);
    tracing::warn!("tray: {error:#}");
}

/// A fatal error may come before [`install`], or after the demo has removed its folder and the log
/// in it.
pub fn report_fatal(error: &anyhow::Error) {
    print(error);
    if let Ok(places) = Places::from_environment() {
        Log::of(&places).note(&format!("tray: {error:#}"));
    }
}

/// For a failure that there is no caller to tell.
pub fn if_failed<E>(result: impl Context<(), E>, what: &'static str) {
    if let Err(error) = result.context(what) {
        report(&error);
    }
}

fn print(error: &anyhow::Error) {
    // Standard error may be closed, and `eprintln` would panic.
    _ = writeln!(std::io::stderr(), "trueidle-tray: {error:#}");
}
