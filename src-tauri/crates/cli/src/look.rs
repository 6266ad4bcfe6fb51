//! One look at every machine, for a command that does not keep running.

use trueidle_engine::{ActionError, Effort, Engine, Host, Observer, Places, Survey, now};
use trueidle_lifecycle::SessionKey;
use trueidle_view::{MachineState, MachineView, SessionView, Snapshot};

use crate::names::{Named, Names, port_in};
use crate::output;

pub struct Look {
    pub observer: Observer,
    pub snapshot: Snapshot,
}

impl Look {
    /// With what only the agents themselves can say.
    pub fn around(effort: Effort) -> anyhow::Result<Self> {
        let places = Places::from_environment()?;
        let survey = Survey::start(&places, effort);
        let mut observer = Observer::of_this_system(places);
        observer.ask_agents();
        observer.take_survey(survey);
        Ok(Self::of(observer))
    }

    pub fn here() -> anyhow::Result<Self> {
        Ok(Self::of(Observer::of_this_system(
            Places::from_environment()?,
        )))
    }

    pub fn with_ports(mut self) -> Self {
        self.observer.find_ports();
        Self::of(self.observer)
    }

    fn of(observer: Observer) -> Self {
        Self {
            snapshot: observer.snapshot(now()),
            observer,
        }
    }

    pub fn survey(&mut self, effort: Effort) {
        self.observer
            .take_survey(Survey::start(self.observer.places(), effort));
        self.snapshot = self.observer.snapshot(now());
    }

    pub fn for_session(word: &str) -> anyhow::Result<(Self, Named)> {
        Self::for_one(word, |look| Names::of_sessions(&look.snapshot))
    }

    pub fn for_task(word: &str) -> anyhow::Result<(Self, Named)> {
        Self::for_one(word, |look| Names::of_tasks(&look.snapshot))
    }

    /// For a command that acts. A machine that is slow to answer may have something of that name
    /// too, so it is waited for.
    pub fn for_the_only(
        word: &str,
        names: impl Fn(&Snapshot) -> Names,
    ) -> anyhow::Result<(Self, Named)> {
        let (mut look, mut found) = Self::for_word(word, |look| names(&look.snapshot))?;
        let is_slow = |machine: &&MachineView| machine.cause.as_deref() == Some(Survey::TOO_SLOW);
        if let Some(slow) = look.snapshot.machines.iter().find(is_slow) {
            output::warn(&format!(
                "waiting for {}, where that name may fit too; a whole id needs no wait",
                slow.host
            ));
            look.survey(Effort::Patient);
            found = names(&look.snapshot);
        }
        let named = found.one(word)?.clone();
        Ok((look, named))
    }

    pub fn for_one(word: &str, names: impl Fn(&Self) -> Names) -> anyhow::Result<(Self, Named)> {
        let (look, names) = Self::for_word(word, names)?;
        let named = names.one(word)?.clone();
        Ok((look, named))
    }

    /// This looks only as far as it must, so that a dead machine does not delay what is meant for
    /// this one.
    pub fn for_word(word: &str, names: impl Fn(&Self) -> Names) -> anyhow::Result<(Self, Names)> {
        let mut look = Self::here()?;
        // Only this machine's ports can be looked up at this moment.
        if port_in(word).is_some() {
            look = look.with_ports();
            let here = names(&look);
            return Ok((look, here));
        }
        let here = names(&look);
        if here
            .matches(word)
            .iter()
            .any(|named| (named.key == word || named.id == word) && !named.is_past)
        {
            return Ok((look, here));
        }
        look.survey(Effort::Brief);
        let everywhere = names(&look);
        let is_known = |named: &&Named| look.cause_of_loss(&named.session).is_none();
        if everywhere.matches(word).iter().any(is_known)
            || look
                .snapshot
                .machines
                .iter()
                .all(|machine| machine.state == MachineState::Connected)
        {
            return Ok((look, everywhere));
        }
        look.survey(Effort::Patient);
        let everywhere = names(&look);
        Ok((look, everywhere))
    }

    pub fn session(&self, key: &SessionKey) -> Result<&SessionView, ActionError> {
        self.snapshot
            .sessions
            .iter()
            .find(|session| session.key == *key)
            .ok_or(ActionError::Gone { what: "session" })
    }

    /// `None` for a session of this machine.
    pub fn host_of(&self, key: &SessionKey) -> Option<&Host> {
        self.observer.host_of(key)
    }

    fn cause_of_loss(&self, key: &SessionKey) -> Option<&str> {
        let host = self.host_of(key)?.as_str();
        self.snapshot
            .machines
            .iter()
            .find(|machine| machine.host == host)?
            .cause
            .as_deref()
    }

    /// The client through which to act on what was seen. A link that it opens lasts as long as the
    /// runtime.
    pub fn into_client(self) -> Engine {
        Engine::of_a_single_look(self.observer)
    }
}
