use trueidle_tests::sandbox::count_running;
use trueidle_tests::sandboxed;
use trueidle_tests::stand_in::StandIn;

use super::{enter, shell, shows};

/// An agent chose it, and it must reach the command as it is.
const WILD: &str = r#"Run $(touch ran) `touch ran` "it's" a:b! *"#;

fn completes_live_names(program: &[&str], load: &str) {
    let mut agent = StandIn::start("workshop");
    let pane = shell(program, 200, 50);
    agent.run_shell("b1", WILD, "sleep 8601");
    agent.run_shell("b2", "Lint", "sleep 8602");
    enter(
        &pane,
        &format!("{load}; echo READY$((1+1))").replace("$((1+1))", "''2"),
    );
    shows(&pane, "READY2");
    for (typed, printed) in [
        (
            "trueidle ignore 'Ru\t",
            "Not waiting for \"Run $(touch ran)",
        ),
        (
            "trueidle ignore --undo \"Ru\t",
            "Waiting for \"Run $(touch ran)",
        ),
        ("trueidle stop Ru\t", "Stopped \"Run $(touch ran)"),
        ("trueidle stop --all wor\t", "Stopped 1 task."),
        ("trueidle rul\t", "There are no rules."),
    ] {
        enter(&pane, typed);
        shows(&pane, printed);
    }
    assert_eq!(
        (
            count_running("sleep 8601"),
            std::fs::exists("/tmp/home/ran").unwrap()
        ),
        (0, false)
    );
}

#[sandboxed]
fn bash_completes_live_names() {
    completes_live_names(&["bash", "--norc"], "source <(trueidle completions bash)");
}

#[sandboxed]
fn zsh_completes_live_names() {
    completes_live_names(
        &["zsh", "-f"],
        "autoload compinit; compinit -u; source <(trueidle completions zsh)",
    );
}

#[sandboxed]
fn fish_completes_live_names() {
    completes_live_names(
        &["fish", "--no-config"],
        "trueidle completions fish | source",
    );
}
