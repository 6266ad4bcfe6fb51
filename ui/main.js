// Draws what the backend sends, and wires up the frame of the window.

import * as backend from "./backend.js";
import { find, setLines, setText } from "./dom.js";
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
/** @type {import("./types").List | null} */
let list = null;
let placeable = true;

function redraw() {
  keepingSteady(() => drawSessions(list?.sessions ?? []));
  find("#empty").hidden = !list?.empty || find("#sessions").childElementCount > 0;
}

/**
 * A page comes after each change, and every second.
 * @param {import("./types").Page} page
 */
function receive(page) {
  list = page.list;
  setText(find("#summary"), list.summary);
  find("#demo").hidden = !page.demo;
  find("#paused").hidden = !list.paused;
  placeable = page.placeable;
  find("#pin").setAttribute("aria-pressed", String(page.pinned && placeable));
  find("#pin").setAttribute("aria-disabled", String(!placeable));
  find("#pin").title = placeable ? "Keep on top" : NO_PLACEMENT;
  setText(find("#empty h2"), list.empty?.heading ?? "");
  find("#advice").hidden = !list.empty?.watching.length;
  setLines(find("#watching"), list.empty?.watching ?? []);
  find("#problems").hidden = list.problems.length === 0;
  setText(find("#problems summary"), list.problems_heading);
  setLines(find("#problems ul"), list.problems);
  redraw();
  if (page.message) tell(page.message);
  if (page.prompt) openDialog(page.prompt);
}

/** @param {import("./types").Prompt} prompt */
function openDialog(prompt) {
  if (prompt.dialog === "settings") openSettings();
  else if (prompt.dialog === "no_terminal") offerInsteadOfTerminal(prompt.command);
  else askToReset(prompt);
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
window.addEventListener("error", (event) => tell(event.message));
trackPointer(redraw);
setInterval(() => document.hidden || refreshSettings(), 1000);
backend.subscribe(receive);
