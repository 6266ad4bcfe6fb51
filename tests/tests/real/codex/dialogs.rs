//! What waits for the person in the real Codex, with no setting changed.

use serde_json::json;
use trueidle_tests::cli::{Watch, await_state, sessions, status};
use trueidle_tests::codex::{Codex, SANDBOXED, submit, terminals};
use trueidle_tests::model::{held, release, say, thinks};
use trueidle_tests::waiting::{PATIENCE, within};
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn an_approval_outside_the_daemon_is_read_from_the_rollout_and_notifies_after_a_minute() {
    let deploy = format!("touch /tmp/deployed; {}", held("deploy"));
    let call = json!({"cmd": deploy, "sandbox_permissions": "require_escalated", "justification": "May I?", "yield_time_ms": 30_000});
    let codex = Codex::prepare(SANDBOXED, vec![("Deploy it", vec![terminals(&[call])])]);
    codex.ask_for_approvals();
    let watch = Watch::start(&[]);
    let pane = codex.open(&["--no-daemon"], "Deploy it");
    watch.assert_alerts(&["needs_input"]);
    let question = status()["sessions"][0]["question"].take();
    assert_eq!(
        (&question["text"], &question["guessed"]),
        (&json!(deploy), &json!(false))
    );

    let reminder = within(2 * PATIENCE, || {
        watch.lines_of_type("alert").get(1).cloned()
    })
    .unwrap();
    assert_eq!(
        (&reminder["kind"], &reminder["text"]),
        (&json!("waiting"), &json!("Needs approval to run touch."))
    );
    pane.press("y");
    // Its time to yield is long over, so the turn goes on without it.
    await_state("background");
    release("deploy");
    watch.assert_alerts(&["needs_input", "waiting", "done"]);
}

#[sandboxed]
fn a_plan_is_a_question_until_the_next_turn() {
    let plan = say("<proposed_plan>\nAdd a basket page.\n</proposed_plan>");
    let codex = Codex::prepare(SANDBOXED, vec![("Plan it", vec![plan])]);
    let watch = Watch::start(&[]);
    let pane = codex.open(&[], "Say hello");
    watch.assert_alerts(&["done"]);
    submit(&pane, "/plan");
    until("plan mode", || pane.screen().contains("Plan mode"));
    submit(&pane, "Plan it");
    until("the dialog", || {
        pane.screen().contains("Implement this plan?")
    });
    watch.assert_alerts(&["done", "needs_input"]);
    pane.press("Enter");
    watch.assert_alerts(&["done", "needs_input", "done"]);
}

#[sandboxed]
fn a_side_chat_does_not_alert_and_is_listed_only_while_it_works() {
    let rules = vec![
        ("Where is it", vec![thinks("side"), say("In the cart.")]),
        ("Build it", vec![thinks("build"), say("Built.")]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    let watch = Watch::start(&[]);
    let pane = codex.open(&[], "Build it");
    until("its turn", || {
        watch.latest()["sessions"][0]["state"] == "working"
    });
    submit(&pane, "/side Where is it?");
    until("the side chat", || sessions(&watch.latest()).len() == 2);
    release("side");
    until("its end", || sessions(&watch.latest()).len() == 1);
    release("build");
    watch.assert_alerts(&["done"]);
    assert_eq!(watch.lines_of_type("alert")[0]["text"], "Built.");
}
