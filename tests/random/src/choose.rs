//! Draws the next step from those that are possible. The weights favour ending work over starting
//! it, so that sessions often come to rest.

use crate::dice::Dice;
use crate::job::{Command, Shape};
use crate::step::{Action, Agent, Call, Ending, Order, Setup, Step};
use crate::truth::{Life, Role, Session, Truth};
use crate::{accident, clock};

const MOST_SESSIONS: usize = 3;
/// A session with much work seldom rests.
const MOST_WORK: usize = 4;
/// For one more, Codex would unload a subagent that has finished, or refuse.
const MOST_CODEX_SUBAGENTS: usize = 3;

type Choices = Vec<(usize, Action)>;

pub fn setup(dice: &mut Dice) -> Setup {
    Setup {
        codex_is_sandboxed: dice.one_in(3),
        has_the_plugin: dice.one_in(2),
        watches_from_the_start: !dice.one_in(3),
    }
}

pub fn step(dice: &mut Dice, truth: &Truth) -> Step<Action> {
    let mut choices = openings(dice, truth);
    for (index, session) in truth.running_sessions() {
        choices.extend(of_session(dice, truth, index, session));
    }
    for job in 0..truth.jobs.len() {
        choices.extend(of_job(dice, truth, job));
    }
    choices.extend(of_subagents(truth));
    let seconds = clock::draw_step(dice);
    choices.push((3, Action::SetClock { seconds }));
    if truth.is_watched {
        choices.extend([(3, Action::RestartWatch), (1, Action::EndWatch)]);
    } else {
        choices.push((25, Action::StartWatch));
    }
    // After a minute Claude Code moves a foreground command to the background, so that a
    // subagent's report can reach the model.
    let mut sessions = truth.running_sessions();
    if let Some((session, _)) = sessions.find(|(_, facts)| facts.keeps_a_report_waiting()) {
        choices = vec![(1, Action::EndTurn { session })];
    }
    let action = dice.pick(choices);
    let can_freeze = truth.is_watched
        && !matches!(
            action,
            Action::RestartWatch | Action::EndWatch | Action::SetClock { .. }
        );
    let accident = accident::draw(dice);
    Step {
        action,
        is_frozen: can_freeze && dice.one_in(7),
        accident,
    }
}

fn openings(dice: &mut Dice, truth: &Truth) -> Choices {
    let weight = match truth.running_sessions().count() {
        0 => 40,
        1 => 4,
        MOST_SESSIONS.. => return Vec::new(),
        _ => 1,
    };
    let agent = dice.pick([
        (3, Agent::Claude),
        (1, Agent::CodexAlone),
        (1, Agent::CodexInDaemon),
    ]);
    let mut choices = vec![(
        weight,
        Action::Open {
            agent,
            order: order(dice, truth, agent, None),
        },
    )];
    let is_open = |id| {
        truth
            .running_sessions()
            .any(|(_, session)| session.conversation == id)
    };
    let mut ended = truth
        .sessions
        .iter()
        .enumerate()
        .filter(|(_, session)| session.life != Life::Running && session.is_saved);
    if let Some((session, facts)) =
        ended.rfind(|(_, candidate)| !is_open(candidate.conversation.as_str()))
    {
        choices.push((
            weight,
            Action::Resume {
                session,
                order: order(dice, truth, facts.agent, None),
            },
        ));
    }
    choices
}

fn of_session(dice: &mut Dice, truth: &Truth, session: usize, facts: &Session) -> Choices {
    let is_claude = facts.agent == Agent::Claude;
    let is_at_work = truth.is_at_work(session);
    let ending = if is_at_work { 2 } else { 1 };
    let mut choices = vec![
        (ending, Action::Reset { session }),
        (ending, Action::Kill { session }),
    ];
    let has_module = truth.has_module(session);
    let has_other_work = truth.subagents_of(session).count() + facts.schedules.len() > 0;
    if truth
        .tasks_of(session)
        .any(|(_, job)| job.is_background_task())
        || (has_module && has_other_work)
    {
        choices.push((4, Action::StopAll { session }));
    }
    if has_module {
        choices.extend(
            (0..facts.schedules.len())
                .map(|schedule| (12, Action::StopSchedule { session, schedule })),
        );
    }
    if facts.turn.is_some() {
        choices.push((16, Action::EndTurn { session }));
        // News that waits would start a turn at once, and whose doing that rest is would be a
        // matter of taste.
        if facts.news.is_empty() && !facts.is_asking() {
            let interrupt = if truth.can_be_asked(session) { 16 } else { 2 };
            choices.extend([
                (12, Action::Escape { session }),
                (interrupt, Action::Interrupt { session }),
            ]);
        }
        return choices;
    }
    let own_jobs = truth
        .tasks_of(session)
        .filter(|(_, job)| job.is_background_task() && job.subagent.is_none());
    if let [ended, .., stopped] = own_jobs.map(|(job, _)| job).collect::<Vec<_>>()[..]
        && is_claude
        && facts.news.is_empty()
    {
        choices.push((20, Action::StopDuringAWake { ended, stopped }));
    }
    let order = order(dice, truth, facts.agent, Some(session));
    choices.push((
        if is_at_work { 10 } else { 24 },
        Action::Prompt { session, order },
    ));
    // Codex's daemon goes on with a thread that the person has left, until a timer unloads it.
    if facts.agent != Agent::CodexInDaemon {
        choices.push((1, Action::Quit { session }));
    }
    if is_claude {
        choices.push((2 * ending, Action::Clear { session }));
    }
    let has_room = truth.running_sessions().count() < MOST_SESSIONS && facts.terminals.len() == 1;
    // Codex refuses a thread that another process holds.
    if has_room && facts.is_saved && facts.agent != Agent::CodexAlone {
        choices.push((ending, Action::OpenTwice { session }));
    }
    choices
}

fn of_job(dice: &mut Dice, truth: &Truth, job: usize) -> Choices {
    let facts = &truth.jobs[job];
    let mut choices = Vec::new();
    if facts.is_background_task() {
        choices.push((
            10,
            Action::EndJob {
                job,
                code: dice.pick([(3, 0), (1, 1)]),
            },
        ));
        choices.extend([(6, Action::Stop { job }), (2, Action::Bystand { job })]);
        if facts.role == Role::Monitor {
            choices.push((3, Action::Tick { job }));
        }
    } else if !facts.is_task && !facts.body.is_empty() {
        if facts.takes_orders() {
            choices.push((3, Action::EndJob { job, code: 0 }));
        }
        choices.push((5, Action::Stop { job }));
    }
    if !facts.daemon.is_empty() && facts.body.is_empty() {
        choices.push((2, Action::EndDaemon { job }));
        choices.push((3, Action::StopDaemon { job }));
    }
    choices
}

fn of_subagents(truth: &Truth) -> Choices {
    let mut choices = Vec::new();
    for (subagent, facts) in truth
        .subagents
        .iter()
        .enumerate()
        .filter(|(_, subagent)| subagent.is_running)
    {
        choices.push((12, Action::EndSubagent { subagent }));
        // The rows of two MCP calls look alike.
        let calls = truth
            .subagents_of(facts.session)
            .filter(|(_, other)| other.report().is_none())
            .count();
        if truth.can_be_asked(facts.session) && (facts.report().is_some() || calls == 1) {
            choices.push((10, Action::StopSubagent { subagent }));
            if truth.has_module(facts.session) {
                choices.push((8, Action::FailToStop { subagent }));
            }
        }
    }
    choices
}

fn order(dice: &mut Dice, truth: &Truth, agent: Agent, session: Option<usize>) -> Order {
    let work = session.map_or(0, |index| {
        truth.tasks_of(index).count() + truth.subagents_of(index).count()
    });
    let schedules = session.map_or(0, |index| truth.sessions[index].schedules.len());
    let commands = Commands::new(truth, agent);
    let mut replies: Vec<Vec<Call>> = Vec::new();
    if schedules > 0 && !dice.one_in(4) {
        replies.push(
            (0..schedules)
                .map(|schedule| Call::Unschedule { schedule })
                .collect(),
        );
    }
    let own_tasks = session
        .into_iter()
        .flat_map(|index| truth.tasks_of(index))
        .filter(|(_, job)| job.subagent.is_none());
    if let Some((job, _)) = own_tasks
        .last()
        .filter(|_| agent == Agent::Claude && dice.one_in(6))
    {
        replies.push(vec![Call::TaskStop { job }]);
    }
    let count = dice
        .pick([(3, 0), (5, 1), (3, 2), (2, 3)])
        .min(MOST_WORK.saturating_sub(work));
    let mut calls: Vec<Call> = Vec::new();
    let mut subagents = truth
        .subagents
        .iter()
        .filter(|subagent| Some(subagent.session) == session)
        .count();
    for _ in 0..count {
        let call = match calls.last() {
            Some(Call::Shell(command)) if dice.one_in(2) => Call::Shell(*command),
            Some(Call::Monitor(command)) if dice.one_in(2) => Call::Monitor(*command),
            _ => call(
                dice,
                &commands,
                agent == Agent::Claude || subagents < MOST_CODEX_SUBAGENTS,
            ),
        };
        subagents += usize::from(matches!(call, Call::Subagent { .. }));
        if !calls.is_empty() && dice.one_in(3) {
            replies.push(std::mem::take(&mut calls));
        }
        calls.push(call);
    }
    replies.extend(Some(calls).filter(|calls| !calls.is_empty()));
    let command = commands.draw(dice, Role::Foreground);
    let mut endings = vec![
        (100, Ending::Reply),
        (20, Ending::Think),
        (12, Ending::Question),
    ];
    if agent == Agent::Claude {
        // A reminder is rare, since it can take a minute.
        endings.extend([(20, Ending::Foreground(command)), (3, Ending::Reminder)]);
    } else {
        endings.push((12, Ending::Escaped(command)));
    }
    let ending = dice.pick(endings);
    Order { replies, ending }
}

fn call(dice: &mut Dice, commands: &Commands, may_delegate: bool) -> Call {
    let shell = Call::Shell(commands.draw(dice, Role::Shell));
    let shells = (0..dice.pick([(2, 0), (3, 1), (1, 2)]))
        .map(|_| commands.draw(dice, Role::Shell))
        .collect();
    let mut choices = vec![(10, shell)];
    if may_delegate {
        choices.push((
            4,
            Call::Subagent {
                shells,
                reports_at_once: dice.one_in(3),
            },
        ));
    }
    if commands.agent == Agent::Claude {
        choices.push((6, Call::Monitor(commands.draw(dice, Role::Monitor))));
        choices.extend([
            (2, Call::Workflow),
            (2, Call::SlowMcp),
            (2, Call::Cron),
            (1, Call::WakeUp),
        ]);
    }
    dice.pick(choices)
}

/// New commands, and twins of those that run in any session.
struct Commands {
    agent: Agent,
    is_sandboxed: bool,
    running: Vec<Command>,
}

impl Commands {
    fn new(truth: &Truth, agent: Agent) -> Self {
        let running = truth
            .jobs
            .iter()
            .filter(|job| !job.body.is_empty())
            .map(|job| job.command)
            .collect();
        Self {
            agent,
            is_sandboxed: agent != Agent::Claude && truth.setup.codex_is_sandboxed,
            running,
        }
    }

    fn draw(&self, dice: &mut Dice, role: Role) -> Command {
        let suits = |shape| match shape {
            Shape::Brief => role == Role::Shell,
            // With its shell gone and its arguments changed, nothing is left to know a monitor by.
            Shape::Exec => role != Role::Monitor,
            // Elsewhere the output is a pipe, and the agent would wait for its end.
            Shape::DaemonWithOutput => role == Role::Shell && self.agent == Agent::Claude,
            // The sandbox allows no socket.
            Shape::Tmux => !self.is_sandboxed,
            _ => true,
        };
        let twins: Vec<_> = self
            .running
            .iter()
            .filter(|launch| suits(launch.shape))
            .map(|launch| (1, *launch))
            .collect();
        if !twins.is_empty() && dice.one_in(3) {
            return dice.pick(twins);
        }
        let shapes = [
            (6, Shape::Plain),
            (2, Shape::Brief),
            (2, Shape::Piped),
            (1, Shape::Exec),
            (1, Shape::Stubborn),
            (2, Shape::Setsid),
            (2, Shape::DoubleFork),
            (2, Shape::Daemon),
            (1, Shape::DaemonWithOutput),
            (2, Shape::Tmux),
        ];
        let shape = dice.pick(shapes.into_iter().filter(|(_, shape)| suits(*shape)));
        Command {
            name: dice.below(1_000_000),
            shape,
        }
    }
}
