//! What each of the demo's agents does.

pub struct Scene {
    pub project: &'static str,
    pub title: &'static str,
    pub agent: Agent,
    /// What its first turn reads from the cache.
    pub tokens: u64,
    pub tasks: &'static [Task],
    pub then: Then,
}

#[derive(PartialEq)]
pub enum Agent {
    Claude,
    /// It starts no tasks, and only thinks or replies.
    Codex,
}

/// What follows the start of its tasks.
pub enum Then {
    Replies(&'static str),
    /// The second reply comes once its last task has ended.
    RepliesTwice(&'static str, &'static str),
    Fails(&'static str),
    /// These three go on for good.
    Thinks,
    Edits(&'static str),
    AsksToRun(&'static str),
    Quits,
    /// It has had no prompt at all.
    Waits,
}

pub struct Task {
    pub id: &'static str,
    /// What each of a monitor's wakes costs. `None` for a shell.
    pub tokens_per_wake: Option<u64>,
    pub description: &'static str,
    pub command: &'static str,
}

const fn shell(id: &'static str, description: &'static str, command: &'static str) -> Task {
    Task {
        id,
        tokens_per_wake: None,
        description,
        command,
    }
}

const fn monitor(task: Task, tokens_per_wake: u64) -> Task {
    Task {
        tokens_per_wake: Some(tokens_per_wake),
        ..task
    }
}

/// Shell functions that stand in for the programs in the tasks' commands, so that no real one runs.
pub const TOOLS: &str = r#"
tail() { while sleep 2; do echo 'WARN upstream timed out'; done; }
grep() { while read -r line; do echo "$line"; done; }
gh() { while echo 'build  pending'; do sleep 45; done; }
docker() { for step in 1 2 3 4 5 6 7 8 9; do echo "Step $step/9"; sleep 60; done; }
cargo() { echo 'test result: ok. 212 passed'; sleep 86400; }
make() { echo 'Building 48 pages'; sleep 40; echo 'Done'; }
npm() { [ "$2" = dev ] && port=5173 || port=3000; "$DEMO_PROGRAM" --demo-server $port; }
"#;

const CHECKOUT_REPLY: &str = "## Rounding is fixed

Each line was rounded by itself, so a cart could be off by a cent. `Cart::total` now rounds once.

- The tax is added before rounding
- Three tests cover carts with discounts

```rust
let total = lines.iter().map(Line::exact).sum::<Decimal>().round_dp(2);
```

All 212 tests pass. Shall I open the pull request?";

const fn claude(project: &'static str, title: &'static str, tokens: u64, then: Then) -> Scene {
    Scene {
        project,
        title,
        agent: Agent::Claude,
        tokens,
        tasks: &[],
        then,
    }
}

pub static SCENES: [Scene; 12] = [
    Scene {
        tasks: &[monitor(
            shell(
                "bdemolog",
                "Errors in deploy log",
                "tail -f deploy.log | grep WARN",
            ),
            620_000,
        )],
        ..claude(
            "api",
            "Deploy 2.4",
            410_000,
            Then::Replies("Deployed. I am watching the log."),
        )
    },
    claude(
        "billing",
        "Release 2.4",
        530_000,
        Then::AsksToRun("git push --force origin main"),
    ),
    Scene {
        tasks: &[
            monitor(
                shell("bdemoci", "CI checks on PR 812", "gh pr checks --watch"),
                240_000,
            ),
            shell("bdemoimage", "Build the release image", "docker build ."),
        ],
        ..claude(
            "worker",
            "Retry failed jobs",
            960_000,
            Then::Replies("Pushed. I will report when CI has run."),
        )
    },
    Scene {
        tasks: &[shell(
            "bdemowatch",
            "Tests on each save",
            "cargo watch -x test",
        )],
        ..claude(
            "search",
            "Rebuild the index",
            3_800_000,
            Then::Edits("index/schema.rs"),
        )
    },
    Scene {
        agent: Agent::Codex,
        ..claude("mobile", "Upgrade the pods", 640_000, Then::Thinks)
    },
    Scene {
        tasks: &[shell("bdemodev", "Dev server", "npm run dev")],
        ..claude("shop", "Add dark mode", 2_000_000, Then::Thinks)
    },
    Scene {
        tasks: &[shell("bdemopreview", "Preview the site", "npm run preview")],
        ..claude("docs", "Update the guide", 180_000, Then::Quits)
    },
    Scene {
        tasks: &[shell("bdemosite", "Build the site", "make site")],
        ..claude(
            "blog",
            "Publish the release notes",
            320_000,
            Then::RepliesTwice(
                "The site is building.",
                "All 48 pages build, and the post is ready.",
            ),
        )
    },
    claude(
        "checkout",
        "Fix rounding",
        1_400_000,
        Then::Replies(CHECKOUT_REPLY),
    ),
    claude(
        "reports",
        "Weekly numbers",
        90_000,
        Then::Fails("The API is overloaded."),
    ),
    Scene {
        agent: Agent::Codex,
        ..claude(
            "infra",
            "Move to the new VPC",
            770_000,
            Then::Replies("The Terraform plan is clean."),
        )
    },
    claude("notes", "Tidy the wiki", 0, Then::Waits),
];
