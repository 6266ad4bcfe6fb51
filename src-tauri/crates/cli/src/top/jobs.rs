//! What `top` does apart from drawing, and what comes of it.

use anyhow::Context;
use tokio::task::spawn_blocking;
use trueidle_engine::{
    ActionError, Client, Engine, Entries, History, Recap, Request, Response, ResumeCommand,
    ResumeOffer, Resumed, Start, SubagentDetails, TaskDetails, now,
};
use trueidle_lifecycle::{SessionKey, TaskRef};
use trueidle_view::text::counted;
use trueidle_view::wording::{Action, stop_failed};
use trueidle_view::{SessionView, markdown};

use super::subject::Subject;

#[derive(Debug)]
pub enum Job {
    /// With what to say once it is done.
    Act(Action, String),
    Reset(SessionKey),
    Resume(ResumeCommand),
    Read(Subject),
    ReadSubagent(TaskRef),
    ReadHistory,
}

#[derive(Debug)]
pub enum Reply {
    Told(String),
    Advised(Advice),
    Details(Subject, TaskDetails),
    Text(Subject, String),
    History(Entries),
}

/// A sentence, and a command to copy.
#[derive(Debug)]
pub struct Advice {
    pub sentence: String,
    pub command: String,
    /// The command again, in the form that TrueIdle can type where the agent ran.
    pub resume: Option<ResumeCommand>,
}

impl Job {
    pub fn must_finish(&self) -> bool {
        matches!(self, Self::Act(..) | Self::Reset(_) | Self::Resume(_))
    }

    pub async fn carry_out(self, engine: &Engine) -> Reply {
        let is_stop = matches!(self, Self::Act(Action::Stop(_), _));
        let subject = match &self {
            Self::Read(subject) => Some(subject.clone()),
            Self::ReadSubagent(task) => Some(Subject::Task(task.clone())),
            _ => None,
        };
        self.attempt(engine)
            .await
            .unwrap_or_else(|error| match subject {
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
                let offer: ResumeOffer = engine
                    .fetch(Request::Reset {
                        session,
                        offers_resume: true,
                    })
                    .await?;
                let refusal = offer
                    .refusal
                    .map(|reason| format!(" {reason}"))
                    .unwrap_or_default();
                Reply::Advised(Advice {
                    sentence: format!("It has ended.{refusal} To pick the conversation up again:"),
                    command: offer.resume.command.clone(),
                    resume: offer.has_a_pane.then_some(offer.resume),
                })
            }
            Self::Resume(resume) => match engine
                .fetch::<Resumed>(Request::Resume(resume.session))
                .await
            {
                Ok(resumed) => Reply::Told(format!("TrueIdle {}.", resumed.in_words())),
                Err(error) => Reply::Advised(Advice {
                    sentence: format!("{error} To pick the conversation up again:"),
                    command: resume.command,
                    resume: None,
                }),
            },
            Self::Read(subject) => read(engine, subject).await?,
            Self::ReadSubagent(task) => {
                let subagent = engine
                    .fetch::<Option<SubagentDetails>>(Request::SubagentDetails(task.clone()))
                    .await?
                    .unwrap_or_default();
                let prompt = subagent
                    .prompt
                    .map(|prompt| format!("It was asked:\n{prompt}"));
                let latest = subagent
                    .latest_text
                    .map(|text| format!("It last said:\n{}", markdown::plain(&text)));
                Reply::Text(
                    Subject::Task(task),
                    prompt
                        .into_iter()
                        .chain(latest)
                        .collect::<Vec<_>>()
                        .join("\n\n"),
                )
            }
            Self::ReadHistory => {
                let history = engine
                    .ask(|observer| Ok(History::of(observer.places())))
                    .await?;
                Reply::History(spawn_blocking(move || history.read(now())).await?)
            }
        })
    }
}

/// Returns a reply only if there is more to say than that it is done.
async fn act(engine: &Engine, action: Action) -> anyhow::Result<Option<Reply>> {
    let request =
        Request::of(action, Start::Terminal).context("a Reset must be agreed to first")?;
    let mut what_stays = None;
    if let Request::StopAll(session) = &request {
        let snapshot = engine.ask(|observer| Ok(observer.snapshot(now()))).await?;
        let view = snapshot.sessions.iter().find(|view| view.key == *session);
        what_stays = Some(
            view.and_then(SessionView::left_by_stop_all)
                .unwrap_or_default(),
        );
    }
    Ok(match (engine.send(request).await?, what_stays) {
        (Response::Count(count), Some(what_stays)) => {
            let told = format!("Stopped {}. {what_stays}", counted(count, "task", "tasks"));
            Some(Reply::Told(told.trim_end().to_owned()))
        }
        (Response::Focus(Some(error)), _) => Some(match error.command.clone() {
            Some(command) => Reply::Advised(Advice {
                sentence: error.advice(),
                command,
                resume: None,
            }),
            None => Reply::Told(error.reason),
        }),
        _ => None,
    })
}

async fn read(engine: &Engine, subject: Subject) -> anyhow::Result<Reply> {
    let text = match subject.clone() {
        Subject::Task(task) => {
            return Ok(Reply::Details(
                subject,
                engine.fetch(Request::Details(task)).await?,
            ));
        }
        Subject::EndedTask(task) => engine
            .fetch::<Option<String>>(Request::PastOutput(task))
            .await?
            .context("None of its output was kept.")?,
        Subject::Session(session) => {
            let recap: Option<Recap> = engine.fetch(Request::Recap(session)).await?;
            recap
                .map(|recap| [vec![recap.in_words()], recap.files].concat().join("\n  "))
                .unwrap_or_default()
        }
        Subject::Rest(..) | Subject::Problem(_) => String::new(),
    };
    Ok(Reply::Text(subject, text))
}
