//! What to call each session, so that no two are called the same.

use std::collections::BTreeMap;

use trueidle_lifecycle::Session;

use crate::text;

const PART_CHARACTERS: usize = 32;
const ID_CHARACTERS: usize = 8;

type Part = fn(&Session) -> Option<String>;

/// Each is added only to labels that are alike so far, and only if it tells some of them apart.
const TIE_BREAKERS: [Part; 5] = [
    |session| folder(session, 0).filter(|name| *name != project(session)),
    |session| folder(session, 1),
    |session| Some(session.profile().short_name.into()),
    |session| session.title().map(str::to_owned),
    |session| Some(session.id().as_str().chars().take(ID_CHARACTERS).collect()),
];

/// The label of a session that is listed alone.
pub(crate) fn of(session: &Session) -> String {
    let mut label = project(session);
    if is_in_a_worktree(session) {
        extend(&mut label, branch(session));
    }
    label
}

/// The listed ones among these sessions, oldest first, each with its label.
pub fn labelled<'a>(
    sessions: impl Iterator<Item = &'a Session>,
) -> impl Iterator<Item = (&'a Session, String)> {
    let mut listed: Vec<_> = sessions.filter(|session| session.is_listed()).collect();
    listed.sort_by_key(|session| session.identity().started_at);
    let labels = of_all(&listed);
    listed.into_iter().zip(labels)
}

/// One label for each session, in their order.
fn of_all(sessions: &[&Session]) -> Vec<String> {
    let mut labels: Vec<_> = sessions.iter().map(|session| project(session)).collect();
    let sharing_a_project = alike(&labels).concat();
    for (index, session) in sessions.iter().enumerate() {
        if is_in_a_worktree(session) || sharing_a_project.contains(&index) {
            extend(&mut labels[index], branch(session));
        }
    }
    for part in TIE_BREAKERS {
        for group in alike(&labels) {
            let parts: Vec<_> = group.iter().map(|index| part(sessions[*index])).collect();
            if parts.iter().any(|other| *other != parts[0]) {
                for (index, part) in group.iter().zip(parts) {
                    extend(&mut labels[*index], part);
                }
            }
        }
    }
    // A longer label may be one that a title has imitated, so this goes on until none is left.
    while let groups @ [_, ..] = &alike(&labels)[..] {
        for (number, index) in groups.iter().flat_map(|group| (1..).zip(group)) {
            extend(&mut labels[*index], Some(format!("#{number}")));
        }
    }
    labels
}

fn alike(labels: &[String]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, label) in labels.iter().enumerate() {
        groups.entry(label.to_lowercase()).or_default().push(index);
    }
    groups
        .into_values()
        .filter(|group| group.len() > 1)
        .collect()
}

fn extend(label: &mut String, part: Option<String>) {
    if let Some(part) = part
        .map(|part| text::one_line(&part, PART_CHARACTERS))
        .filter(|part| !part.is_empty())
    {
        label.push_str(" · ");
        label.push_str(&part);
    }
}

fn is_in_a_worktree(session: &Session) -> bool {
    session
        .checkout()
        .is_some_and(|checkout| checkout.worktree.is_some())
}

/// A worktree goes by the name of its repository.
fn project(session: &Session) -> String {
    let main = session
        .checkout()
        .filter(|_| is_in_a_worktree(session))
        .map(|checkout| checkout.main_folder.as_str());
    text::project_name(
        main.map(|folder| folder.trim_end_matches(".git"))
            .or(session.cwd()),
    )
}

fn branch(session: &Session) -> Option<String> {
    let checkout = session.checkout()?;
    checkout.branch.clone().or(checkout.worktree.clone())
}

fn folder(session: &Session, steps_up: usize) -> Option<String> {
    session
        .cwd()?
        .rsplit(['/', '\\'])
        .filter(|part| !part.is_empty())
        .nth(steps_up)
        .map(str::to_owned)
}
