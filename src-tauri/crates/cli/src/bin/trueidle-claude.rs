//! `trueidle wrap` as one executable, for hosts that take only a path. Every argument is the
//! agent's.

use std::io;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use trueidle_agents::claude_sdk;
use trueidle_engine::{Log, Places};
use trueidle_system::files::{program_name, read_small};

fn main() -> ExitCode {
    if let Ok(places) = &Places::from_environment() {
        Log::of(places).install();
    }
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match find_claude().and_then(|claude| {
        trueidle_engine::wrap(&claude_sdk::CONTROL, claude.as_os_str(), &arguments)
    }) {
        Ok(status) => trueidle_system::child::exit_like(status),
        Err(error) => {
            eprintln!("trueidle-claude: cannot run the agent: {error}");
            ExitCode::from(if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            })
        }
    }
}

/// `$TRUEIDLE_CLAUDE`, or else the first `claude` on the path, but never this program under another
/// name.
fn find_claude() -> io::Result<PathBuf> {
    let name = PathBuf::from(
        std::env::var_os("TRUEIDLE_CLAUDE")
            .filter(|name| !name.is_empty())
            .unwrap_or(program_name("claude").into()),
    );
    let candidates: Vec<_> = match name.components().count() {
        1 => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .map(|folder| folder.join(&name))
            .collect(),
        _ => vec![name.clone()],
    };
    let own = std::env::current_exe()?;
    let found = candidates
        .into_iter()
        .find(|path| trueidle_system::files::is_executable(path) && !leads_back(path, &own));
    let missing = || {
        format!(
            "found no {} other than trueidle-claude itself; set TRUEIDLE_CLAUDE to the real one",
            name.display()
        )
    };
    found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, missing()))
}

/// A link to this program, a copy of it, or a script that runs it.
fn leads_back(path: &Path, own: &Path) -> bool {
    let size = |path: &Path| path.metadata().map(|metadata| metadata.len()).ok();
    let names_us = |script: &[u8]| {
        script.starts_with(b"#!") && String::from_utf8_lossy(script).contains("trueidle-claude")
    };
    size(path) == size(own) || read_small(path).is_ok_and(|(content, _)| names_us(&content))
}
