//! `trueidle wrap` as one executable, for hosts that take only a path. Every argument is the agent's.

use std::io::ErrorKind;
use std::process::ExitCode;

use trueidle_engine::{Log, Places};

fn main() -> ExitCode {
    Places::from_environment().iter().for_each(|places| Log::of(places).install());
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match trueidle_engine::find_claude()
        .and_then(|claude| trueidle_engine::wrap(claude.as_os_str(), &arguments))
    {
        Ok(status) => trueidle_system::child::exit_like(status),
        Err(error) => {
            eprintln!("trueidle-claude: cannot run the agent: {error}");
            ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
    }
}
