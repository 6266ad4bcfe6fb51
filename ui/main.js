// Draws what the backend sends, and wires up the frame of the window.

import { guardDangerousClicks } from "./aim.js";
import * as backend from "./backend.js";
import { find, setLines, setText } from "./dom.js";
import { dragBy } from "./drag.js";
import { filterField, isFiltering } from "./filter.js";
import { fitAnew, keepFitted } from "./fit.js";
import { drawFooter } from "./footer.js";
import { openHistory, refreshHistory } from "./history.js";
import { onKey } from "./keys.js";
import { drawList } from "./list.js";
import { attachMenu } from "./menu.js";
import { tell } from "./message.js";
import { accept } from "./offer.js";
import { askToReset, offerInsteadOfTerminal, offerToResume } from "./reset.js";
import { openSettings, refreshSettings } from "./settings.js";
import { keepingSteady, letRowsMove, trackPointer } from "./steady.js";
import { askToStopEverything } from "./stop-everything.js";
import { openUsage, refreshUsage } from "./usage.js";
import { showWelcome } from "./welcome.js";

const NO_PLACEMENT =
  "On this Wayland desktop a window cannot keep itself on top or choose its place. Use its window menu or a window rule.";
/** The history's ages count minutes. */
const HISTORY_REFRESH_MS = 30_000;

/** @type {import("./types").List | null} */
let list = null;
let placeable = true;
let showsWelcome = false;

/** All that can change the list's place in the window is drawn here. */
function redraw() {
  keepingSteady(() => {
    if (!list) return;
    setText(find("#summary"), list.summary);
    find("#paused").hidden = !list.paused;
    showWelcome(showsWelcome);
    const hasMatches = drawList(list);
    find("#search-history").hidden = !isFiltering();
    find("#no-match").hidden = hasMatches;
    setText(find("#search-history button"), `Search the history for “${filterField.value.trim()}”`);
    // The welcome says the same.
    find("#empty").hidden = !list.empty || showsWelcome || isFiltering() || find("#sessions").childElementCount > 0;
    drawFooter(list);
  });
}

/**
 * A page comes after each change, and every second.
 * @param {import("./types").Page} page
 */
function receive(page) {
  if (page.list.summary !== list?.summary) refreshHistory();
  const isFirst = !list;
  list = page.list;
  showsWelcome = page.welcome;
  find("#demo").hidden = !page.demo;
  placeable = page.placeable;
  find("#pin").setAttribute("aria-pressed", String(page.pinned && placeable));
  find("#pin").setAttribute("aria-disabled", String(!placeable));
  find("#pin").title = placeable ? "Keep on top" : NO_PLACEMENT;
  setText(find("#empty h2"), list.empty?.heading ?? "");
  find("#advice").hidden = !list.empty?.watching.length;
  setLines(find("#watching"), list.empty?.watching ?? []);
  redraw();
  if (isFirst) keepFitted();
  if (page.message) tell(page.message);
  if (page.prompt) openDialog(page.prompt);
}

/** @param {import("./types").Prompt} prompt */
function openDialog(prompt) {
  if (prompt.dialog === "settings") openSettings();
  else if (prompt.dialog === "no_terminal") offerInsteadOfTerminal(prompt.advice, prompt.command);
  else if (prompt.dialog === "ended") offerToResume(prompt.label, prompt.command);
  else if (prompt.dialog === "stop_everything") askToStopEverything(prompt);
  else askToReset(prompt);
}

find("#pin").addEventListener("click", () => {
  if (placeable) backend.pin(find("#pin").getAttribute("aria-pressed") !== "true");
  else tell(NO_PLACEMENT);
});
find("#close").addEventListener("click", backend.close);
dragBy(find("#header"));
find("#open-history").addEventListener("click", () => openHistory(filterField.value));
find("#open-usage").addEventListener("click", openUsage);
find("#paused button").addEventListener("click", () => backend.set("notifications.paused", false));
filterField.addEventListener("input", letRowsMove);
find("#search-history button").addEventListener("click", () => openHistory(filterField.value));
attachMenu(find("#app-menu"), () => [
  { label: "Settings…", choose: openSettings },
  { label: "Pause notifications", disabled: !find("#paused").hidden, choose: () => backend.set("notifications.paused", true) },
  { label: "Fit the height to the rows", choose: fitAnew },
  { label: "Stop everything…", disabled: !list?.stop_everything, choose: () => accept(list?.stop_everything) },
  { label: "Show the welcome", disabled: showsWelcome, choose: () => backend.setWelcome(true) },
  { label: "Quit TrueIdle", choose: backend.quit },
]);
document.addEventListener("keydown", onKey);
document.addEventListener("contextmenu", (event) => event.preventDefault());
window.addEventListener("unhandledrejection", (event) => tell(event.reason));
window.addEventListener("error", (event) => tell(event.message));
guardDangerousClicks();
trackPointer(redraw);
setInterval(() => document.hidden || refreshHistory(), HISTORY_REFRESH_MS);
setInterval(() => document.hidden || refreshUsage(), HISTORY_REFRESH_MS);
setInterval(() => document.hidden || refreshSettings(), 1000);
backend.subscribe(receive);
