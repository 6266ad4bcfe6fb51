//! `status`, `watch` and `replay`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use trueidle_engine::{Engine, Notifier, Observer, Places, Update, now};
use trueidle_lifecycle::text::{clock, one_line};
use trueidle_lifecycle::wording::NO_AGENT;
use trueidle_lifecycle::{Alert, SessionView, Snapshot, TaskKind, TaskState, TaskView, Time};

use crate::output::{self, BOLD, DIM, alert_style, local_time, state_style};
use crate::{outbox, table};

pub fn status(json: bool) -> anyhow::Result<()> {
    let mut observer = Observer::of_this_system(Places::from_environment()?);
    observer.ask_agents();
    let snapshot = observer.snapshot(now());
    if json {
        output::json(&snapshot);
    } else {
        print_table(&snapshot, observer.places());
    }
    Ok(())
}

fn print_table(snapshot: &Snapshot, places: &Places) {
    if snapshot.sessions.is_empty() {
        let roots: Vec<_> = places.wanted_roots().iter().map(|root| root.display().to_string()).collect();
        output::line(&format!("{NO_AGENT}. Looked in {}.", one_line(&roots.join(", "), 500)));
    }
    table::render(snapshot).iter().for_each(|line| output::line(line));
    snapshot.problems.iter().for_each(|problem| output::warn(problem));
}

pub fn watch(json: bool, notify: bool) -> anyhow::Result<()> {
    let places = Places::from_environment()?;
    let notifier = notify.then(|| Notifier::new(&places));
    let mut narrator = Narrator::default();
    let looked_in = places.clone();
    let mut print = outbox::to(move |update| match &update {
        _ if json => output::json(&update),
        Update::Snapshot(first) if narrator.last.is_none() => {
            print_table(first, &looked_in);
            narrator.last = Some(first.clone());
        }
        _ => narrator.tell(&update),
    });
    let handle = Arc::new(OnceLock::new());
    let for_buttons = handle.clone();
    let (engine, task) = Engine::new(places, move |update| {
        match (&update, &notifier) {
            (Update::Alert(alert), Some(notifier)) => {
                announce(alert.clone(), notifier.clone(), for_buttons.clone())
            }
            (Update::Snapshot(snapshot), Some(notifier)) => notifier.follow(snapshot),
            (_, None) => {}
        }
        print(update);
    });
    handle.get_or_init(|| engine);
    Ok(crate::block_on(task)?)
}

fn announce(alert: Alert, notifier: Notifier, engine: Arc<OnceLock<Engine>>) {
    let send = move || -> anyhow::Result<()> {
        if notifier.notify_without_a_list(&alert)? {
            crate::block_on(engine.wait().release(&alert))??;
        }
        Ok(())
    };
    std::thread::spawn(move || {
        if let Err(error) = send() {
            tracing::warn!("watch: {error:#}");
            output::warn(&format!("{error:#}"));
        }
    });
}

pub fn replay(file: &Path, json: bool) -> anyhow::Result<()> {
    let mut narrator = Narrator::default();
    let problems =
        trueidle_engine::replay(
            file,
            |update| if json { output::json(&update) } else { narrator.tell(&update) },
        )?;
    problems.iter().for_each(|problem| output::warn(problem));
    let left = narrator.last.filter(|last| last.sessions.iter().any(|session| !session.tasks.is_empty()));
    if let Some(last) = left {
        output::line("\nStill listed when the file ends:");
        table::render(&last).iter().for_each(|line| output::line(line));
    }
    Ok(())
}

/// Tells each change as a sentence.
#[derive(Default)]
struct Narrator {
    last: Option<Snapshot>,
}

impl Narrator {
    fn tell(&mut self, update: &Update) {
        match update {
            Update::Alert(alert) => {
                let style = alert_style(alert.kind).bold();
                let text = one_line(&alert.plain_text().unwrap_or_default(), 200);
                say(alert.at, format!("{style}{}.{style:#} {text}", alert.headline()).trim_end());
            }
            Update::Snapshot(snapshot) => {
                let (before, known) =
                    self.last.take().map(|last| (last.sessions, last.problems)).unwrap_or_default();
                for session in &snapshot.sessions {
                    tell_session(before.iter().find(|old| old.key == session.key), session, snapshot.at);
                }
                for gone in
                    before.iter().filter(|old| snapshot.sessions.iter().all(|session| session.key != old.key))
                {
                    say(snapshot.at, &format!("{BOLD}{}{BOLD:#}: the session has ended", gone.label));
                }
                snapshot
                    .problems
                    .iter()
                    .filter(|problem| !known.contains(problem))
                    .for_each(|problem| output::warn(problem));
                self.last = Some(snapshot.clone());
            }
        }
    }
}

fn tell_session(before: Option<&SessionView>, session: &SessionView, at: Time) {
    let tell = |sentence: String| say(at, &format!("{BOLD}{}{BOLD:#}: {sentence}", session.label));
    let named = |task: &TaskView| format!("{} \"{}\"", task.kind.name(), one_line(task.name(), 60));
    let old_tasks = before.map_or(&[][..], |before| &before.tasks);
    let [old_by_id, new_by_id] = [old_tasks, &session.tasks]
        .map(|tasks| tasks.iter().map(|task| (&task.id, task)).collect::<BTreeMap<_, _>>());
    for task in old_tasks.iter().filter(|old| !new_by_id.contains_key(&old.id)) {
        tell(format!("{} ended after {}", named(task), clock(at.since(task.started_at))));
    }
    for task in &session.tasks {
        let id = one_line(task.id.as_str(), 40);
        match old_by_id.get(&task.id) {
            None if task.kind == TaskKind::Schedule => {
                tell(format!("{} was set {DIM}({id}){DIM:#}", named(task)))
            }
            None => tell(format!("{} started {DIM}({id}){DIM:#}", named(task))),
            Some(old) if old.state != task.state && task.state == TaskState::Stopping => {
                tell(format!("stopping {}", named(task)))
            }
            Some(_) => {}
        }
    }
    if before.is_none_or(|before| before.state != session.state) {
        let style = state_style(session);
        tell(format!("{style}{}{style:#}", session.state_label().to_lowercase()));
    }
}

fn say(at: Time, sentence: &str) {
    output::line(&format!("{DIM}{}{DIM:#} {sentence}", local_time(at, "%H:%M:%S")));
}
