//! Draws a step that is possible now.

use trueidle_harness::other_agents::Agent;

use super::{Order, Step, Truth};
use crate::dice::Dice;
use crate::job::{Command, Shape};

pub(super) fn step(dice: &mut Dice, truth: &Truth) -> Step {
    let mut steps = vec![(1, Step::RestartWatch)];
    let running = || {
        truth
            .sessions
            .iter()
            .enumerate()
            .filter(|(_, session)| session.is_running)
    };
    if running().count() < 2 {
        steps.extend([Agent::Copilot, Agent::Qwen].map(|agent| (6, Step::Open(agent))));
    }
    for (session, _) in running() {
        let tasks = truth.running_tasks(session);
        let shapes = [
            Shape::Plain,
            Shape::Piped,
            Shape::Exec,
            Shape::Stubborn,
            Shape::Setsid,
            Shape::DoubleFork,
        ];
        // With so few names there are twins.
        let command = Command {
            name: dice.below(2),
            shape: dice.pick(shapes.map(|shape| (1, shape))),
        };
        let orders = [
            (1, Order::Reply),
            (usize::from(tasks.is_empty()), Order::Fail),
            (5, Order::Shell(command)),
            (3, Order::OwnKind(command)),
            (2, Order::Subagent),
        ];
        steps.extend(orders.map(|(weight, order)| (weight, Step::Prompt { session, order })));
        if !tasks.is_empty() {
            let all_can_stop = tasks.iter().all(|task| truth.tasks[*task].job.is_some());
            steps.push((2 * usize::from(all_can_stop), Step::StopAll { session }));
            // A detached shell ends by itself a minute after its Copilot.
            let all_would_stay = tasks.iter().all(|task| !truth.tasks[*task].is_detached);
            steps.extend([
                (1, Step::Reset { session }),
                (usize::from(all_would_stay), Step::Kill { session }),
            ]);
        }
    }
    for (task, facts) in truth
        .tasks
        .iter()
        .enumerate()
        .filter(|(_, task)| task.is_running)
    {
        // What forks away would outlive its task's own end, as a leftover.
        steps.push((
            4 * usize::from(!matches!(facts.job, Some((_, Shape::DoubleFork)))),
            Step::End {
                task,
                code: dice.pick([(3, 0), (1, 3)]),
            },
        ));
        steps.extend(facts.job.as_ref().map(|_| (3, Step::Stop { task })));
    }
    dice.pick(steps)
}
