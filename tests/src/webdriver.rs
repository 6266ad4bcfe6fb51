//! Drives the real window through tauri-driver.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::processes::Process;
use crate::sandbox::{output_of, program, tool};
use crate::waiting::{PATIENCE, within};
use crate::{desktop, eventually};

const DRIVER: &str = "http://127.0.0.1:4444";

fn client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .timeout_global(Some(PATIENCE))
        .build()
        .into()
}

pub struct Window {
    driver: Child,
    session: String,
}

impl Window {
    /// Starts the tray with its window open.
    pub fn open(variables: &[(&str, &str)]) -> Self {
        Self::open_with(&[], variables)
    }

    pub fn open_with(arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let arguments = [&["--window"], arguments].concat();
        let mut driver = Command::new(tool("bin/tauri-driver"));
        let driver = driver
            .envs(variables.iter().copied())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("tauri-driver", || {
            client().get(format!("{DRIVER}/status")).call().ok()
        });
        let options = json!({"application": program("trueidle-tray"), "args": arguments});
        let mut window = Self {
            driver,
            session: String::new(),
        };
        let created = window.post(
            "",
            json!({"capabilities": {"alwaysMatch": {"tauri:options": options}}}),
        );
        window.session = format!("/{}", created["sessionId"].as_str().unwrap());
        window.await_element("#summary");
        window
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = client().post(format!("{DRIVER}/session{}{path}", self.session));
        let mut response = request
            .config()
            .http_status_as_error(false)
            .build()
            .send_json(body)
            .unwrap();
        response.body_mut().read_json::<Value>().unwrap()["value"].take()
    }

    pub fn script(&self, body: &str, argument: &str) -> Value {
        self.post("/execute/sync", json!({"script": body, "args": [argument]}))
    }

    pub fn screenshot(&self, name: &str) {
        self.await_painting();
        desktop::screenshot(name);
    }

    /// A screenshot of the window alone.
    pub fn picture(&self, name: &str) {
        self.await_painting();
        desktop::save_picture(&eventually("the window", desktop::window), name);
    }

    /// Whether the list has rows that are out of view.
    pub fn scrolls(&self) -> bool {
        let body = "const list = document.querySelector('#scroller'); return list.scrollHeight > list.clientHeight";
        self.script(body, "") == true
    }

    fn await_painting(&self) {
        self.script(
            "return new Promise((painted) => requestAnimationFrame(() => setTimeout(painted, 300)))",
            "",
        );
    }

    /// The text that a person would see in each match.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let body = "return [...document.querySelectorAll(arguments[0])].filter((it) => it.getClientRects().length).map((it) => it.innerText)";
        serde_json::from_value(self.script(body, selector)).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_element(&self, selector: &str) -> String {
        eventually(selector, || {
            let found = self.post(
                "/element",
                json!({"using": "css selector", "value": selector}),
            );
            found["element-6066-11e4-a52e-4f735466cecf"]
                .as_str()
                .map(str::to_owned)
        })
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        crate::until(text, || {
            self.texts(selector)
                .iter()
                .any(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.await_element(selector);
        self.let_rows_become_clickable();
        // WebDriver's click is only a press, and a Stop takes a click only after a move onto it.
        let is_dangerous = "const control = document.querySelector(arguments[0]);
            if (!control.matches('.danger')) return false;
            control.scrollIntoView({block: 'nearest'});
            return true";
        if self.script(is_dangerous, selector) == true {
            let (x, y) = self.centre_of(selector);
            let moves = [x - 1, x].map(|x| json!({"type": "pointerMove", "x": x, "y": y}));
            let mouse = json!({"type": "pointer", "id": "mouse", "actions": moves});
            assert_eq!(
                self.post("/actions", json!({"actions": [mouse]})),
                Value::Null
            );
        }
        assert_eq!(
            self.post(&format!("/element/{element}/click"), json!({})),
            Value::Null
        );
    }

    /// A row ignores a click that comes too soon after it appeared. Only time ends that.
    pub fn let_rows_become_clickable(&self) {
        std::thread::sleep(std::time::Duration::from_millis(600));
    }

    /// The middle of an element, in the window.
    pub fn centre_of(&self, selector: &str) -> (i64, i64) {
        self.await_element(selector);
        let body = "const box = document.querySelector(arguments[0]).getBoundingClientRect();
            return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)]";
        serde_json::from_value(self.script(body, selector)).unwrap()
    }

    /// Moves the X server's own pointer.
    pub fn point_at(&self, selector: &str) {
        let (x, y) = self.centre_of(selector);
        let id = eventually("the window", desktop::window);
        output_of(&[
            "xdotool",
            "mousemove",
            "--window",
            &id,
            &x.to_string(),
            &y.to_string(),
        ]);
        self.await_element(&format!("{selector}:hover"));
    }

    /// Presses a key on the X server's own keyboard.
    pub fn press(&self, key: &str) {
        output_of(&[
            "xdotool",
            "windowactivate",
            "--sync",
            &eventually("the window", desktop::window),
            "key",
            key,
        ]);
    }

    /// The accessible name of what has the focus.
    pub fn focused(&self) -> String {
        let name = self.script(
            "const it = document.activeElement; return it.getAttribute('aria-label') ?? it.textContent",
            "",
        );
        name.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn press_to_focus(&self, key: &str, name: &str) {
        self.press(key);
        crate::until(name, || self.focused() == name);
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if std::thread::panicking() {
            desktop::screenshot("failure");
        }
        _ = client()
            .delete(format!("{DRIVER}/session{}", self.session))
            .call();
        // The driver answers first and kills the tray afterwards, so it must live until then. A
        // tray that starts while this one is left would take it for the running one, and exit.
        let is_the_tray = |process: &Process| process.command.contains("trueidle-tray --window");
        let left = within(PATIENCE, || {
            (!Process::all().iter().any(is_the_tray)).then_some(())
        });
        crate::sandbox::signal(self.driver.id(), rustix::process::Signal::TERM);
        within(PATIENCE, || self.driver.try_wait().transpose());
        assert!(
            left.is_some() || std::thread::panicking(),
            "the driver did not end the tray"
        );
    }
}
