//! What sessions and tasks cost, against what the scripted model has served, and the budget.

mod budget;
mod conversations;
mod keep_awake;
mod money;
mod wakes;
mod window;

use serde_json::Value;
use trueidle_tests::cli::{Watch, status, tasks};
use trueidle_tests::tokens::Tokens;
use trueidle_tests::waiting::{PATIENCE, within};

/// Waits until `watch` and a fresh `status` both give the tokens that are expected of the object
/// which `find` picks. Returns that object.
#[track_caller]
pub fn await_tokens(
    watch: &Watch,
    find: impl Fn(&Value) -> Option<Value>,
    expected: impl Fn() -> Tokens,
) -> Value {
    let read = || [watch.latest(), status()].map(|snapshot| find(&snapshot).unwrap_or_default());
    let counts = |objects: &[Value; 2]| objects.each_ref().map(|it| Tokens::of_usage(&it["usage"]));
    let found = within(PATIENCE, || {
        Some(read()).filter(|objects| !objects[0].is_null() && counts(objects) == [expected(); 2])
    });
    let objects = found.unwrap_or_else(read);
    assert_eq!(counts(&objects), [expected(); 2], "{objects:?}");
    objects[0].clone()
}

fn first_session(snapshot: &Value) -> Option<Value> {
    snapshot["sessions"].get(0).cloned()
}

fn row(description: &str) -> impl Fn(&Value) -> Option<Value> {
    move |snapshot| {
        tasks(snapshot)
            .into_iter()
            .find(|task| task["description"] == description)
    }
}

/// A command that prints one line for each file `/tmp/NAME.N`, from 1 on.
fn printing_on_demand(name: &str) -> String {
    format!(
        "n=1; while :; do if rm /tmp/{name}.$n 2>/dev/null; then echo {name} line $n; n=$((n+1)); fi; sleep 0.1; done"
    )
}

fn print_line(name: &str, number: u32) {
    std::fs::write(format!("/tmp/{name}.{number}"), "").unwrap();
}
