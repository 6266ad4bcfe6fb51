// What the first launch says, and its three offers. Each is off until it is chosen.

import * as backend from "./backend.js";
import { find } from "./dom.js";
import { tell } from "./message.js";

const panel = find("#welcome");
let hasBeenShown = false;

/** @type {[string, (on: boolean) => Promise<void>, (preferences: import("./types").Preferences) => boolean][]} */
const OFFERS = [
  ["#welcome-login", backend.setLogin, (preferences) => preferences.starts_at_login],
  ["#welcome-plugin", backend.setPlugin, (preferences) => preferences.plugin],
  ["#welcome-reminders", (on) => backend.set("notifications.waiting", on), (preferences) => preferences.settings.notifications.waiting],
];

/** @param {string} selector */
const box = (selector) => /** @type {HTMLInputElement} */ (find(selector));

export function welcome() {
  if (hasBeenShown) return;
  [hasBeenShown, panel.hidden] = [true, false];
  refresh();
}

async function refresh() {
  const preferences = await backend.preferences();
  for (const [selector, , isOn] of OFFERS) box(selector).checked = isOn(preferences);
}

for (const [selector, choose] of OFFERS) {
  box(selector).addEventListener("change", () => choose(box(selector).checked).catch(tell).then(refresh));
}
find("#welcome-close").addEventListener("click", () => {
  panel.hidden = true;
  find("#scroller").focus();
});
