//! A running engine follows the settings file.

use std::fs;

use trueidle_tests::cli::{Watch, status, succeeds, tasks};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn edits_apply_at_once_and_a_huge_output_is_flagged_without_being_read() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start_in("/tmp/elsewhere", "shop");
    agent.run_shell("b1", "Build", "sleep 900");
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(
        "/tmp/home/.config/trueidle/settings.toml",
        "roots = ['/tmp/elsewhere']",
    )
    .unwrap();
    until("the new root", || tasks(&watch.latest()).len() == 1);

    let output = fs::OpenOptions::new()
        .append(true)
        .open(agent.output_of("b1"))
        .unwrap();
    output.set_len(200 << 20).unwrap();
    assert_eq!(
        tasks(&status())[0]["runaway"],
        "prints over 100 MiB a minute"
    );
    output.set_len(30 << 30).unwrap();
    std::io::Write::write_all(&mut &output, b"\nthe end\n").unwrap();
    assert_eq!(succeeds(&["output", "b1"]), "the end\n");
    watch.assert_alerts(&["runaway"]);
    until("its reason", || {
        tasks(&watch.latest())[0]["runaway"] == "has printed over 1 GiB"
    });

    fs::write("/tmp/home/.config/trueidle/settings.toml", "roots = [").unwrap();
    until("the problem", || {
        watch.latest()["problems"][0]
            .as_str()
            .is_some_and(|problem| problem.contains("line 1"))
    });
    assert_eq!(tasks(&watch.latest()).len(), 1);
}
