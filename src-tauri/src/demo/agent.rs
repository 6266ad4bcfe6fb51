//! One stand-in agent: it starts its tasks, ends its turn, and wakes for each event and each end.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use trueidle_system::family::Family;
use trueidle_system::{ProcessTable, SystemTable, terminate};

use super::records::Records;

const THINKING: Duration = Duration::from_millis(900);

pub struct Scene {
    pub project: &'static str,
    pub title: &'static str,
    tasks: &'static [Task],
    last_reply: &'static str,
    /// It asks whether it may write this file, and waits for good.
    asks_to_write: Option<&'static str>,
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

enum News {
    Printed(&'static Task, String),
    Ended(&'static Task, bool),
    TrayGone,
}

/// Plays the scene that `folder` is named after.
pub fn play_agent(folder: &Path) -> anyhow::Result<()> {
    let scenes: &'static [Scene] = &SCENES;
    let scene =
        scenes.iter().find(|scene| folder.ends_with(scene.project)).context("there is no such demo scene")?;
    let played = play(scene, folder);
    let own_children = SystemTable.list()?.into_iter().filter(|entry| entry.parent == std::process::id());
    tauri::async_runtime::block_on(terminate(
        Family::of(own_children.map(|entry| entry.id)),
        Duration::from_secs(1),
    ))?;
    // The tray cannot do this if it was killed.
    if let (Ok(()), Some(scratch)) = (&played, folder.parent()) {
        super::remove_scratch(scratch);
    }
    played
}

fn play(scene: &'static Scene, folder: &Path) -> anyhow::Result<()> {
    let (sender, news) = mpsc::channel();
    let tray_gone = sender.clone();
    thread::spawn(move || {
        // Its end and a failure both mean that the tray has gone.
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        tray_gone.send(News::TrayGone)
    });
    let mut records = Records::create(folder, scene.title)?;
    records.typed_turn_began(scene.title)?;
    thread::sleep(THINKING);
    for task in scene.tasks {
        let output = folder.join(format!("tasks/{}.output", task.id));
        report_on(task, launch(task, &output)?, sender.clone());
        records.launched(task, &output)?;
    }
    let mut running = scene.tasks.len();
    match scene.asks_to_write {
        Some(file) => records.asked_to_write(&folder.join(file))?,
        None => records.turn_ended("That is under way. I will check back when it reports.", running)?,
    }
    loop {
        match news.recv()? {
            News::TrayGone => return Ok(()),
            News::Printed(task, line) => records.wake_began(task, &format!("<event>{line}</event>"))?,
            News::Ended(task, succeeded) => {
                running -= 1;
                records.wake_began(
                    task,
                    if succeeded { "<status>completed</status>" } else { "<status>failed</status>" },
                )?;
            }
        }
        thread::sleep(THINKING);
        records.turn_ended(if running == 0 { scene.last_reply } else { "Noted. Still waiting." }, running)?;
    }
}

fn launch(task: &Task, output: &Path) -> anyhow::Result<Box<dyn ChildWrapper>> {
    fs::create_dir_all(output.parent().context("an output file has a folder")?)?;
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!("eval {} < /dev/null && pwd -P >| /dev/null", shlex::try_quote(task.command)?));
    shell.stdin(Stdio::null()).stderr(Stdio::null());
    shell.stdout(if task.is_monitor { Stdio::piped() } else { File::create(output)?.into() });
    Ok(CommandWrap::from(shell).wrap(ProcessSession).spawn()?)
}

fn report_on(task: &'static Task, mut child: Box<dyn ChildWrapper>, news: Sender<News>) {
    thread::spawn(move || {
        for line in child
            .stdout()
            .take()
            .into_iter()
            .flat_map(|output| BufReader::new(output).lines())
            .map_while(Result::ok)
        {
            news.send(News::Printed(task, line))?;
        }
        news.send(News::Ended(task, child.wait().is_ok_and(|status| status.success())))
    });
}
