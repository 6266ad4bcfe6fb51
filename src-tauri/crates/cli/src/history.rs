//! `history` and `seen`.

use anyhow::Context;
use trueidle_engine::{Entries, History, Observer, Places, now};
use trueidle_lifecycle::text::{counted, one_line};
use trueidle_lifecycle::{Finished, Setback, markdown};

use crate::output::{self, BOLD, DIM, PLAIN, local_time, rest_style};
use crate::table::{Row, align, setback_line};

pub fn history(json: bool, clear: bool) -> anyhow::Result<()> {
    // It marks the rests of each session that the person has typed in since.
    let observer = Observer::of_this_system(Places::from_environment()?);
    let history = History::of(observer.places());
    if clear {
        history.clear().with_context(|| format!("cannot clear {}", history.folder().display()))?;
    }
    let Entries { rests, problems } = history.read(now());
    if json {
        output::json(
            &serde_json::json!({"type": "history", "version": 1, "entries": rests, "problems": problems}),
        );
        return Ok(());
    }
    if rests.is_empty() {
        let hint =
            "There is no history. Rests are kept while the tray, `watch` or `wait` runs, for `history.days`.";
        output::line(if clear { "Cleared the history." } else { hint });
    }
    for (rest, heading) in rests.iter().zip(align(rests.iter().map(heading).collect())) {
        output::line(&heading);
        let words = one_line(&markdown::join(&rest.words()), 200);
        let lines =
            [words].into_iter().chain(rest.tasks.iter().map(|task| setback_line(&Setback::from(task))));
        lines.filter(|line| !line.is_empty()).for_each(|line| output::line(&format!("  {line}")));
    }
    problems.iter().for_each(|problem| output::warn(problem));
    Ok(())
}

fn heading(rest: &Finished) -> Row {
    vec![
        (DIM, local_time(rest.at, "%b %d %H:%M")),
        (BOLD, one_line(&rest.label, 200)),
        (rest_style(rest.kind), format!("{} after {}", rest.kind.label(), rest.took())),
        (PLAIN, if rest.unseen { "new" } else { "" }.into()),
        (DIM, one_line(rest.session.as_str(), 64)),
    ]
}

pub fn seen(session: Option<&str>) -> anyhow::Result<()> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let sessions = match session {
        Some(id) => observer.find_past_sessions(id)?.into_iter().map(Some).collect(),
        None => vec![None],
    };
    let count =
        sessions.into_iter().map(|key| observer.plan_sighting(key).record()).sum::<anyhow::Result<_>>()?;
    output::line(&format!("Marked {} as seen.", counted(count, "rest", "rests")));
    Ok(())
}
