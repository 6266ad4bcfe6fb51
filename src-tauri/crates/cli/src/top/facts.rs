//! The lines at the top of an opened row.

use trueidle_lifecycle::Time;
use trueidle_view::wording::Listed;
use trueidle_view::{SessionView, TaskView, markdown};

use super::rows::{self, ALARM, Text, WARNING};
use super::state::State;
use super::subject::Subject;
use crate::output::{BOLD, DIM, PLAIN};

/// What the snapshot says of a subject.
pub fn facts(state: &State, subject: &Subject, now: Time) -> Text {
    let listed = state.listed(subject);
    let facts = match (subject, listed, state.task(subject)) {
        (Subject::Problem(problem), ..) => Some(vec![(WARNING, problem.clone())]),
        (.., Some((session, task))) => Some(of_task(session, task, now)),
        (Subject::EndedTask(target), Some(listed), _) => {
            let ended_task = listed
                .badly_ended_tasks()
                .into_iter()
                .find(|ended_task| ended_task.id == target.task);
            ended_task.map(|ended| {
                vec![
                    (BOLD, format!("{} {}", ended.name, ended.fate())),
                    (DIM, listed.label().into()),
                ]
            })
        }
        (Subject::Session(_) | Subject::Rest(..), Some(listed), _) => Some(of_session(listed, now)),
        _ => None,
    };
    facts.unwrap_or_else(|| vec![(WARNING, "It is no longer listed.".into())])
}

fn of_task(session: &SessionView, task: &TaskView, now: Time) -> Text {
    let about = [
        session.label.clone(),
        task.kind.name().into(),
        task.timing(now),
    ];
    let about: Vec<_> = about
        .into_iter()
        .chain(task.badges().map(|badge| badge.to_string()))
        .collect();
    let reply = task
        .last_firing
        .as_ref()
        .and_then(|firing| firing.reply.as_deref());
    let facts = [
        (BOLD, Some(task.name().into())),
        (DIM, Some(about.join(" · "))),
        (PLAIN, Some(markdown::join(&task.detail(session)))),
        (ALARM, task.alarm()),
        (WARNING, task.why_not_stoppable.clone()),
        (PLAIN, task.prompt.clone()),
        (
            PLAIN,
            reply.map(|reply| format!("Last reply: {}", markdown::plain(reply))),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(style, text)| Some((style, text?)))
        .collect()
}

fn of_session(listed: Listed, now: Time) -> Text {
    let (state, about) = match listed {
        Listed::Ended(rest) => (rest.state_with_time(now), rest.facts()),
        Listed::Session(session) => {
            let about = [
                Some(session.profile.name),
                session.branch.as_deref(),
                session.cwd.as_deref(),
            ];
            (
                session.state_with_time(now),
                about.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            )
        }
    };
    let title = listed.title().unwrap_or_default().to_owned();
    let mut lines = vec![
        (BOLD, format!("{}: {state}", listed.label())),
        (DIM, title),
        (DIM, about),
    ];
    let prompt_reply = markdown::plain(listed.prompt_reply().unwrap_or_default());
    if !prompt_reply.is_empty() {
        lines.extend([
            (DIM, "Reply to your prompt".into()),
            (PLAIN, prompt_reply),
            (DIM, "Last reply".into()),
        ]);
    }
    lines.push(rows::words(listed, &listed.words()));
    lines
}
