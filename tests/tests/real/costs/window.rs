//! Costs in the window.

use trueidle_tests::cli::{history, succeeds, task_id};
use trueidle_tests::desktop::TrayMenu;
use trueidle_tests::model::{monitor, shell};
use trueidle_tests::sandbox::DESKTOP;
use trueidle_tests::webdriver::Window;
use trueidle_tests::{sandboxed, until};

use super::{print_line, printing_on_demand};
use crate::plugin::scene::Scene;

#[sandboxed(rig(DESKTOP))]
fn an_opened_row_the_usage_page_and_the_settings_show_the_figures() {
    let window = Window::open(&[]);
    succeeds(&["settings", "runaway.tokens", "8000"]);
    let work = vec![
        monitor("Watch CI", &printing_on_demand("ci")),
        shell("Dev server", "sleep 900"),
    ];
    let scene = Scene::start(vec![("Set up", work)], &[]);
    until("the first entry", || !history().is_empty());
    scene.agent.submit("Set up");
    task_id("Watch CI");
    for line in 1..=8 {
        scene.await_end_of_turn();
        print_line("ci", line);
        until("the wake", || {
            scene.agent.model.times_told(&format!("ci line {line}")) == 1
        });
    }
    window.await_text(".task", "over the limit of 8k");
    window.await_text(".alarm", "≈$");
    window.screenshot("costs-list");

    window.let_rows_become_clickable();
    window.click(".task .what");
    window.await_text(".task-cost", "Cache read");
    window.await_element(".task-cost svg rect");
    window.screenshot("costs-opened");

    window.click("#open-usage");
    window.await_text("#usage-projects", "shop");
    window.await_text("#usage-tasks", "Watch CI");
    window.screenshot("costs-usage");
    window.click("#usage-close");

    succeeds(&["hooks", "uninstall", "claude-code"]);
    succeeds(&["settings", "budget.usd", "50"]);
    TrayMenu::find().click("Settings…");
    window.click("#settings[open] [aria-controls=limit-settings]");
    window.await_text("#budget-gaps", "a budget in dollars does not hold");
    window.screenshot("costs-settings");
}
