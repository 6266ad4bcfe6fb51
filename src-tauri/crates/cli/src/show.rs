//! `status`, `watch` and `replay`.

use std::path::Path;

use trueidle_engine::{Effort, Engine, Places, Role, Update};
use trueidle_view::Snapshot;
use trueidle_view::text::one_line;
use trueidle_view::wording::plan_limits_in_words;

use crate::announcer::Announcer;
use crate::arguments::Form;
use crate::look::Look;
use crate::narrator::Narrator;
use crate::output::DIM;
use crate::{bar, fit, outbox, output, table};

pub fn status(form: Form) -> anyhow::Result<()> {
    let look = Look::around(if form.line || form.waybar {
        Effort::Sparing
    } else {
        Effort::Brief
    })?;
    match for_a_bar(&look.snapshot, form) {
        Some(line) => output::line(&line),
        None if form.json => output::json(&look.snapshot),
        None => print_table(&look.snapshot, look.observer.places()),
    }
    // The process ends next, which frees it sooner.
    std::mem::forget(look);
    Ok(())
}

fn for_a_bar(snapshot: &Snapshot, form: Form) -> Option<String> {
    form.line
        .then(|| snapshot.line())
        .or_else(|| form.waybar.then(|| bar::waybar(snapshot).to_string()))
}

fn print_table(snapshot: &Snapshot, places: &Places) {
    if snapshot.sessions.is_empty() {
        let roots: Vec<_> = places
            .wanted_roots()
            .iter()
            .map(|root| root.display().to_string())
            .collect();
        output::line(&format!(
            "{}. Looked in {}.",
            snapshot.no_sessions(),
            one_line(&roots.join(", "), 500)
        ));
    }
    for line in &table::render(snapshot, fit::width()) {
        output::line(line);
    }
    for line in plan_limits_in_words(&snapshot.plan_limits, trueidle_agents::name_of, snapshot.at) {
        output::line(&format!("{DIM}{line}{DIM:#}"));
    }
    for problem in &snapshot.problems {
        output::warn(problem);
    }
}

pub fn watch(form: Form, notify: bool) -> anyhow::Result<()> {
    let places = Places::from_environment()?;
    let announcer = Announcer::new(&places);
    let handle = announcer.engine.clone();
    let mut print = outbox::to(printer(form, places.clone()));
    let (engine, task) = Engine::start(
        trueidle_agents::all(),
        places,
        Role::AllMachines,
        move |update| {
            if notify {
                announcer.follow(&update, |failure| output::warn(&failure));
            }
            print(update);
        },
    );
    handle.get_or_init(|| engine);
    Ok(crate::runtime::block_on(task)?)
}

fn printer(form: Form, places: Places) -> impl FnMut(Update) {
    let mut narrator = Narrator::default();
    let mut printed = None;
    move |update| match &update {
        _ if form.json => output::json(&update),
        Update::Snapshot(snapshot) if form.line || form.waybar => {
            let line = for_a_bar(snapshot, form);
            if line != printed {
                printed = line.inspect(|line| output::line(line));
            }
        }
        Update::Alert(_) if form.line || form.waybar => {}
        Update::Snapshot(first) if narrator.last.is_none() => {
            print_table(first, &places);
            narrator.last = Some(first.clone());
        }
        _ => narrator.tell(&update),
    }
}

pub fn replay(file: &Path, json: bool) -> anyhow::Result<()> {
    let mut narrator = Narrator::default();
    let problems = trueidle_engine::replay(file, |update| {
        if json {
            output::json(&update)
        } else {
            narrator.tell(&update)
        }
    })?;
    for problem in &problems {
        output::warn(problem);
    }
    let left = narrator.last.filter(|last| {
        last.sessions
            .iter()
            .any(|session| !session.tasks.is_empty())
    });
    if let Some(last) = left {
        output::line("\nStill listed when the file ends:");
        for line in &table::render(&last, fit::width()) {
            output::line(line);
        }
    }
    Ok(())
}
