//! `machines`.

use anstyle::AnsiColor;
use anyhow::Context;
use trueidle_engine::{Effort, Host, Places, SettingsFile};
use trueidle_view::text::{counted, one_line};

use crate::exit::Exit;
use crate::fit::{Cell, Table};
use crate::look::Look;
use crate::output::{self, BOLD, PLAIN, local_time};

pub fn list(json: bool) -> anyhow::Result<()> {
    let snapshot = Look::around(Effort::Brief)?.snapshot;
    if json {
        output::json(
            &serde_json::json!({"type": "machines", "version": 1, "machines": snapshot.machines}),
        );
        return Ok(());
    }
    if snapshot.machines.is_empty() {
        output::line("There are no other machines. `trueidle machines add HOST` adds one.");
    }
    let rows = snapshot.machines.iter().map(|machine| {
        let sessions = snapshot
            .sessions
            .iter()
            .filter(|session| session.machine.as_ref() == Some(&machine.host));
        let (colour, state, more) = match (machine.disconnected_since, &machine.cause) {
            (Some(since), Some(cause)) => (
                AnsiColor::Yellow,
                format!("Disconnected since {}", local_time(since, "%b %-d %H:%M")),
                cause.clone(),
            ),
            _ => (
                AnsiColor::Green,
                "Connected".into(),
                counted(sessions.count(), "session", "sessions"),
            ),
        };
        vec![
            Cell::new(BOLD, &machine.host),
            Cell::new(colour.on_default(), &state),
            Cell::new(PLAIN, &more),
        ]
    });
    for line in &Table::new(rows).lines() {
        output::line(line);
    }
    Ok(())
}

pub async fn add(name: &str) -> anyhow::Result<()> {
    let host: Host = name
        .parse()
        .map_err(|error| Exit::usage(format!("{error}")))?;
    let places = Places::from_environment()?;
    let sessions = host
        .check(&places)
        .await
        .with_context(|| format!("{host} was not added"))?;
    let was_listed = SettingsFile::of(&places).set_machine(host.as_str(), true)?;
    let added = if was_listed {
        "was added already"
    } else {
        "is added"
    };
    let sessions = counted(sessions, "session", "sessions");
    output::line(&format!("{host} {added}, with {sessions}."));
    Ok(())
}

/// This takes any text, so that a name which was typed wrongly into the settings can go too.
pub fn remove(name: &str) -> anyhow::Result<()> {
    let places = Places::from_environment()?;
    let shown = one_line(name, 200);
    if !SettingsFile::of(&places).set_machine(name.trim(), false)? {
        return Err(Exit::usage(format!(
            "\"{shown}\" is not one of the machines; `trueidle machines` lists them"
        ))
        .into());
    }
    if let Ok(host) = &name.parse::<Host>() {
        host.forget(&places);
    }
    output::line(&format!("{shown} is removed."));
    Ok(())
}
