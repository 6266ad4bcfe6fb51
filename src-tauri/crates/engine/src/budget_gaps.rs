//! What a budget cannot do for the agents that are installed, for the settings page and `doctor`.

use crate::places::every_agent;
use crate::{Budget, Places, plugin};

/// Whole sentences. There are none while no budget is set.
pub fn budget_gaps(places: &Places, budget: &Budget) -> Vec<String> {
    let mut gaps = Vec::new();
    if *budget == Budget::default() {
        return gaps;
    }
    for spec in every_agent() {
        let roots = places.roots_of(spec, &every_agent());
        if !roots.iter().any(|root| root.is_dir()) {
            continue;
        }
        let own = spec.profile.budget_gaps;
        if own.are_closed_by_the_plugin {
            let status = plugin::status(places, plugin::Choice::Only(&[spec.id]));
            if !status.is_empty() && status.iter().all(|(_, is_installed)| *is_installed) {
                continue;
            }
        }
        let money = own.money.filter(|_| budget.usd > 0.);
        for gap in [money, own.stopping].into_iter().flatten() {
            gaps.push(format!("{} {gap}", spec.profile.name));
        }
    }
    gaps
}
