//! What is asked of the engine, and what comes of it.

use anyhow::Context;
use tokio::task::spawn_blocking;
use trueidle_engine::{
    ActionError, Engine, Entries, History, Ignore, Miss, Resume, Start, TaskDetails, WayBack, now,
};
use trueidle_lifecycle::text::counted;
use trueidle_lifecycle::wording::{Action, stop_failed};
use trueidle_lifecycle::{SessionKey, SessionView, TaskRef, markdown};

use super::state::Subject;

#[derive(Debug)]
pub enum Request {
    /// With what to say once it is done.
    Act(Action, String),
    Reset(SessionKey),
    Resume(WayBack),
    Read(Subject),
    ReadErrand(TaskRef),
    ReadHistory,
}

#[derive(Debug)]
pub enum Reply {
    Told(String),
    /// A sentence, and a command to copy.
    Advised(String, WayBack),
    Details(Subject, TaskDetails),
    Text(Subject, String),
    History(Entries),
}

impl Request {
    pub fn must_finish(&self) -> bool {
        matches!(self, Self::Act(..) | Self::Reset(_) | Self::Resume(_))
    }

    pub async fn carry_out(self, engine: &Engine) -> Reply {
        let is_stop = matches!(self, Self::Act(Action::Stop(_), _));
        let subject = match &self {
            Self::Read(subject) => Some(subject.clone()),
            Self::ReadErrand(task) => Some(Subject::Task(task.clone())),
            _ => None,
        };
        self.attempt(engine).await.unwrap_or_else(|error| match subject {
            // What was last read stays on the page.
            Some(subject) if matches!(error.downcast_ref(), Some(ActionError::Gone { .. })) => {
                Reply::Text(subject, String::new())
            }
            Some(subject) => Reply::Text(subject, format!("{error:#}")),
            None if is_stop => Reply::Told(stop_failed(error)),
            None => Reply::Told(format!("That did not work: {error:#}")),
        })
    }

    async fn attempt(self, engine: &Engine) -> anyhow::Result<Reply> {
        Ok(match self {
            Self::Act(action, done) => act(engine, action).await?.unwrap_or(Reply::Told(done)),
            Self::Reset(session) => {
                let way_back = engine.reset_with_a_way_back(session).await?;
                let refusal = way_back.refusal().map(|reason| format!(" {reason}")).unwrap_or_default();
                Reply::Advised(format!("It has ended.{refusal} To pick the conversation up again:"), way_back)
            }
            Self::Resume(way_back) => {
                let resume = way_back.resume.clone();
                match engine.resume(way_back).await {
                    Ok(resumed) => Reply::Told(format!("TrueIdle {}.", resumed.in_words())),
                    Err(error) => {
                        Reply::Advised(format!("{error} To pick the conversation up again:"), resume.into())
                    }
                }
            }
            Self::Read(subject) => read(engine, subject).await?,
            Self::ReadErrand(task) => {
                let errand = engine.errand(task.clone()).await?.unwrap_or_default();
                let prompt = errand.prompt.map(|prompt| format!("It was asked:\n{prompt}"));
                let latest =
                    errand.latest_text.map(|text| format!("It last said:\n{}", markdown::plain(&text)));
                Reply::Text(
                    Subject::Task(task),
                    prompt.into_iter().chain(latest).collect::<Vec<_>>().join("\n\n"),
                )
            }
            Self::ReadHistory => {
                let history = engine.ask(|observer| anyhow::Ok(History::of(observer.places()))).await?;
                Reply::History(spawn_blocking(move || history.read(now())).await?)
            }
        })
    }
}

/// Returns a reply only if there is more to say than that it is done.
async fn act(engine: &Engine, action: Action) -> anyhow::Result<Option<Reply>> {
    match action {
        Action::Stop(task) => engine.stop_task(task).await?,
        Action::DontWait(task) => engine.ignore_task(task, Ignore::Once).await.map(drop)?,
        Action::NeverWait(task) => engine.ignore_task(task, Ignore::Always).await.map(drop)?,
        Action::WaitAgain(task) => engine.ignore_task(task, Ignore::Undo).await.map(drop)?,
        Action::StopAll(session) => {
            let snapshot = engine.ask(|observer| anyhow::Ok(observer.snapshot(now()))).await?;
            let view = snapshot.sessions.iter().find(|view| view.key == session);
            let left = view.and_then(SessionView::left_by_stop_all).unwrap_or_default();
            let count = counted(engine.stop_tasks(session).await?, "task", "tasks");
            return Ok(Some(Reply::Told(format!("Stopped {count}. {left}").trim_end().to_owned())));
        }
        Action::Interrupt(session) => engine.interrupt_turn(session).await?,
        Action::GoToTerminal(session) => return go_to(engine, session).await,
        Action::InstallPlugin(session) => engine.install_plugin_for(session).await?,
        Action::MarkSeen(session) => engine.mark_seen(Some(session)).await?,
        Action::MarkAllSeen => engine.mark_seen(None).await?,
        Action::AskToReset(_) => anyhow::bail!("a Reset must be agreed to first"),
    }
    Ok(None)
}

async fn go_to(engine: &Engine, session: SessionKey) -> anyhow::Result<Option<Reply>> {
    let advise = |miss: Miss| match miss.command.clone() {
        Some(command) => {
            Reply::Advised(miss.advice(), Resume { session: "".into(), cwd: None, command }.into())
        }
        None => Reply::Told(miss.reason),
    };
    Ok(engine.reach_terminal(session, Start::Terminal).await?.map(advise))
}

async fn read(engine: &Engine, subject: Subject) -> anyhow::Result<Reply> {
    let text = match subject.clone() {
        Subject::Task(task) => return Ok(Reply::Details(subject, engine.task_details(task).await?)),
        Subject::Setback(task) => engine.past_output(task).await?.context("None of its output was kept.")?,
        Subject::Session(session) => {
            let recap = engine.recap(session).await?;
            recap.map(|it| [vec![it.in_words()], it.files].concat().join("\n  ")).unwrap_or_default()
        }
        Subject::Rest(..) | Subject::Problem(_) => String::new(),
    };
    Ok(Reply::Text(subject, text))
}
