//! What "Stop everything" would end.

use serde::Serialize;
use trueidle_lifecycle::TaskRef;

use crate::{SessionView, Snapshot, TaskView, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Everything {
    pub question: String,
    pub tasks: Vec<TaskToStop>,
    pub what_stays: &'static str,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct TaskToStop {
    pub target: TaskRef,
    pub session: String,
    /// With its ports.
    pub name: String,
    /// Why it is expected to go on running.
    pub obstacle: Option<String>,
}

impl Snapshot {
    /// `None` if nothing runs on this machine but agents and durable crons.
    pub fn everything(&self) -> Option<Everything> {
        let mut tasks = Vec::new();
        for session in self
            .in_order()
            .into_iter()
            .filter_map(|listed| listed.session())
        {
            let covered = session
                .tasks
                .iter()
                .filter(|task| is_covered(session, task));
            tasks.extend(covered.map(|task| TaskToStop::of(session, task)));
        }
        let count = tasks.iter().filter(|task| task.obstacle.is_none()).count();
        let question = match count {
            0 => "None of these tasks can be stopped from here".into(),
            _ => format!("Stop {}?", text::counted(count, "task", "tasks")),
        };
        (!tasks.is_empty()).then_some(Everything {
            question,
            tasks,
            what_stays: "Whatever they leave running ends too. The agents stay and go on working, and crons that are saved in a project are kept.",
        })
    }

    pub fn has_anything_to_stop(&self) -> bool {
        let has_one =
            |session: &SessionView| session.tasks.iter().any(|task| is_covered(session, task));
        self.sessions.iter().any(has_one)
    }
}

fn is_covered(session: &SessionView, task: &TaskView) -> bool {
    session.machine.is_none() && !task.durable && !task.inherited
}

impl TaskToStop {
    fn of(session: &SessionView, task: &TaskView) -> Self {
        let ports = task.ports.iter().map(|port| format!(" :{port}"));
        Self {
            target: task.target(session),
            session: session.label.clone(),
            name: task.short_name() + &String::from_iter(ports),
            obstacle: task
                .why_not_stoppable
                .clone()
                .filter(|_| !session.stops_with_its_twins(task)),
        }
    }
}
