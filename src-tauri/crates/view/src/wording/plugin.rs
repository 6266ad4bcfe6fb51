//! The offer of the plugin, which is made once for an agent.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Offer;
use crate::{SessionView, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct PluginOffer {
    pub reason: String,
    pub offer: Offer,
}

impl Snapshot {
    /// One for each agent and machine where a listed task would gain by the plugin.
    pub fn plugin_offers(&self, is_installed_here: bool) -> Vec<PluginOffer> {
        let mut offered = BTreeSet::new();
        self.sessions
            .iter()
            .filter_map(|session| Some((session, session.plugin_offer(is_installed_here)?)))
            .filter(|(session, _)| offered.insert((session.agent, &session.machine)))
            .map(|(_, offer)| offer)
            .collect()
    }
}

impl SessionView {
    pub fn plugin_offer(&self, is_installed_here: bool) -> Option<PluginOffer> {
        if self.disconnected_since.is_some() {
            return None;
        }
        let has_plugin = if self.machine.is_some() {
            self.has_helper
        } else {
            is_installed_here
        };
        let lacks_plugin = self.profile.loading_the_plugin.is_some() && !has_plugin;
        let agent = match &self.machine {
            Some(machine) => format!("{} on {machine}", self.profile.name),
            None => self.profile.name.to_owned(),
        };
        let reason = if self.tasks.iter().any(|task| task.needs_plugin) {
            format!("Some tasks of {agent} have a Stop only with the plugin.")
        } else if lacks_plugin && self.tasks.iter().any(|task| task.restarted) {
            format!("{agent} restarted a task that you stopped. The plugin tells it not to.")
        } else {
            return None;
        };
        let full_label = format!("Install plugin for {agent}");
        Some(PluginOffer {
            reason,
            offer: self.offer_plugin().in_full(full_label),
        })
    }
}
