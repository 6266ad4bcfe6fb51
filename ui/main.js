// Draws what the backend sends, and wires up the frame of the window.

import * as backend from "./backend.js";
import { find, setLines, setText } from "./dom.js";
import { counted } from "./format.js";
import { attachMenu } from "./menu.js";
import { tell } from "./message.js";
import { askToReset, offerInsteadOfTerminal } from "./reset.js";
import { keyedRows } from "./rows.js";
import { sessionRow } from "./session.js";
import { openSettings, refreshSettings } from "./settings.js";
import { keepingSteady, trackPointer } from "./steady.js";

const NO_PLACEMENT =
  "On Wayland a window cannot keep itself on top or choose its place. Use your desktop’s window menu or a window rule.";

const drawSessions = keyedRows(find("#sessions"), (session) => session.key, sessionRow);
/** @type {import("./session.js").ListedSession[] | null} */
let sessions = null;
let placeable = true;

function redraw() {
  keepingSteady(() => drawSessions(sessions ?? []));
  find("#empty").hidden = !sessions || find("#sessions").childElementCount > 0;
}

/** @param {import("./types").Page} page */
function receive(page) {
  const { problems } = page.snapshot;
  sessions = page.snapshot.sessions.map((session) => {
    const [project, label] = page.headings[session.key] ?? ["", ""];
    return { ...session, project, label };
  });
  setText(find("#summary"), sessions.length ? page.summary : "");
  find("#demo").hidden = !page.demo;
  find("#paused").hidden = !page.snapshot.notifications_paused;
  placeable = page.placeable;
  find("#pin").setAttribute("aria-pressed", String(page.pinned && placeable));
  find("#pin").setAttribute("aria-disabled", String(!placeable));
  find("#pin").title = placeable ? "Keep on top" : NO_PLACEMENT;
  setLines(find("#watching"), page.watching);
  find("#problems").hidden = problems.length === 0;
  setText(find("#problems summary"), counted(problems.length, "problem"));
  setLines(find("#problems ul"), problems);
  redraw();
  if (page.message) tell(page.message);
  if (page.prompt) openDialog(page.prompt);
}

/** @param {import("./types").Prompt} prompt */
function openDialog(prompt) {
  if (prompt.dialog === "settings") openSettings();
  else if (prompt.dialog === "no_terminal") offerInsteadOfTerminal(prompt.resume);
  else sessions?.filter((session) => session.key === prompt.session).forEach(askToReset);
}

function tick() {
  if (document.hidden) return;
  redraw();
  refreshSettings();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" || (event.ctrlKey && event.key === "w")) backend.close();
  if (event.ctrlKey && event.key === "q") backend.quit();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const buttons = [...find("#sessions").querySelectorAll("button")].filter((button) => button.offsetParent);
  const index = buttons.findIndex((button) => button === document.activeElement);
  buttons[index < 0 ? 0 : index + step]?.focus();
  event.preventDefault();
}

find("#pin").addEventListener("click", () => {
  if (placeable) backend.pin(find("#pin").getAttribute("aria-pressed") !== "true");
  else tell(NO_PLACEMENT);
});
find("#close").addEventListener("click", backend.close);
find("#header").addEventListener("mousedown", ({ button, target }) => {
  if (button === 0 && target instanceof Element && !target.closest("button")) backend.drag();
});
find("#paused button").addEventListener("click", () => backend.set("notifications.paused", false));
attachMenu(find("#app-menu"), () => [
  { label: "Settings…", choose: openSettings },
  { label: "Pause notifications", disabled: !find("#paused").hidden, choose: () => backend.set("notifications.paused", true) },
  { label: "Quit TrueIdle", choose: backend.quit },
]);
document.addEventListener("keydown", onKey);
document.addEventListener("contextmenu", (event) => event.preventDefault());
window.addEventListener("unhandledrejection", (event) => tell(event.reason));
trackPointer(redraw);
setInterval(tick, 1000);
backend.subscribe(receive);
