//! The command that opens a conversation again, as the history and other machines show it.

use std::path::Path;

use trueidle_agents::AgentSpec;
use trueidle_lifecycle::SessionId;
use trueidle_system::System;

use crate::{Places, shell};

/// The command with no flags, since they may hold secrets. It names the agent's root, unless that
/// is the usual one.
pub(crate) fn plain_command(
    spec: &AgentSpec,
    id: &SessionId,
    cwd: Option<&str>,
    root: Option<&Path>,
    places: &Places,
    system: System,
) -> String {
    let usual = places.home.as_ref().map(|home| {
        home.join(spec.roots.usual_name)
            .canonicalize()
            .unwrap_or_default()
    });
    let unusual = root.filter(|root| usual.is_some_and(|usual| usual != *root));
    let variables = Vec::from_iter(
        unusual.map(|root| (spec.roots.variable.to_owned(), root.display().to_string())),
    );
    shell::command(cwd, &variables, &spec.resume_words(id), system)
}
