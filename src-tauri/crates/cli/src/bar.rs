//! What a status bar shows: `--line` and `--waybar`.

use trueidle_view::text::one_line;
use trueidle_view::wording::Urgency;
use trueidle_view::{Section, Snapshot};

const MOST_TOOLTIP_LINES: usize = 24;

/// Nothing in it changes with the time alone, so `watch` need not print it each second.
pub fn waybar(snapshot: &Snapshot) -> serde_json::Value {
    let class = match snapshot.urgency() {
        Urgency::NeedsYou => "needs-you",
        Urgency::Runaway => "runaway",
        Urgency::Unseen => "unseen",
        Urgency::Waiting => "running",
        Urgency::Working => "working",
        Urgency::Offline => "offline",
        Urgency::Idle => "idle",
    };
    serde_json::json!({"text": snapshot.line(), "tooltip": tooltip(snapshot), "class": class})
}

fn tooltip(snapshot: &Snapshot) -> String {
    let mut lines: Vec<_> = snapshot
        .problems
        .iter()
        .map(|problem| one_line(problem, 100))
        .collect();
    for listed in snapshot
        .in_order()
        .into_iter()
        .filter(|listed| listed.section() != Section::Idle)
    {
        lines.push(format!(
            "{}: {}",
            one_line(listed.label(), 60),
            listed.state()
        ));
        let tasks = listed
            .session()
            .into_iter()
            .flat_map(|session| &session.tasks);
        lines.extend(tasks.map(|task| match task.runaway {
            Some(_) => format!("  Runaway: {}", task.short_name()),
            None => format!("  {}", task.short_name()),
        }));
    }
    lines.extend(snapshot.idle_sessions());
    if lines.len() > MOST_TOOLTIP_LINES {
        lines.truncate(MOST_TOOLTIP_LINES - 1);
        lines.push("…".into());
    }
    let text = if lines.is_empty() {
        snapshot.no_sessions().into()
    } else {
        lines.join("\n")
    };
    // Waybar reads it as Pango markup.
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
