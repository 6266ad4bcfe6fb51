//! `usage`.

use trueidle_engine::{Client, Request, now};
use trueidle_view::text::{amount, dollars, one_line};
use trueidle_view::usage_report::{Split, UsageReport};
use trueidle_view::wording::plan_limits_in_words;

use crate::fit::{self, Cell, Table};
use crate::look::Look;
use crate::output::{self, BOLD, DIM, PLAIN};

const NAME_CHARACTERS: usize = 60;
const FIGURE_WIDTH: usize = "BACKGROUND".len();

pub async fn usage(json: bool, days: Option<u32>) -> anyhow::Result<()> {
    let client = Look::here()?.into_client();
    let report: Box<UsageReport> = client.fetch(Request::Usage { days }).await?;
    if json {
        output::json(&report);
        return Ok(());
    }
    if report.days.is_empty() {
        output::line(
            "No usage is known. It comes from the history, which the tray, `top`, `watch` and `wait` write.",
        );
    } else {
        print_days(&report);
        print_tasks(&report);
    }
    let limits = plan_limits_in_words(&report.plan_limits, trueidle_agents::name_of, now());
    if !limits.is_empty() {
        output::line("");
    }
    for line in &limits {
        output::line(line);
    }
    for problem in &report.problems {
        output::warn(problem);
    }
    Ok(())
}

fn print_days(report: &UsageReport) {
    let has_money = report.total.usage.cost_usd.is_some();
    let headings = [
        "TYPED",
        "BACKGROUND",
        "TOKENS",
        if has_money { "ESTIMATE" } else { "" },
    ];
    let figures = |split: &Split| {
        let tokens = [split.typed, split.background, split.usage];
        let [typed, background, all] = tokens.map(|usage| amount(usage.total_tokens()));
        [typed, background, all, split.money()]
    };
    let row = |style, names: [&str; 2], figures: [String; 4]| {
        let figures = figures.map(|figure| Cell::new(style, &figure).flush_right(FIGURE_WIDTH));
        Vec::from_iter(
            names
                .map(|name| Cell::new(style, name))
                .into_iter()
                .chain(figures),
        )
    };
    let mut rows = vec![row(DIM, ["DAY", "PROJECT"], headings.map(str::to_owned))];
    for day in &report.days {
        if day.projects.len() > 1 {
            rows.push(row(BOLD, [&day.day, "all"], figures(&day.split)));
        }
        for project in &day.projects {
            let name = one_line(&project.project, NAME_CHARACTERS);
            rows.push(row(PLAIN, [&day.day, &name], figures(&project.split)));
        }
    }
    rows.push(row(BOLD, ["Total", ""], figures(&report.total)));
    for line in Table::new(rows).fit(fit::width(), &[(1, 12)]).lines() {
        output::line(&line);
    }
}

fn print_tasks(report: &UsageReport) {
    if report.costliest_tasks.is_empty() {
        return;
    }
    output::line(&format!("\n{DIM}COSTLIEST TASKS{DIM:#}"));
    let rows = report.costliest_tasks.iter().map(|task| {
        vec![
            Cell::new(PLAIN, &one_line(&task.description, NAME_CHARACTERS)),
            Cell::new(DIM, task.kind.name()),
            Cell::new(DIM, &one_line(&task.project, NAME_CHARACTERS)),
            Cell::new(PLAIN, &amount(task.usage.total_tokens())).flush_right(8),
            Cell::new(PLAIN, &task.usage.cost_usd.map(dollars).unwrap_or_default()).flush_right(8),
        ]
    });
    for line in Table::new(rows)
        .fit(fit::width(), &[(2, 12), (0, 16)])
        .lines()
    {
        output::line(&line);
    }
}
