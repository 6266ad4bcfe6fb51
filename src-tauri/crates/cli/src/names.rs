//! What a typed word means: a key, an id, the start of one, or a name. Only the command line
//! resolves these.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use trueidle_lifecycle::{SessionKey, SessionState, TaskRef};
use trueidle_view::text::{one_line, project_name};
use trueidle_view::{Finished, SessionView, Snapshot};

const MOST_CHOICES: usize = 50;

/// All the things of one kind that a word could mean.
pub struct Names {
    what: &'static str,
    pub all: Vec<Named>,
}

/// A session or a task.
#[derive(Clone, Debug, Default)]
pub struct Named {
    pub session: SessionKey,
    /// A session's key or a task's `KEY/ID`, which nothing else shares.
    pub key: String,
    pub id: String,
    /// A session's label, or a task's description.
    pub name: String,
    pub pid: Option<String>,
    /// Those on which a task listens.
    ports: Vec<u16>,
    /// A label may be another session's project, so these count only where no label fits.
    pub projects: Vec<String>,
    /// What tells it from its namesakes.
    pub about: String,
    /// The session or task is no longer listed, so any that is comes first.
    pub is_past: bool,
    /// The session's conversation has been resumed, so only its key means it.
    is_superseded: bool,
}

#[derive(Debug, thiserror::Error)]
pub struct NameError {
    what: &'static str,
    word: String,
    /// Each is a word that means one thing, and then what that is.
    pub choices: Vec<String>,
}

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            what,
            word,
            choices,
        } = self;
        if let Some(port) = port_in(word).filter(|_| choices.is_empty()) {
            write!(f, "no {what} on this machine listens on port {port}")
        } else if choices.is_empty() {
            write!(
                f,
                "no {what} has the name \"{word}\", or an id that starts with it; `trueidle status` lists them"
            )
        } else {
            write!(
                f,
                "\"{word}\" could mean more than one {what}; give one of these:"
            )
        }
    }
}

impl Named {
    fn of_session(session: &SessionView) -> Self {
        Self {
            pid: session.pid.map(|pid| pid.to_string()),
            about: session.state_label(),
            ..Self::of_process(
                &session.key,
                session.id.as_str(),
                &session.label,
                &session.cwd,
                &session.machine,
            )
        }
    }

    fn of_rest(rest: &Finished) -> Self {
        let named = Self::of_process(
            &rest.key,
            rest.session.as_str(),
            &rest.label,
            &rest.cwd,
            &rest.machine,
        );
        let named = Self {
            about: rest.state().into(),
            is_past: true,
            ..named
        };
        // A week of sessions would make every name ambiguous.
        if rest.unseen {
            named
        } else {
            Self {
                name: String::new(),
                projects: Vec::new(),
                ..named
            }
        }
    }

    fn of_process(
        key: &SessionKey,
        id: &str,
        label: &str,
        cwd: &Option<String>,
        machine: &Option<String>,
    ) -> Self {
        // A worktree's label begins with its repository's name.
        let repository = label
            .split(" · ")
            .next()
            .and_then(|part| part.split(" @ ").next());
        let here = [
            project_name(cwd.as_deref()),
            repository.unwrap_or(label).to_owned(),
        ];
        let there = machine
            .iter()
            .flat_map(|host| here.iter().map(move |project| format!("{project}@{host}")));
        Self {
            session: key.clone(),
            key: key.to_string(),
            id: id.into(),
            name: label.into(),
            projects: here.iter().cloned().chain(there).collect(),
            ..Self::default()
        }
    }

    fn of_task(target: &TaskRef, name: &str, about: &str) -> Self {
        Self {
            session: target.session.clone(),
            key: format!("{}/{}", target.session, target.task),
            id: target.task.to_string(),
            name: one_line(name, usize::MAX),
            about: about.into(),
            ..Self::default()
        }
    }

    pub fn task(&self) -> TaskRef {
        TaskRef {
            session: self.session.clone(),
            task: self.id.as_str().into(),
        }
    }
}

/// The port in a word such as `:3000`.
pub fn port_in(word: &str) -> Option<u16> {
    word.strip_prefix(':')?.parse().ok()
}

/// A name as it is compared: in any letter case, and with any spaces around a machine's `@`.
fn folded(name: &str) -> String {
    one_line(name, usize::MAX)
        .to_lowercase()
        .replace(" @", "@")
        .replace("@ ", "@")
}

impl Names {
    pub fn of_sessions(snapshot: &Snapshot) -> Self {
        let is_live = |session: &&SessionView| session.state != SessionState::Ended;
        let live: BTreeSet<_> = snapshot
            .sessions
            .iter()
            .filter(is_live)
            .map(|session| &session.id)
            .collect();
        let named = |entry| Named {
            is_superseded: !is_live(&entry) && live.contains(&entry.id),
            ..Named::of_session(entry)
        };
        Self {
            what: "session",
            all: snapshot.sessions.iter().map(named).collect(),
        }
    }

    /// Newest first.
    pub fn with_rests(mut self, rests: &[Finished]) -> Self {
        let mut known: BTreeSet<_> = self
            .all
            .iter()
            .map(|named| (named.key.clone(), named.id.clone()))
            .collect();
        self.all.extend(
            rests
                .iter()
                .map(Named::of_rest)
                .filter(|named| known.insert((named.key.clone(), named.id.clone()))),
        );
        self
    }

    pub fn of_tasks(snapshot: &Snapshot) -> Self {
        let tasks = snapshot.sessions.iter().flat_map(|session| {
            session.tasks.iter().map(|task| Named {
                ports: task.ports.clone(),
                ..Named::of_task(&task.target(session), task.name(), &session.label)
            })
        });
        Self {
            what: "running task",
            all: tasks.collect(),
        }
    }

    /// The failed tasks of other machines that are in no history yet are taken from the snapshot.
    pub fn with_failures(
        mut self,
        mut failed: BTreeMap<TaskRef, String>,
        snapshot: &Snapshot,
    ) -> Self {
        for session in &snapshot.sessions {
            for ended_task in session
                .setbacks
                .iter()
                .filter(|ended_task| ended_task.may_have_output())
            {
                failed.insert(
                    TaskRef {
                        session: session.key.clone(),
                        task: ended_task.id.clone(),
                    },
                    ended_task.name.clone(),
                );
            }
        }
        let named = |(target, name): (_, &String)| Named {
            is_past: true,
            ..Named::of_task(target, name, "failed")
        };
        self.all.extend(failed.iter().map(named));
        Self {
            what: "running or failed task",
            ..self
        }
    }

    pub fn matches(&self, word: &str) -> Vec<&Named> {
        // A model chooses a task's description, which must not pass for a port.
        if let Some(port) = port_in(word) {
            return self
                .all
                .iter()
                .filter(|named| named.ports.contains(&port))
                .collect();
        }
        let name = folded(word);
        let is_called = |text: &String| !name.is_empty() && folded(text) == name;
        let tiers: [&dyn Fn(&Named) -> bool; 5] = [
            &|named| named.key == word,
            &|named| named.id == word,
            &|named| !word.is_empty() && named.id.starts_with(word),
            &|named| is_called(&named.name) || named.pid.as_ref().is_some_and(is_called),
            &|named| named.projects.iter().any(is_called),
        ];
        let fitting = |fits: &dyn Fn(&Named) -> bool| {
            let all = self
                .all
                .iter()
                .filter(|named| fits(named) && (!named.is_superseded || named.key == word));
            let (past, listed): (Vec<_>, Vec<_>) = all.partition(|named| named.is_past);
            if listed.is_empty() { past } else { listed }
        };
        tiers
            .into_iter()
            .map(fitting)
            .find(|matches| !matches.is_empty())
            .unwrap_or_default()
    }

    pub fn one(&self, word: &str) -> Result<&Named, NameError> {
        match self.matches(word)[..] {
            [only] => Ok(only),
            ref others => Err(self.error(word, others)),
        }
    }

    pub fn error(&self, word: &str, matches: &[&Named]) -> NameError {
        let shown = &matches[..matches.len().min(MOST_CHOICES)];
        let words: Vec<_> = shown
            .iter()
            .map(|named| one_line(self.word_for(named), usize::MAX))
            .collect();
        let words: Vec<_> = words
            .iter()
            .map(|word| shlex::try_quote(word).unwrap_or_default())
            .collect();
        let width = words.iter().map(|word| word.len()).max().unwrap_or(0);
        let choice = |(word, named): (_, &&Named)| {
            format!(
                "{word:width$}  {} ({})",
                one_line(&named.name, 100),
                one_line(&named.about, 100)
            )
        };
        let more = (matches.len() > shown.len())
            .then(|| format!("and {} more", matches.len() - shown.len()));
        let choices = words.iter().zip(shown).map(choice).chain(more).collect();
        NameError {
            what: self.what,
            word: one_line(word, 200),
            choices,
        }
    }

    /// Two processes on one conversation share their ids.
    pub fn word_for<'a>(&self, named: &'a Named) -> &'a str {
        if self.means(&named.id, named) {
            &named.id
        } else {
            &named.key
        }
    }

    pub fn means(&self, word: &str, named: &Named) -> bool {
        matches!(self.matches(word)[..], [only] if only.key == named.key)
    }
}
