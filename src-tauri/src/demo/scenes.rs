//! What each of the demo's agents does.

pub struct Scene {
    pub project: &'static str,
    pub title: &'static str,
    pub tasks: &'static [Task],
    pub last_reply: &'static str,
    /// The agent asks whether it may write this file, and waits for good.
    pub asks_to_write: Option<&'static str>,
}

pub struct Task {
    pub id: &'static str,
    pub is_monitor: bool,
    pub description: &'static str,
    pub command: &'static str,
}

pub const SCENES: [Scene; 3] = [
    Scene {
        project: "api (demo)",
        title: "Drop legacy orders",
        tasks: &[],
        last_reply: "",
        asks_to_write: Some("migrations/0042_drop_orders.sql"),
    },
    Scene {
        project: "shop (demo)",
        title: "Fix checkout",
        tasks: &[
            Task {
                id: "bdemowatch",
                is_monitor: true,
                description: "Errors in deploy log",
                command: "while sleep 4; do echo 'ERROR upstream timed out'; done",
            },
            Task {
                id: "bdemobuild",
                is_monitor: false,
                description: "Build",
                command: "sleep 28; echo built",
            },
        ],
        last_reply: "The build passes, and checkout is **fixed**.",
        asks_to_write: None,
    },
    Scene {
        project: "docs (demo)",
        title: "Update the guide",
        tasks: &[Task {
            id: "bdemolinks",
            is_monitor: false,
            description: "Check the links",
            command: "sleep 12; echo 'install.md:14: 404 /downloads'; exit 1",
        }],
        last_reply: "All 12 pages build, but a link in `install.md` is dead.",
        asks_to_write: None,
    },
];
