//! A notification daemon that gives another's name and capabilities, and keeps what it is sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use trueidle_tests::eventually;
use zbus::blocking::{Connection, connection};
use zbus::message::Header;
use zbus::zvariant::{OwnedValue, Type};

const SERVICE: &str = "org.freedesktop.Notifications";
const PATH: &str = "/org/freedesktop/Notifications";

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub vendor: &'static str,
    pub capabilities: &'static [&'static str],
}

/// As in GNOME Shell 43 and 48.
pub const GNOME: Kind = Kind {
    name: "gnome-shell",
    vendor: "GNOME",
    capabilities: &[
        "actions",
        "body",
        "body-markup",
        "icon-static",
        "persistence",
        "sound",
    ],
};
/// As in Plasma 6.3, less its extensions.
pub const PLASMA: Kind = Kind {
    name: "Plasma",
    vendor: "KDE",
    capabilities: &[
        "actions",
        "body",
        "body-markup",
        "icon-static",
        "persistence",
    ],
};

#[derive(Clone, Debug)]
pub struct Sent {
    pub id: u32,
    pub sender: String,
    pub body: String,
    pub actions: Vec<String>,
    pub desktop_entry: Option<String>,
    pub timeout: i32,
}

#[derive(Default)]
pub struct State {
    pub sent: Vec<Sent>,
    pub closed: Vec<u32>,
    pub last_id: u32,
    /// The daemon refuses this many as Plasma does one that is just like the last.
    pub refusals: u32,
}

struct Service {
    kind: Kind,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, zbus::DBusError)]
#[zbus(prefix = "org.freedesktop.Notifications.Error")]
enum Refusal {
    ExcessNotificationGeneration,
}

#[zbus::interface(name = "org.freedesktop.Notifications")]
impl Service {
    fn get_capabilities(&self) -> Vec<&str> {
        self.kind.capabilities.to_vec()
    }

    #[zbus(out_args("name", "vendor", "version", "spec_version"))]
    fn get_server_information(&self) -> (&str, &str, &str, &str) {
        (self.kind.name, self.kind.vendor, "1", "1.2")
    }

    #[allow(clippy::too_many_arguments)]
    fn notify(
        &self,
        #[zbus(header)] header: Header<'_>,
        _app: &str,
        _replaces: u32,
        _icon: &str,
        _summary: &str,
        body: String,
        actions: Vec<String>,
        hints: HashMap<String, OwnedValue>,
        timeout: i32,
    ) -> Result<u32, Refusal> {
        let mut state = self.state.lock().unwrap();
        if state.refusals > 0 {
            state.refusals -= 1;
            return Err(Refusal::ExcessNotificationGeneration);
        }
        state.last_id += 1;
        let id = state.last_id;
        let sender = header.sender().unwrap().to_string();
        let desktop_entry = hints
            .get("desktop-entry")
            .map(|name| name.downcast_ref().unwrap());
        state.sent.push(Sent {
            id,
            sender,
            body,
            actions,
            desktop_entry,
            timeout,
        });
        Ok(id)
    }

    fn close_notification(&self, id: u32) {
        self.state.lock().unwrap().closed.push(id);
    }
}

pub struct Daemon {
    connection: Connection,
    pub state: Arc<Mutex<State>>,
}

impl Daemon {
    pub fn start(kind: Kind) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let builder = connection::Builder::session()
            .unwrap()
            .name(SERVICE)
            .unwrap();
        let builder = builder
            .serve_at(
                PATH,
                Service {
                    kind,
                    state: state.clone(),
                },
            )
            .unwrap();
        Self {
            connection: builder.build().unwrap(),
            state,
        }
    }

    /// Waits for a notification with these words in its body.
    #[track_caller]
    pub fn sent(&self, words: &str) -> Sent {
        eventually(words, || {
            self.state
                .lock()
                .unwrap()
                .sent
                .iter()
                .find(|banner| banner.body.contains(words))
                .cloned()
        })
    }

    /// As in GNOME, only the notification's sender hears it.
    pub fn signal(&self, about: &Sent, name: &str, detail: impl serde::Serialize + Type) {
        self.connection
            .emit_signal(
                Some(&*about.sender),
                PATH,
                SERVICE,
                name,
                &(about.id, detail),
            )
            .unwrap();
    }
}
