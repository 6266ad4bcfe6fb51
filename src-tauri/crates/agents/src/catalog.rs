//! The only list of agents.

use trueidle_lifecycle::AgentId;
use trueidle_lifecycle::Profile;

use crate::adapter::Adapter;
use crate::claude::sessions::driver::Claude;
use crate::codex::sessions::driver::Codex;
use crate::copilot::sessions::discovery::Copilot;
use crate::host::Host;
use crate::opencode::sessions::driver::OpenCode;
use crate::qwen::sessions::discovery::Qwen;
use crate::spec::AgentSpec;

/// A host for each agent, with nothing followed yet.
pub fn all() -> Vec<Box<dyn Adapter>> {
    vec![
        Box::new(Host::new(Claude::default())),
        Box::new(Host::new(Codex::default())),
        Box::new(Host::new(Copilot::default())),
        Box::new(Host::new(Qwen::default())),
        Box::new(Host::new(OpenCode)),
    ]
}

pub fn specs() -> impl DoubleEndedIterator<Item = &'static AgentSpec> + Clone {
    static SPECS: std::sync::LazyLock<Vec<&AgentSpec>> =
        std::sync::LazyLock::new(|| all().iter().map(|adapter| adapter.spec()).collect());
    SPECS.iter().copied()
}

pub fn spec_of(agent: AgentId) -> Option<&'static AgentSpec> {
    specs().find(|spec| spec.id == agent)
}

/// What the person calls an agent.
pub fn name_of(agent: AgentId) -> &'static str {
    spec_of(agent)
        .map_or(Profile::UNKNOWN, |spec| spec.profile)
        .name
}
