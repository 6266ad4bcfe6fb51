//! The whole list: its order, its counts, and a line that sums it up.

use trueidle_lifecycle::{SessionState, TaskKind, Time};

use super::list::Listed;
use super::{Action, Offer};
use crate::{MachineState, Section, SessionView, Snapshot, TaskView, text};

pub const NO_AGENT: &str = "No agent is running";
/// A status bar has room for fewer characters than this.
const LINE_CHARACTERS: usize = 50;

/// The most pressing thing in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    NeedsYou,
    Runaway,
    Unseen,
    /// Tasks or schedules are waited for.
    Waiting,
    Working,
    /// All that is known is idle, but a machine is disconnected.
    Offline,
    Idle,
}

impl Snapshot {
    /// By section. Runaways come first, and then questions before replies. Whatever has waited
    /// longer comes first. Sessions that have gone come after those that the person can still go to.
    pub fn in_order(&self) -> Vec<Listed<'_>> {
        let mut all = self.in_order_of_starting();
        all.sort_by_key(|listed| {
            let has_a_runaway = listed.session().is_some_and(SessionView::has_a_runaway);
            let turn = turn_to_visit(*listed).filter(|_| listed.section().awaits_the_person());
            (listed.section(), !has_a_runaway, turn.is_none(), turn)
        });
        all
    }

    /// Where the person should go next. A runaway is stopped from the list, so it is passed over.
    pub fn next_to_visit(&self) -> Option<Listed<'_>> {
        let waiting = self
            .in_order_of_starting()
            .into_iter()
            .filter_map(|listed| Some((turn_to_visit(listed)?, listed)));
        let first = waiting
            .min_by_key(|(turn, _)| *turn)
            .map(|(_, listed)| listed);
        let unseen_at_work = self.sessions.iter().find(|session| session.unseen);
        first.or(unseen_at_work.map(Listed::Session))
    }

    fn in_order_of_starting(&self) -> Vec<Listed<'_>> {
        let sessions = self.sessions.iter().map(Listed::Session);
        sessions
            .chain(self.ended.iter().map(Listed::Ended))
            .collect()
    }

    pub fn offer_stop_everything(&self) -> Option<Offer> {
        self.has_anything_to_stop()
            .then(|| Offer::new("Stop everything…", Action::AskToStopEverything))
    }

    pub fn runaways(&self) -> usize {
        self.known_tasks()
            .filter(|task| task.runaway.is_some())
            .count()
    }

    /// Returns words such as "4 idle sessions", if there are any.
    pub fn idle_sessions(&self) -> Option<String> {
        let count = self
            .sessions
            .iter()
            .filter(|session| session.section == Section::Idle)
            .count();
        (count > 0).then(|| text::counted(count, "idle session", "idle sessions"))
    }

    pub fn needing_you(&self) -> usize {
        self.sessions
            .iter()
            .filter(|session| session.section == Section::NeedsYou)
            .count()
    }

    /// The other sessions that have an unseen rest, listed or not.
    pub fn unseen(&self) -> usize {
        let listed = self
            .sessions
            .iter()
            .filter(|session| session.unseen && session.section != Section::NeedsYou);
        listed.count() + self.ended.len() + self.more_ended
    }

    /// Returns a line such as "2 need you · 1 new · 3 running".
    pub fn summary(&self) -> String {
        let parts = counted([
            self.count_of_runaways(),
            self.count_of_needs(),
            (self.unseen(), "new"),
            (self.running(), "running"),
            (self.working(), "working"),
            (self.known_tasks().count() - self.running(), "scheduled"),
            (
                self.machines_that_are(MachineState::Disconnected),
                "offline",
            ),
            (
                self.machines_that_are(MachineState::Connecting),
                "connecting",
            ),
        ]);
        match (parts.is_empty(), self.sessions.is_empty()) {
            (false, _) => parts.join(" · "),
            (_, true) => "No sessions".into(),
            _ if self.sessions.iter().any(|session| session.busy) => "Waiting".into(),
            _ => "All idle".into(),
        }
    }

    /// For a status bar. What does not fit is left out, from the end.
    pub fn line(&self) -> String {
        let mut parts = counted([
            self.count_of_runaways(),
            self.count_of_needs(),
            (self.unseen(), "new"),
            (self.running(), "running"),
            (
                self.machines_that_are(MachineState::Disconnected),
                "offline",
            ),
            (self.working(), "working"),
        ]);
        while parts.join(" · ").chars().count() >= LINE_CHARACTERS {
            parts.pop();
        }
        parts.join(" · ")
    }

    pub fn urgency(&self) -> Urgency {
        let is_at_work = |session: &SessionView| {
            matches!(
                session.state,
                SessionState::Working | SessionState::Background
            )
        };
        let followed = self
            .sessions
            .iter()
            .filter(|session| session.state != SessionState::Unknown);
        if self.needing_you() > 0 {
            Urgency::NeedsYou
        } else if self.runaways() > 0 {
            Urgency::Runaway
        } else if self.unseen() > 0 {
            Urgency::Unseen
        } else if followed
            .flat_map(|session| &session.tasks)
            .any(|task| !task.ignored)
        {
            Urgency::Waiting
        } else if self.sessions.iter().any(is_at_work) {
            Urgency::Working
        } else if self.machines_that_are(MachineState::Disconnected) > 0 {
            Urgency::Offline
        } else {
            Urgency::Idle
        }
    }

    /// What stands in for a list with no sessions.
    pub fn no_sessions(&self) -> &'static str {
        let is_all_known = self.machines_that_are(MachineState::Connected) == self.machines.len();
        if self.has_an_unfollowed_agent {
            "An agent is running that cannot be followed"
        } else if is_all_known {
            NO_AGENT
        } else {
            "No agent is running on this machine"
        }
    }

    fn count_of_runaways(&self) -> (usize, &'static str) {
        match self.runaways() {
            1 => (1, "runaway"),
            count => (count, "runaways"),
        }
    }

    fn count_of_needs(&self) -> (usize, &'static str) {
        (
            self.needing_you(),
            if self.needing_you() == 1 {
                "needs you"
            } else {
                "need you"
            },
        )
    }

    /// The tasks of the connected machines. Those of a disconnected one may have ended.
    fn known_tasks(&self) -> impl Iterator<Item = &TaskView> {
        self.sessions
            .iter()
            .filter(|session| session.disconnected_since.is_none())
            .flat_map(|session| &session.tasks)
    }

    fn running(&self) -> usize {
        self.known_tasks()
            .filter(|task| task.kind != TaskKind::Schedule)
            .count()
    }

    fn working(&self) -> usize {
        self.sessions
            .iter()
            .filter(|session| session.state == SessionState::Working)
            .count()
    }

    fn machines_that_are(&self, state: MachineState) -> usize {
        self.machines
            .iter()
            .filter(|machine| machine.state == state)
            .count()
    }
}

/// Among the sessions that wait for the person, a lower one comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    section: Section,
    has_ended: bool,
    has_no_question: bool,
    since: Option<Time>,
}

/// `None` if it does not wait for the person.
fn turn_to_visit(listed: Listed) -> Option<Turn> {
    match listed {
        Listed::Session(session) => session.section.awaits_the_person().then_some(Turn {
            section: session.section,
            has_ended: session.state == SessionState::Ended,
            has_no_question: session.question.is_none(),
            since: session.waiting_since,
        }),
        Listed::Ended(_) => Some(Turn {
            section: Section::Finished,
            has_ended: true,
            has_no_question: true,
            since: None,
        }),
    }
}

fn counted<const N: usize>(counts: [(usize, &str); N]) -> Vec<String> {
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect()
}
