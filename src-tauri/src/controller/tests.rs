use std::time::Duration;

use tempfile::TempDir;
use tokio::task::JoinSet;
use trueidle_engine::{Ignore, ResumeCommand, SettingsFile, now};
use trueidle_lifecycle::{AlertKind, Event, Lifecycle, Observation, SessionEvent, Source, TaskRef};
use trueidle_view::Snapshot;

use super::*;

/// What the controller asked of the desktop or the engine.
#[derive(Debug, PartialEq)]
enum Call {
    Draw(String),
    Notify(String),
    ShowWindow,
    ToggleWindow,
    Tell(String),
    Prompt(Prompt),
    SetStartAtLogin(bool),
    Quit,
    Send(Request),
}

#[derive(Clone, Default)]
struct Script {
    notification: Notification,
    starts_at_login: bool,
    terminal_is_out_of_reach: bool,
    engine_error: Option<fn() -> ActionError>,
}

#[derive(Clone, Default)]
enum Notification {
    #[default]
    StaysOpen,
    Pressed(Button),
    Fails,
}

#[derive(Clone)]
struct Fake {
    script: Script,
    calls: mpsc::UnboundedSender<Call>,
}

impl Fake {
    fn note(&self, call: Call) {
        self.calls.send(call).unwrap();
    }
}

impl Desktop for Fake {
    fn draw(&self, status: Status) {
        self.note(Call::Draw(status.summary()));
    }

    async fn notify(
        &self,
        alert: Alert,
        _offers_the_terminal: bool,
    ) -> anyhow::Result<Option<Button>> {
        self.note(Call::Notify(alert.headline()));
        match self.script.notification {
            Notification::StaysOpen => std::future::pending().await,
            Notification::Pressed(button) => Ok(Some(button)),
            Notification::Fails => Err(anyhow!("cannot send a notification")),
        }
    }

    fn show_window(&self) {
        self.note(Call::ShowWindow);
    }

    fn toggle_window(&self) {
        self.note(Call::ToggleWindow);
    }

    fn tell(&self, message: String) {
        self.note(Call::Tell(message));
    }

    fn prompt(&self, prompt: Prompt) {
        self.note(Call::Prompt(prompt));
    }

    fn starts_at_login(&self) -> bool {
        self.script.starts_at_login
    }

    fn set_start_at_login(&self, on: bool) -> anyhow::Result<()> {
        self.note(Call::SetStartAtLogin(on));
        Ok(())
    }

    fn quit(&self) {
        self.note(Call::Quit);
    }
}

impl Client for Fake {
    async fn send(&self, request: Request) -> Result<Response, ActionError> {
        let detached = FocusError {
            reason: "It is detached.".into(),
            command: Some("tmux attach".into()),
            has_ended: false,
        };
        let focus = Response::Focus(self.script.terminal_is_out_of_reach.then_some(detached));
        let response = match &request {
            Request::CheckTerminal(_) => return Ok(focus),
            Request::GoToTerminal { session, .. } if *session != key() => {
                Response::Focus(Some(FocusError::of_an_ended(Some(resume().command))))
            }
            Request::GoToTerminal { .. } => focus,
            Request::Reset { .. } => Response::ResumeOffer(ResumeOffer {
                resume: resume(),
                has_a_pane: true,
                refusal: None,
            }),
            Request::Resume(_) => Response::Resumed(Resumed::Back),
            _ => Response::Done,
        };
        self.note(Call::Send(request));
        self.script
            .engine_error
            .map_or(Ok(response), |error| Err(error()))
    }
}

fn go_to(session: SessionKey) -> Call {
    Call::Send(Request::GoToTerminal {
        session,
        start: Start::Desktop,
    })
}

struct Rig {
    controller: Arc<Controller<Fake, Fake>>,
    updates: mpsc::UnboundedSender<Update>,
    calls: mpsc::UnboundedReceiver<Call>,
    _follower: JoinSet<()>,
    _folder: TempDir,
}

impl Rig {
    fn new(script: Script) -> Self {
        let (sender, calls) = mpsc::unbounded_channel();
        let (updates, inbox) = mpsc::unbounded_channel();
        let fake = Fake {
            script,
            calls: sender,
        };
        let folder = TempDir::new().unwrap();
        let controller = Controller::new(fake.clone(), fake, Places::inside(folder.path()));
        let follower = JoinSet::from_iter([controller.clone().follow(inbox)]);
        Self {
            controller,
            updates,
            calls,
            _follower: follower,
            _folder: folder,
        }
    }

    /// Waits for these calls, and checks that no other has followed.
    async fn expect(&mut self, expected: &[Call]) {
        for call in expected {
            let next = tokio::time::timeout(Duration::from_secs(60), self.calls.recv()).await;
            assert_eq!(next.unwrap().as_ref(), Some(call));
        }
        assert_eq!(self.calls.try_recv().ok(), None);
    }

    async fn act(&self, action: Action) {
        self.controller.click(Click::Act(action)).await;
    }
}

fn key() -> SessionKey {
    "10-1".into()
}

fn task() -> TaskRef {
    TaskRef {
        session: key(),
        task: "b1".into(),
    }
}

fn resume() -> ResumeCommand {
    ResumeCommand {
        session: "chat".into(),
        cwd: None,
        command: "agent resume chat".into(),
    }
}

fn one_session() -> Snapshot {
    let mut lifecycle = Lifecycle::default();
    let at = now();
    let event = Event::Session(SessionEvent::ConversationNamed {
        id: "chat".into(),
        cwd: Some("/code/shop".into()),
    });
    lifecycle.apply(
        &key(),
        Observation {
            at,
            source: Source::Record,
            event,
        },
        at,
    );
    trueidle_view::snapshot(&lifecycle, at)
}

fn done() -> Update {
    Update::Alert(Alert {
        kind: AlertKind::Done,
        at: now(),
        session: "chat".into(),
        text: None,
        key: key(),
        cwd: Some("/code/shop".into()),
        title: None,
        work_started_at: None,
        cause_at: now(),
        label: "shop".into(),
        machine: None,
        headline: "shop: Finished".into(),
        held_by: vec![task().task],
        task: None,
        task_name: None,
        task_stoppable: false,
    })
}

#[tokio::test]
async fn each_click_reaches_the_engine_with_its_exact_target_and_opens_nothing() {
    let mut rig = Rig::new(Script::default());
    for (action, call) in [
        (Action::Stop(task()), Call::Send(Request::Stop(task()))),
        (
            Action::DontWait(task()),
            Call::Send(Request::ignore(task(), Ignore::Once)),
        ),
        (
            Action::NeverWait(task()),
            Call::Send(Request::ignore(task(), Ignore::Always)),
        ),
        (
            Action::WaitAgain(task()),
            Call::Send(Request::ignore(task(), Ignore::Undo)),
        ),
        (Action::StopAll(key()), Call::Send(Request::StopAll(key()))),
        (
            Action::Interrupt(key()),
            Call::Send(Request::Interrupt(key())),
        ),
        (Action::GoToTerminal(key()), go_to(key())),
        (
            Action::MarkSeen(key()),
            Call::Send(Request::MarkSeen(key())),
        ),
        (Action::MarkAllSeen, Call::Send(Request::MarkAllSeen)),
    ] {
        rig.act(action).await;
        rig.expect(&[call]).await;
    }
}

#[tokio::test]
async fn the_trays_own_rows_reach_the_desktop() {
    let mut rig = Rig::new(Script {
        starts_at_login: true,
        ..Script::default()
    });
    for (click, calls) in [
        (Click::ShowList, vec![Call::ShowWindow]),
        (
            Click::ShowSettings,
            vec![Call::Prompt(Prompt::Settings), Call::ShowWindow],
        ),
        (
            Click::ToggleStartAtLogin,
            vec![Call::SetStartAtLogin(false)],
        ),
        (Click::ToggleList, vec![Call::ToggleWindow]),
        (Click::Quit, vec![Call::Quit]),
    ] {
        rig.controller.click(click).await;
        rig.expect(&calls).await;
    }
}

#[tokio::test]
async fn a_stop_that_fails_is_told_in_the_window() {
    let engine_error: fn() -> _ = || ActionError::Survivors("sleep (pid 7)".into());
    let mut rig = Rig::new(Script {
        engine_error: Some(engine_error),
        ..Script::default()
    });
    rig.act(Action::Stop(task())).await;
    let message = "Stop failed: still running: sleep (pid 7)".into();
    rig.expect(&[
        Call::Send(Request::Stop(task())),
        Call::Tell(message),
        Call::ShowWindow,
    ])
    .await;
}

#[tokio::test]
async fn reset_asks_first_and_only_about_a_listed_session() {
    let mut rig = Rig::new(Script::default());
    rig.act(Action::AskToReset(key())).await;
    rig.expect(&[
        Call::Tell("That did not work: that session has ended".into()),
        Call::ShowWindow,
    ])
    .await;

    rig.updates
        .send(Update::Snapshot(one_session().into()))
        .unwrap();
    rig.expect(&[Call::Draw("All idle".into())]).await;
    rig.act(Action::AskToReset(key())).await;
    let warning = "This ends the agent. The conversation is kept, and you can resume it.".into();
    let prompt = Prompt::Reset {
        session: key(),
        project: "shop".into(),
        warning,
    };
    rig.expect(&[Call::Prompt(prompt), Call::ShowWindow]).await;

    assert_eq!(
        rig.controller.reset(key()).await.unwrap().command,
        resume().command
    );
    rig.expect(&[Call::Send(Request::Reset {
        session: key(),
        offers_resume: true,
    })])
    .await;
    assert!(rig.controller.resume().await.is_ok() && rig.controller.resume().await.is_err());
    rig.expect(&[Call::Send(Request::Resume(resume().session))])
        .await;
}

#[tokio::test]
async fn an_open_notification_holds_back_no_update() {
    let mut rig = Rig::new(Script::default());
    rig.updates.send(done()).unwrap();
    rig.expect(&[Call::Notify("shop: Finished".into())]).await;
    rig.updates
        .send(Update::Snapshot(one_session().into()))
        .unwrap();
    rig.expect(&[Call::Draw("All idle".into())]).await;
}

#[tokio::test]
async fn a_notifications_buttons_open_the_list_or_lead_to_its_own_session() {
    let offer = Call::Prompt(Prompt::NoTerminal {
        advice: "It is detached. This takes you there:".into(),
        command: Some("tmux attach".into()),
    });
    for (button, mut calls) in [
        (Button::ShowList, vec![Call::ShowWindow]),
        (
            Button::Act,
            vec![Call::Send(Request::ignore(task(), Ignore::Once))],
        ),
        (
            Button::GoToTerminal,
            vec![go_to(key()), offer, Call::ShowWindow],
        ),
    ] {
        let notification = Notification::Pressed(button);
        let mut rig = Rig::new(Script {
            notification,
            terminal_is_out_of_reach: true,
            ..Script::default()
        });
        rig.updates.send(done()).unwrap();
        calls.insert(0, Call::Notify("shop: Finished".into()));
        rig.expect(&calls).await;
    }
}

#[tokio::test]
async fn an_alert_that_cannot_be_sent_waits_in_the_window_without_opening_it() {
    let mut rig = Rig::new(Script {
        notification: Notification::Fails,
        ..Script::default()
    });
    rig.updates.send(done()).unwrap();
    let message = "shop: Finished. TrueIdle cannot send a notification".into();
    rig.expect(&[Call::Notify("shop: Finished".into()), Call::Tell(message)])
        .await;
}

#[tokio::test]
async fn an_engine_that_panics_empties_the_list_and_says_so() {
    let mut rig = Rig::new(Script::default());
    let updates = std::mem::replace(&mut rig.updates, mpsc::unbounded_channel().0);
    tokio::spawn(async move {
        updates
            .send(Update::Snapshot(one_session().into()))
            .unwrap();
        panic!("a fault in the engine");
    });
    let [before, after] = ["All idle", "Not watching"].map(|summary| Call::Draw(summary.into()));
    rig.expect(&[
        before,
        after,
        Call::Tell(ENGINE_FAILED.into()),
        Call::ShowWindow,
    ])
    .await;
}

#[tokio::test]
async fn only_a_task_that_has_ended_has_no_details_and_no_error() {
    let details = async |error: fn() -> ActionError| {
        let rig = Rig::new(Script {
            engine_error: Some(error),
            ..Script::default()
        });
        rig.controller.details(task()).await
    };
    assert!(
        details(|| ActionError::Gone { what: "task" })
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(
        details(|| ActionError::Refused("No.".into()))
            .await
            .unwrap_err()
            .to_string(),
        "No."
    );
}

#[tokio::test]
async fn a_change_of_settings_is_written_and_a_wrong_one_is_refused() {
    let rig = Rig::new(Script::default());
    let is_paused = || {
        SettingsFile::of(&rig.controller.places)
            .load()
            .0
            .notifications
            .paused
    };
    rig.controller.click(Click::Pause(true)).await;
    assert!(is_paused());
    assert!(
        rig.controller
            .set("notifications.paused", &"never".into())
            .is_err()
    );
    assert!(
        rig.controller
            .set("notifications.command", &vec!["sh"].into())
            .is_err()
    );
    assert!(rig.controller.set("machines", &vec!["box"].into()).is_err());
    assert!(is_paused());
}

#[tokio::test]
async fn going_to_a_session_that_has_ended_offers_to_resume_it() {
    let mut rig = Rig::new(Script::default());
    let stored: serde_json::Value =
        serde_json::from_str(include_str!("../../../tests/fixtures/history-v1.json")).unwrap();
    let rest: trueidle_view::Finished = serde_json::from_value(stored["rest"].clone()).unwrap();
    rig.updates
        .send(Update::Snapshot(
            Snapshot {
                ended: vec![rest.clone()],
                ..one_session()
            }
            .into(),
        ))
        .unwrap();
    rig.expect(&[Call::Draw("1 new".into())]).await;
    rig.act(Action::GoToTerminal(rest.key.clone())).await;
    let prompt = Prompt::Ended {
        label: rest.label,
        command: resume().command,
    };
    rig.expect(&[go_to(rest.key), Call::Prompt(prompt), Call::ShowWindow])
        .await;
}

#[tokio::test]
async fn the_plugin_is_installed_on_the_machine_of_the_session_that_lacks_it() {
    let mut rig = Rig::new(Script::default());
    let mut snapshot = one_session();
    snapshot.sessions[0].machine = Some("box".into());
    rig.updates.send(Update::Snapshot(snapshot.into())).unwrap();
    rig.expect(&[Call::Draw("All idle".into())]).await;
    rig.act(Action::InstallPlugin(key())).await;
    rig.expect(&[
        Call::Send(Request::InstallPluginFor(key())),
        Call::Tell("The plugin is installed.".into()),
    ])
    .await;
}
