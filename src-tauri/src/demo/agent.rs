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
use super::scenes::{SCENES, Task};
use super::scratch;
use crate::demo::scenes::Scene;

const THINKING: Duration = Duration::from_millis(900);

enum TaskEvent {
    Printed(&'static Task, String),
    Ended(&'static Task, bool),
    TrayGone,
}

/// Plays the scene that `folder` is named after.
pub fn play_agent(folder: &Path) -> anyhow::Result<()> {
    let scenes: &'static [Scene] = &SCENES;
    let scene = scenes
        .iter()
        .find(|scene| folder.ends_with(scene.project))
        .context("there is no such demo scene")?;
    let played = play(scene, folder);
    let own_children = SystemTable
        .list()?
        .into_iter()
        .filter(|entry| entry.parent == std::process::id());
    tauri::async_runtime::block_on(terminate(
        Family::of(own_children.map(|entry| entry.id)),
        Duration::from_secs(1),
    ))?;
    // The tray cannot do this if it was killed.
    if let (Ok(()), Some(scratch)) = (&played, folder.parent()) {
        scratch::remove(scratch);
    }
    played
}

fn play(scene: &'static Scene, folder: &Path) -> anyhow::Result<()> {
    let (sender, news) = mpsc::channel();
    let tray_gone = sender.clone();
    thread::spawn(move || {
        // The end of the input and a failure to read it both mean that the tray has gone.
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        tray_gone.send(TaskEvent::TrayGone)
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
        None => records.turn_ended(
            "That is under way. I will check back when it reports.",
            running,
        )?,
    }
    loop {
        match news.recv()? {
            TaskEvent::TrayGone => return Ok(()),
            TaskEvent::Printed(task, line) => {
                records.wake_began(task, &format!("<event>{line}</event>"))?
            }
            TaskEvent::Ended(task, succeeded) => {
                running -= 1;
                records.wake_began(
                    task,
                    if succeeded {
                        "<status>completed</status>"
                    } else {
                        "<status>failed</status>"
                    },
                )?;
            }
        }
        thread::sleep(THINKING);
        records.turn_ended(
            if running == 0 {
                scene.last_reply
            } else {
                "Noted. Still waiting."
            },
            running,
        )?;
    }
}

fn launch(task: &Task, output: &Path) -> anyhow::Result<Box<dyn ChildWrapper>> {
    fs::create_dir_all(output.parent().context("an output file has a folder")?)?;
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(
        "eval {} < /dev/null && pwd -P >| /dev/null",
        shlex::try_quote(task.command)?
    ));
    shell.stdin(Stdio::null()).stderr(Stdio::null());
    shell.stdout(if task.is_monitor {
        Stdio::piped()
    } else {
        File::create(output)?.into()
    });
    Ok(CommandWrap::from(shell).wrap(ProcessSession).spawn()?)
}

fn report_on(task: &'static Task, mut child: Box<dyn ChildWrapper>, news: Sender<TaskEvent>) {
    thread::spawn(move || {
        for line in child
            .stdout()
            .take()
            .into_iter()
            .flat_map(|output| BufReader::new(output).lines())
            .map_while(Result::ok)
        {
            news.send(TaskEvent::Printed(task, line))?;
        }
        news.send(TaskEvent::Ended(
            task,
            child.wait().is_ok_and(|status| status.success()),
        ))
    });
}
